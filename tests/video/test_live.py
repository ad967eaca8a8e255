"""Streams that the tests serve themselves, on loopback."""

import io
import shutil
import ssl
import subprocess
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice
from threading import Event, Thread

import av
import numpy as np
import pytest
from helpers import read_rows, write_with_still
from PIL import Image
from squares import SHORT_GOP, damage, find_square, square_at, squares, write_squares

from keepsight import DamagedVideoError, InputError, read_stream, read_video
from keepsight.video import live, network

COUNT = 100


@contextmanager
def serving(send, certificate=None):
    """Answers each request with `send(handler)`, over TLS if it has a certificate and its key."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            with suppress(OSError):
                send(self)

        def begin(self, status=200, **headers):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name.replace("_", "-"), str(value))
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http{'s' * bool(certificate)}://127.0.0.1:{server.server_port}/camera"
        finally:
            server.shutdown()


def sending(content, size=None):
    def send(handler):
        handler.begin(**{"Content_Length": size} if size else {})
        handler.wfile.write(content)

    return send


class Broadcast:
    """Sends a transport stream as a camera would, and knows how many frames have left."""

    def __init__(self, path, period=0.04):
        with av.open(path) as container:
            starts = [packet.pos for packet in container.demux() if packet.size][1:]
        content = path.read_bytes()
        self._parts = [content[a:b] for a, b in zip([0, *starts], [*starts, None], strict=True)]
        self.sent, self._period, self.may_end = 0, period, Event()
        self.may_end.set()

    def __call__(self, handler):
        handler.begin()
        for part in self._parts:
            handler.wfile.write(part)
            self.sent += 1
            time.sleep(self._period)
        self.may_end.wait(20)


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return write_squares(
        tmp_path_factory.mktemp("live") / "a.ts", COUNT, options=SHORT_GOP | {"bf": "0"}
    )


@pytest.mark.parametrize("drop_after", [60, 0.1], ids=["slow tracker", "slow decoder"])
def test_a_slow_reader_skips_frames_and_keeps_up(recording, monkeypatch, drop_after):
    monkeypatch.setattr(live, "_DROP_AFTER", drop_after)
    source, behind = Broadcast(recording), {}
    with serving(source) as url:
        for frame in read_stream(url).numbered():
            assert find_square(frame.pixels) == square_at(frame.number)
            assert frame.time == pytest.approx(frame.number / 25)
            behind[frame.number] = source.sent - frame.number
            time.sleep(0.4)
    # Taking every frame would leave it 90 behind.
    assert max(behind.values()) < 45
    assert (min(behind), len(behind) < COUNT / 3, max(behind) > COUNT - 15) == (0, True, True)


def test_command_tracks_and_exports_a_stream(run, recording, tmp_path):
    with serving(Broadcast(recording, period=0.002)) as url:
        outputs = ["-o", tmp_path / "t.csv", f"--export=mot={tmp_path / 'mot'}"]
        assert run("track", url, "--box=30,40,20,20", "--frames=0-29", *outputs)[0] == 0
    rows = read_rows(tmp_path / "t.csv")
    assert (rows[0]["given"], int(rows[-1]["frame"]) < 30) == ("1", True)
    assert "imWidth=160" in (tmp_path / "mot/seqinfo.ini").read_text()


@pytest.mark.parametrize("sized", [True, False])
@pytest.mark.parametrize("name", ["a.mkv", "a.ts"])
def test_a_file_on_a_server_loses_no_frame(tmp_path, monkeypatch, name, sized):
    content = write_squares(tmp_path / name, 60).read_bytes()
    monkeypatch.setattr(live, "_MOST_PACKETS", 40)
    with serving(sending(content, sized and len(content))) as url:
        frames = iter(read_stream(url))
        first = next(frames)
        time.sleep(0.5)
        assert list(map(find_square, [first, *frames])) == list(map(square_at, range(60)))


def until_fault(video):
    frames = []
    with pytest.raises(DamagedVideoError) as fault:
        frames.extend(frame[:2] for frame in video.numbered())
    return frames, str(fault.value).partition(" is damaged: ")[2]


@pytest.mark.parametrize("stated", [0, 1, 2], ids=["no size", "its size", "the whole size"])
@pytest.mark.parametrize("name", ["a.mkv", "a.mp4"])
def test_half_a_file_on_a_server_is_as_half_a_local_one(tmp_path, name, stated):
    path = write_squares(tmp_path / name, 40, options={"g": "1"})
    path.write_bytes(half := path.read_bytes()[: path.stat().st_size // 2])
    with serving(sending(half, stated * len(half))) as url:
        assert until_fault(read_stream(url)) == until_fault(read_video(path))


def test_a_broken_download_of_a_file_that_states_no_duration(recording):
    content = recording.read_bytes()
    with serving(sending(content[: len(content) // 2], len(content))) as url:
        assert len(until_fault(read_stream(url))[0]) > 30


def test_damage_in_a_file_on_a_server_is_reported_for_a_part_of_it(tmp_path, fails):
    content = damage(write_squares(tmp_path / "a.mp4", 30, options={"g": "1"}), 3).read_bytes()
    with serving(sending(content, len(content))) as url:
        arguments = "--box=30,40,20,20", "--frames=0-5", "-o", tmp_path / "t.csv"
        fails("did not decode (3)", "track", url, *arguments)


def test_sound_with_a_picture_on_a_server_is_refused(tmp_path):
    path = write_with_still(tmp_path / "a.mkv", [], sound=True)
    with serving(sending(path.read_bytes())) as url, pytest.raises(InputError, match="a still"):
        list(read_stream(url))


def test_motion_jpeg_has_times_of_arrival():
    sent = []

    def send(handler):
        handler.begin(Content_Type="multipart/x-mixed-replace; boundary=frame")
        for pixels in squares(7):
            Image.fromarray(pixels).save(picture := io.BytesIO(), "JPEG")
            head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n"
            handler.wfile.write(head % picture.tell() + picture.getvalue() + b"\r\n")
            sent.append(time.monotonic())
            time.sleep(0.25)

    with serving(send) as url:
        times = [seconds for seconds, _ in read_stream(url).timed()]
    assert (len(times), times[0], min(np.diff(times)) > 0) == (7, 0, True)
    assert times[6] - times[2] == pytest.approx(sent[6] - sent[2], abs=0.2)


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    """Self-signed certificates and their keys: two for loopback, and one for another name."""
    if not shutil.which("openssl"):
        pytest.skip("needs the openssl command")
    folder, made = tmp_path_factory.mktemp("tls"), {}
    for name, host in (
        ("ours", "IP:127.0.0.1"),
        ("theirs", "IP:127.0.0.1"),
        ("misnamed", "DNS:a.test"),
    ):
        made[name] = certificate, key = folder / f"{name}.pem", folder / f"{name}.key"
        command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key]
        command += [
            "-subj",
            f"/CN={name}",
            "-addext",
            f"subjectAltName={host}",
            "-out",
            certificate,
        ]
        subprocess.run(command, check=True, capture_output=True)
    return made


def write_playlist(path, recording, **options):
    options |= {"hls_time": "1", "hls_playlist_type": "vod"}
    with av.open(recording) as source, av.open(path, "w", options=options) as playlist:
        stream = playlist.add_stream_from_template(source.streams.video[0])
        for packet in source.demux():
            if packet.size:
                packet.stream = stream
                playlist.mux(packet)
    return path


def hosting(path):
    """Serves a folder under /files, with byte ranges, and redirects /camera to this file."""

    def send(handler):
        if not handler.path.startswith("/files/"):
            return handler.begin(
                302 if handler.path == "/camera" else 404, Location=f"/files/{path.name}"
            )
        content = (path.parent / handler.path.removeprefix("/files/")).read_bytes()
        first, last = handler.headers.get("Range", "bytes=0-").removeprefix("bytes=").split("-")
        part = content[int(first) : int(last or len(content)) + 1]
        span = f"bytes {first}-{int(first) + len(part) - 1}/{len(content)}"
        handler.begin(206, Content_Length=len(part), Content_Range=span, Connection="close")
        return handler.wfile.write(part)

    return send


PLAYLISTS = {
    "segments": {},
    "byte ranges": {"hls_flags": "single_file"},
    "encrypted": {"hls_enc": "1", "hls_enc_key_url": "a.key"},
}


@pytest.mark.parametrize("kind", ["file", *PLAYLISTS])
def test_https_opens_with_the_systems_authorities(
    recording, certificates, tmp_path, monkeypatch, kind
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setattr(network, "_BUNDLES", ["missing.pem", str(certificates["ours"][0])])
    path = recording
    if kind in PLAYLISTS:
        path = write_playlist(tmp_path / "a.m3u8", recording, **PLAYLISTS[kind])
    with serving(hosting(path), certificates["ours"]) as url:
        assert list(map(find_square, read_stream(url))) == list(map(square_at, range(COUNT)))


@pytest.mark.parametrize(("served", "trusted"), [("theirs", "ours"), ("misnamed", "misnamed")])
def test_https_is_verified(recording, certificates, monkeypatch, served, trusted):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificates[trusted][0]))
    with (
        serving(hosting(recording), certificates[served]) as url,
        pytest.raises(InputError, match="certificate"),
    ):
        list(read_stream(url))


@pytest.mark.parametrize("segment", ["unverified", "local"])
def test_a_playlist_cannot_name_what_a_user_could_not(
    recording, certificates, tmp_path, monkeypatch, segment
):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificates["ours"][0]))
    with serving(hosting(recording), certificates["theirs"]) as other:
        name = recording.as_uri() if segment == "local" else other.replace("camera", "files/a.ts")
        text = f"#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\n{name}\n#EXT-X-ENDLIST\n"
        (path := tmp_path / "a.m3u8").write_text(text)
        with (
            serving(hosting(path), certificates["ours"]) as url,
            pytest.raises(InputError, match="cannot open"),
        ):
            next(iter(read_stream(url.replace("camera", "files/a.m3u8"))))


@pytest.mark.parametrize("secure", [False, True])
def test_a_playlist_that_lacks_a_segment_says_so(
    recording, certificates, tmp_path, monkeypatch, secure
):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificates["ours"][0]))
    path = write_playlist(tmp_path / "a.m3u8", recording)
    path.write_text(path.read_text().replace("a2.ts", "/gone.ts"))
    with serving(hosting(path), secure and certificates["ours"]) as url:
        assert until_fault(read_stream(url.replace("camera", "files/a.m3u8")))[0]


def test_a_stalled_stream_ends_with_its_cause(recording, monkeypatch):
    monkeypatch.setattr(live, "_TIMEOUT", 2)
    source, frames = Broadcast(recording, period=0), []
    source.may_end.clear()
    with serving(source) as url, pytest.raises(DamagedVideoError, match="broke off"):
        frames.extend(read_stream(url))
    source.may_end.set()
    assert frames


def test_messages_leave_out_secrets():
    with serving(lambda handler: handler.begin()) as url, pytest.raises(InputError) as error:
        list(read_stream(url.replace("//", "//me:secret@") + "?key=secret"))
    assert url in str(error.value)
    assert "secret" not in str(error.value)


def test_a_camera_is_opened_through_the_systems_driver(monkeypatch):
    monkeypatch.setattr(live, "_CAMERAS", {live.sys.platform: ("lavfi", "testsrc=size={}")})
    assert [frame.shape for frame in islice(read_stream("camera:64x48"), 3)] == [(48, 64, 3)] * 3


def test_a_macos_camera_gets_a_rate_that_it_lists_and_is_waited_for(monkeypatch):
    """A stand-in for AVFoundation, which refuses other rates, and does not block for a frame."""
    real_open = av.open

    class Camera:
        def __init__(self, _address, _mode, _driver, options=None, **_):
            if (options or {}).get("framerate") != "25":
                raise av.error.OSError(5, "Input/output error")
            self._source = real_open("testsrc=size=64x48", format="lavfi")

        def demux(self, stream):
            yield next(self._source.demux(stream))
            raise av.BlockingIOError(11, "Resource temporarily unavailable")

        def __getattr__(self, name):
            return getattr(self._source, name)

        def __enter__(self):
            return self

        def __exit__(self, *_):
            self._source.close()

    monkeypatch.setattr(live, "_CAMERAS", {live.sys.platform: live._CAMERAS["darwin"]})
    monkeypatch.setattr(av, "open", Camera)
    assert [frame.shape for frame in islice(read_stream("camera:0"), 3)] == [(48, 64, 3)] * 3


def test_what_a_live_source_cannot_do(fails):
    fails("first frame only", "track", "camera:0", "--box=9,9,9,9@5")
    fails("record it first", "annotate", "camera:0")
    fails("rtp, tcp or udp URL", "track", "srt://127.0.0.1:9", "--box=9,9,9,9")
    with pytest.raises(InputError, match="URL"):
        read_stream("file:clip.mp4")
