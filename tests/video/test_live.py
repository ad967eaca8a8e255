"""Streams that the tests serve themselves, on loopback."""

import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import islice
from threading import Event, Thread

import av
import pytest
from helpers import read_rows
from squares import SHORT_GOP, find_square, square_at, write_squares

from keepsight import DamagedVideoError, InputError, read_stream
from keepsight.video import live

COUNT = 100


@contextmanager
def serving(send):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            with suppress(ConnectionError):
                send(self)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.handle_request, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/camera"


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
        handler.end_headers()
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


def test_a_recording_on_a_server_loses_no_frame(tmp_path, monkeypatch):
    content = write_squares(tmp_path / "a.mkv", 20).read_bytes()
    monkeypatch.setattr(live, "_SKIP_AFTER", 0)

    def send(handler):
        handler.end_headers()
        handler.wfile.write(content)

    with serving(send) as url:
        slowly = (time.sleep(0.06) or find_square(frame) for frame in read_stream(url))
        assert list(slowly) == list(map(square_at, range(20)))


def test_a_stalled_stream_ends_with_its_cause(recording, monkeypatch):
    monkeypatch.setattr(live, "_PATIENCE", 2)
    source, frames = Broadcast(recording, period=0), []
    source.may_end.clear()
    with serving(source) as url, pytest.raises(DamagedVideoError, match="broke off"):
        frames.extend(read_stream(url))
    source.may_end.set()
    assert frames


def test_messages_leave_out_secrets():
    with serving(lambda handler: handler.end_headers()) as url, pytest.raises(InputError) as error:
        list(read_stream(url.replace("//", "//me:secret@") + "?key=secret"))
    assert url in str(error.value)
    assert "secret" not in str(error.value)


def test_a_camera_is_opened_through_the_systems_driver(monkeypatch):
    monkeypatch.setattr(live, "_CAMERAS", {live.sys.platform: ("lavfi", "testsrc=size={}")})
    assert [frame.shape for frame in islice(read_stream("camera:64x48"), 3)] == [(48, 64, 3)] * 3


def test_what_a_live_source_cannot_do(fails):
    fails("first frame only", "track", "camera:0", "--box=9,9,9,9@5")
    fails("record it first", "annotate", "camera:0")
    with pytest.raises(InputError, match="URL"):
        read_stream("file:clip.mp4")
