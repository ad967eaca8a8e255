"""Frames are written from the standards' formulas, and must come back in their colours."""

import cv2
import numpy as np
import pytest
from helpers import write_deep, write_video
from PIL import Image
from squares import squares

from keepsight import read_video

RGB = np.array([(200, 60, 50), (60, 170, 70), (50, 80, 190), (190, 150, 120), (110, 110, 110)])
BT601, BT709, BT2020 = (0.299, 0.114), (0.2126, 0.0722), (0.2627, 0.0593)  # red's and blue's luma
TO_2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])


def write_bars(path, signal, size, luma, *, full_range=False, turn=0, **tags):
    """Vertical bars of these RGB signals from 0 to 1, in lossless 4:4:4."""
    (red, green, blue), (kr, kb) = signal.T, luma
    y = kr * red + (1 - kr - kb) * green + kb * blue
    yuv = np.array([y, (blue - y) / (2 - 2 * kb), (red - y) / (2 - 2 * kr)]).T
    codes = yuv * 1023 + (0, 512, 512) if full_range else yuv * (876, 896, 896) + (64, 512, 512)
    row = codes.round().astype(np.uint16)[np.arange(size[0]) * len(signal) // size[0]]

    def prepare(stream):
        stream.set_display_rotation(turn)
        for name, value in (tags | {"color_range": 2} if full_range else tags).items():
            setattr(stream.cctx, name, value)

    frame = np.tile(row << 6, (size[1], 1, 1))
    how = {"codec": "ffv1", "form": "yuv444p16le", "given": "yuv444p16le", "options": {"g": "1"}}
    return write_video(path, [frame] * 2, prepare=prepare, **how)


def bars(path, count=5, turn=0):
    pixels = np.rot90(next(iter(read_video(path))), -turn // 90)
    columns = ((np.arange(count) + 0.5) * pixels.shape[1] / count).astype(int)
    return pixels[-3, columns, ::-1].astype(int)


@pytest.mark.parametrize(
    ("size", "luma", "how"),
    [
        ((1280, 720), BT709, {}),
        ((720, 1280), BT709, {}),
        ((1280, 536), BT709, {}),
        ((1280, 720), BT709, {"turn": 90}),
        ((1280, 720), BT601, {"colorspace": 6}),
        ((720, 576), BT601, {}),
        ((480, 640), BT601, {}),
        ((160, 96), BT709, {"colorspace": 1, "turn": 90}),
        ((160, 96), BT709, {"colorspace": 1, "full_range": True}),
    ],
)
def test_the_matrix_is_the_tagged_one_or_that_of_the_size(tmp_path, size, luma, how):
    path = write_bars(tmp_path / "a.mkv", RGB / 255, size, luma, **how)
    assert np.abs(bars(path, turn=how.get("turn", 0)) - RGB).max() <= 2


def pq(nits):
    power = (nits / 10_000) ** (2610 / 16384)
    return ((3424 / 4096 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)


def hlg(nits):
    luminance = (nits @ (0.2627, 0.6780, 0.0593))[:, None] / 1000
    scene = nits / 1000 * luminance ** (-0.2 / 1.2)
    bright = 0.17883277 * np.log(np.maximum(12 * scene, 1) - 0.28466892) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)


TRANSFERS = {16: pq, 18: hlg, 14: lambda nits: (nits / 203) ** (1 / 2.4)}


def write_wide(path, nits, transfer, **how):
    tags = {"colorspace": 9, "color_primaries": 9, "color_trc": transfer}
    return write_bars(path, TRANSFERS[transfer](nits), (160, 96), BT2020, **tags, **how)


@pytest.mark.parametrize("turn", [0, 90])
@pytest.mark.parametrize("transfer", TRANSFERS)
def test_a_picture_mastered_in_hdr_comes_back(tmp_path, transfer, turn):
    path = write_wide(tmp_path / "a.mkv", 203 * (RGB / 255) ** 2.4 @ TO_2020.T, transfer, turn=turn)
    assert np.abs(bars(path, turn=turn) - RGB).max() <= 8


@pytest.mark.parametrize("transfer", [16, 18])
def test_highlights_are_compressed_and_not_clipped(tmp_path, transfer):
    nits = np.outer([100, 203, 300, 500, 1000], [1, 1, 1])
    levels = bars(write_wide(tmp_path / "a.mkv", nits, transfer))[:, 1]
    assert (levels[1] > 225, min(np.diff(levels)) > 0) == (True, True)


def test_a_render_of_hdr_has_the_colours_that_were_read(run, tmp_path):
    path = write_wide(tmp_path / "a.mkv", 203 * (RGB / 255) ** 2.4 @ TO_2020.T, 18)
    assert run("track", path, "--box=20,20,20,20", "--render", tmp_path / "out.mp4")[0] == 0
    assert np.abs(bars(tmp_path / "out.mp4") - RGB).max() <= 10


def counts(lowest, span, frames=3):
    return [(lowest + (f[..., 0] - 20.0) * span / 235).astype(np.uint16) for f in squares(frames)]


def check_contrast(pixels, tolerance=2):
    expected = (squares(1)[0][..., :1] - 20.0) * 255 / 235
    assert np.abs(pixels - expected).mean() <= tolerance


@pytest.mark.parametrize("name", ["a.mkv", "a.tif", "folder"])
@pytest.mark.parametrize(("lowest", "span"), [(29_300, 400), (0, 4095), (0, 65_535)])
def test_16_bits_have_full_contrast(tmp_path, name, lowest, span):
    check_contrast(next(iter(read_video(write_deep(tmp_path / name, counts(lowest, span))))))


@pytest.mark.parametrize("form", ["gray16be", "gray12le", "gray14le", "rgb48le", "gbrp16le"])
def test_other_deep_pixel_formats(tmp_path, form):
    frames = counts(1000, 400)
    if not form.startswith("gray"):
        frames = [np.dstack([frame] * 3) for frame in frames]
    how = {"codec": "rawvideo", "form": form, "given": form, "options": {"g": "1"}}
    check_contrast(next(iter(read_video(write_video(tmp_path / "a.nut", frames, **how)))))


def test_counts_in_a_video_that_is_tagged_as_of_limited_range(tmp_path):
    def prepare(stream):
        stream.cctx.color_range = 1

    how = {"codec": "ffv1", "form": "gray16le", "given": "gray16le", "options": {"g": "1"}}
    path = write_video(tmp_path / "a.mkv", counts(0, 4095), prepare=prepare, **how)
    check_contrast(next(iter(read_video(path))))


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.png", []), ("a.tif", []), ("raw.tif", [cv2.IMWRITE_TIFF_COMPRESSION, 1])],
)
def test_12_bits_in_a_16_bit_colour_picture(tmp_path, name, options):
    plain = np.random.default_rng(0).integers(0, 4096, (40, 50, 3), np.uint16)
    cv2.imwrite(tmp_path / name, plain, options)
    assert np.array_equal(next(iter(read_video(tmp_path / name))), plain >> 4)


def test_renders_and_saved_frames_have_full_contrast(run, tmp_path):
    path = write_deep(tmp_path / "a.mkv", counts(29_300, 400))
    outputs = "--render", tmp_path / "out.mp4", f"--export=coco={tmp_path / 'set'}", "--images"
    assert run("track", path, "--box=30,40,20,20", *outputs)[0] == 0
    check_contrast(np.asarray(Image.open(min((tmp_path / "set").rglob("*.jpg")))), 4)
    check_contrast(next(iter(read_video(tmp_path / "out.mp4"))), 20)  # with its box and tag
