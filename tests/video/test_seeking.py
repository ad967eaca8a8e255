"""Any frame that is sought must be the one that reading from the start gives that number."""

from fractions import Fraction
from itertools import islice

import av
import numpy as np
import pytest
from helpers import write_deep, write_pages, write_pictures, write_video
from squares import SHORT_GOP, damage, find_square, square_at, squares, write_squares

from keepsight import DamagedVideoError, read_video
from keepsight.video import seeking
from keepsight.video.seeking import FrameCache, read_range


def whole_frames(stream):
    stream.codec_context.time_base = Fraction(1, 25)


COUNT = 40
MPEG = {"g": "12", "bf": "2", "b": "1M"}
VPX = {"g": "12", "b": "1M", "deadline": "realtime"}
FORMS = {
    "a.mp4": {},
    "a.mkv": {"stamps": [40 * n + 80 * max(0, n - 20) for n in range(COUNT)]},
    "a.ts": {},
    "a.flv": {},
    "a.avi": {},
    "raw.h264": {},
    "open-gop.mp4": {"options": SHORT_GOP | {"x264-params": "open-gop=1"}},
    "refresh.mp4": {"options": SHORT_GOP | {"x264-params": "intra-refresh=1"}},
    "interlaced.ts": {"options": SHORT_GOP | {"x264-params": "interlaced=1"}},
    "turned.mp4": {"prepare": lambda stream: stream.set_display_rotation(90)},
    "hevc.mp4": {
        "codec": "libx265",
        "options": {"preset": "ultrafast", "x265-params": "keyint=12:log-level=none"},
    },
    "mpeg4.avi": {"codec": "mpeg4", "options": MPEG},
    "mpeg2.mpg": {"codec": "mpeg2video", "options": MPEG, "prepare": whole_frames},
    "vp8.webm": {"codec": "libvpx", "options": VPX},
    "vp9.webm": {"codec": "libvpx-vp9", "options": VPX},
    "mjpeg.mov": {"codec": "mjpeg", "form": "yuvj420p", "options": {"b": "2M"}},
}


def same(first, second):
    return first[:2] == second[:2] and np.array_equal(first.pixels, second.pixels)


def check_seeking(video, count=COUNT):
    plain = list(video.numbered())
    assert [frame.number for frame in plain] == list(range(video.length())) == list(range(count))
    assert video.outline().size == plain[0].pixels.shape[1::-1]
    for frames in (range(count - 1, -1, -1), range(13, 30), range(26, 4, -1)):
        found = list(read_range(video, frames))
        assert all(same(frame, plain[n]) for frame, n in zip(found, frames, strict=True))
    with video.seeker() as seek:
        cache = FrameCache(video.outline(), seek, most=6)
        order = [
            *np.random.default_rng(0).permutation(count)[:14].tolist(),
            *range(28, 19, -1),
            21,
            0,
        ]
        assert [number for number in order if not same(cache.get(number), plain[number])] == []


@pytest.mark.parametrize("name", FORMS)
def test_every_form_of_file(tmp_path, name):
    check_seeking(read_video(write_squares(tmp_path / name, COUNT, **FORMS[name])))


def test_folder(tmp_path):
    check_seeking(read_video(write_pictures(tmp_path, squares(COUNT), "{}.jpg")))


@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.webp", "a.gif"])
def test_pages(tmp_path, name):
    check_seeking(read_video(write_pages(tmp_path / name, squares(COUNT))))


@pytest.mark.parametrize("name", ["a.mkv", "a.tif", "folder"])
def test_16_bits_whose_range_drifts(tmp_path, name):
    frames = [
        29_300 + 50 * number + frame[..., 0].astype(np.uint16) * (1 + number % 7)
        for number, frame in enumerate(squares(COUNT))
    ]
    check_seeking(read_video(write_deep(tmp_path / name, frames)))


def test_recordings_joined_end_to_end(tmp_path):
    parts = [
        write_video(tmp_path / f"{n}.ts", squares(80)[n : n + 40], options=SHORT_GOP)
        for n in (0, 40)
    ]
    (path := tmp_path / "joined.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    video = read_video(path)
    assert video.outline().times == pytest.approx([number / 25 for number in range(80)])
    assert [frame.number for frame in islice(video.numbered(), 80)] == list(range(80))
    with video.seeker() as seek:
        cache = FrameCache(video.outline(), seek)
        assert [find_square(cache.get(n).pixels) for n in (70, 5, 41)] == list(
            map(square_at, (70, 5, 41))
        )


def test_timestamps_in_the_order_of_decoding(tmp_path):
    """As a careless remux of a raw stream leaves them."""
    path = tmp_path / "remuxed.mp4"
    with av.open(write_squares(tmp_path / "a.mp4", COUNT)) as source, av.open(path, "w") as copy:
        stream = copy.add_stream_from_template(source.streams.video[0])
        for ordinal, packet in enumerate(packet for packet in source.demux() if packet.size):
            packet.pts = packet.dts = round(ordinal / 25 / packet.time_base)
            packet.stream = stream
            copy.mux(packet)
    check_seeking(read_video(path))


def test_backwards_holds_only_so_many_frames(tmp_path, monkeypatch):
    video = read_video(write_squares(tmp_path / "a.mp4", COUNT, options={"g": "250"}))
    monkeypatch.setattr(seeking, "_BUFFER_BYTES", 7 * 160 * 96 * 3 // 2)
    between, sizes = seeking._between, []
    monkeypatch.setattr(seeking, "_between", lambda *a: sizes.append(a[2] - a[1]) or between(*a))
    found = [find_square(frame.pixels) for frame in read_range(video, range(COUNT - 1, -1, -1))]
    assert found == [square_at(number) for number in reversed(range(COUNT))]
    assert (max(sizes), sum(sizes)) == (7, COUNT)


@pytest.mark.parametrize("frames", [range(20), range(5, 20), range(19, 4, -1), range(12, 4, -1)])
def test_damage_is_passed_and_reported(tmp_path, frames):
    video, found = (
        read_video(damage(write_squares(tmp_path / "a.mp4", 30, options={"g": "1"}), 12)),
        [],
    )
    with pytest.raises(DamagedVideoError, match=r"did not decode \(12\)"):
        found.extend(read_range(video, frames))
    assert [frame.number for frame in found] == [number for number in frames if number != 12]
    assert all(find_square(frame.pixels) == square_at(frame.number) for frame in found)
    assert len(list(read_range(video, range(13, 30)))) == 17


def test_a_kept_part_of_a_frame_is_never_overwritten(tmp_path):
    kept = [frame[30:70, :, ::-1] for frame in read_video(write_squares(tmp_path / "a.mp4", 20))]
    assert [find_square(part).x for part in kept] == list(range(30, 50))
