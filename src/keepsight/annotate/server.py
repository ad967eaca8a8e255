"""The page's server. It answers only on loopback, and only under a secret path."""

import logging
import secrets
import socket
import webbrowser
from collections.abc import Callable
from pathlib import Path
from threading import Thread
from typing import Any

from flask import Flask, Response, abort, redirect, request, send_from_directory
from flask.typing import ResponseReturnValue
from waitress.server import create_server

from keepsight.annotate.frames import Overtaken, as_jpeg
from keepsight.annotate.session import Session
from keepsight.errors import InputError

_PAGE = Path(__file__).with_name("page")
# Not left to the system's table, in which Windows may call a script plain text.
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_LARGEST_REQUEST = 1 << 16


def serve(session: Session, port: int, *, browse: bool) -> None:
    """Until Ctrl-C."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(f"cannot listen on port {port}: {error.strerror}") from error
    with listener:
        port = listener.getsockname()[1]
        token, ticket = secrets.token_urlsafe(24), secrets.token_urlsafe(24)
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        server = create_server(
            create_app(session, port, token, ticket if browse else None),
            sockets=[listener],
            threads=8,
            max_request_body_size=_LARGEST_REQUEST,
            outbuf_overflow=1 << 26,  # so that no frame goes through a temporary file
        )
        print(f"Open http://127.0.0.1:{port}/{token}/ and press Ctrl-C here to stop.", flush=True)
        if browse:
            address = f"http://127.0.0.1:{port}/{ticket}/"
            Thread(target=webbrowser.open, args=[address], daemon=True).start()
        server.run()


def create_app(session: Session, port: int, token: str, ticket: str | None = None) -> Flask:
    """`ticket` leads to the token once. Other users can read a browser's command line."""
    app = Flask(__name__, static_folder=None)
    app.before_request(_guard(port, token, [ticket] if ticket else []))

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(InputError)
    @app.errorhandler(OSError)
    def refuse(error: Exception) -> ResponseReturnValue:
        return {"error": str(error)}, 400

    @app.get(f"/{token}/")
    @app.get(f"/{token}/<name>")
    def page(name: str = "index.html") -> ResponseReturnValue:
        return send_from_directory(_PAGE, name, mimetype=_TYPES.get(Path(name).suffix))

    @app.get(f"/{token}/frames/<int:number>")
    @app.get(f"/{token}/frames/first")
    def frame(number: int | None = None) -> ResponseReturnValue:
        frames = session.frames
        try:
            found = (
                frames.first
                if number is None
                else frames.get(number, ahead="ahead" in request.args)
            )
        except Overtaken:
            found = None
        if found is None:
            return "", 204
        reduction = request.args.get("reduce", 1, int)
        return Response(as_jpeg(found, reduction), mimetype="image/jpeg")

    @app.get(f"/{token}/facts")
    def facts() -> ResponseReturnValue:
        return session.facts()

    @app.get(f"/{token}/state")
    def state() -> ResponseReturnValue:
        revision, edits = request.args.get("revision", 0, int), request.args.get("edits", -1, int)
        return session.state(revision, edits, "doubts" in request.args)

    @app.post(f"/{token}/edit")
    def edit() -> ResponseReturnValue:
        return {"added": session.edit(_body())}

    @app.post(f"/{token}/export")
    def export() -> ResponseReturnValue:
        body = _body()
        return {"message": session.export(str(body.get("format")), bool(body.get("images")))}

    return app


def _guard(port: int, token: str, tickets: list[str]) -> Callable[[], ResponseReturnValue | None]:
    hosts = {f"{name}:{port}".removesuffix(":80") for name in ("127.0.0.1", "localhost")}

    def guard() -> ResponseReturnValue | None:
        host = request.headers.get("Host")
        if host not in hosts or request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            abort(403)
        secret = request.path.split("/")[1].encode()
        if any(secrets.compare_digest(secret, ticket.encode()) for ticket in tickets):
            tickets.clear()
            return redirect(f"/{token}/")
        if not secrets.compare_digest(secret, token.encode()):
            abort(403, "Open the address that `keepsight annotate` printed.")
        return None

    return guard


def _body() -> dict[str, Any]:
    if not isinstance(body := request.get_json(), dict):
        raise InputError("the request must be a JSON object")
    return body
