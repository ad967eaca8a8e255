"""Opening a URL with FFmpeg, with its certificate verified."""

import os
import ssl
import sys
from collections.abc import Mapping
from contextlib import suppress
from http.client import HTTPException
from urllib.request import urlopen

import av
from av.container import InputContainer

_OPTIONS = {
    # With no `file` here, a remote playlist cannot name a local file.
    "protocol_whitelist": "http,https,httpproxy,tls,tcp,udp,rtp,srtp,rtmp,rtmps,crypto",
    "rtsp_flags": "prefer_tcp",
    "tls_verify": "1",
    "analyzeduration": "500000",
}
# Where Debian, SUSE and Alpine keep certificates. PyAV's Linux wheel knows only Red Hat's place.
_BUNDLES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem")


def open_url(url: str, timeout: float) -> InputContainer:
    """Connect to a stream. Any read fails after `timeout` seconds without data."""
    bundles = filter(os.path.isfile, _BUNDLES if sys.platform == "linux" else ())
    authorities = os.environ.get("SSL_CERT_FILE") or next(bundles, None)
    options = _OPTIONS | ({"ca_file": authorities} if authorities else {})
    try:
        return av.open(url, options=options, timeout=timeout)
    except av.InvalidDataError, av.EOFError:
        if not authorities or not (url.startswith("https:") or ".m3u8" in url):
            raise
    # FFmpeg does not hand `ca_file` on to a playlist's segments, so each is opened from here.
    # It then cannot see a redirection, which moves the base of the segments' relative URLs.
    with suppress(OSError, ValueError, HTTPException):
        context = ssl.create_default_context(cafile=authorities)
        with urlopen(url, timeout=timeout, context=context) as response:
            url = response.url if response.url.startswith("https:") else url
    return av.open(
        url,
        options=options | {"http_persistent": "0"},
        timeout=timeout,
        io_open=lambda part, _, given: _Download(part, given | options, timeout),
    )


class _Download:
    """The bytes at a URL, as a file. FFmpeg fetches them, and handles byte ranges and keys."""

    def __init__(self, url: str, options: Mapping[str, str], timeout: float) -> None:
        self._container = av.open(url, "r", "data", options, timeout=timeout)
        self._chunks, self._unread = map(bytes, self._container.demux()), b""

    def read(self, size: int) -> bytes:
        content = self._unread or next(self._chunks, b"")
        self._unread = content[size:]
        return content[:size]

    def close(self) -> None:
        self._container.close()
