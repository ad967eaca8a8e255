"""16-bit frames, as `Tracker` converts them."""

import copy
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays

from keepsight import InputError, Tracker
from keepsight.core.frame import FrameConverter

SCENE = np.random.default_rng(0).random((24, 32)).repeat(4, 0).repeat(4, 1)  # from 0 to 1


def counts(lowest, span):
    return (lowest + SCENE * span).astype(np.uint16)


def converted(*frames):
    """The last frame's pixels, after those before it."""
    convert = FrameConverter("bgr")
    return [convert(frame).pixels for frame in frames][-1].squeeze().astype(int)


def test_8_bit_arrays_are_not_copied():
    frame = np.zeros((8, 8, 3), np.uint8)
    assert FrameConverter("bgr")(frame).pixels is frame


@pytest.mark.parametrize(("lowest", "span"), [(29_300, 400), (7000, 100), (0, 1500), (0, 65_535)])
def test_any_range_gets_full_contrast(lowest, span):
    assert np.abs(converted(counts(lowest, span)) - 255 * SCENE).max() < 5


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
def test_an_ordinary_picture_keeps_its_levels_as_it_dims(bits):
    first, dim = counts(0.1 * 2**bits, 0.8 * 2**bits), counts(20, 0.3 * 2**bits)
    assert np.array_equal(converted(first), first >> (bits - 8))
    assert np.array_equal(converted(first, dim), dim >> (bits - 8))


@pytest.mark.parametrize("factor", [1, 4, 16, 64, 256, 257])
def test_8_bits_that_were_widened_come_back(factor):
    first, dark = counts(100, 90), counts(0, 20)
    assert np.array_equal(converted(first * factor), first)
    assert np.array_equal(converted(first * factor, dark * factor), dark)


@pytest.mark.parametrize(
    "first", [counts(0, 0), counts(29_300, 400), np.zeros((96, 128), np.uint8)]
)
def test_contrast_outlasts_a_blank_start_and_a_drift(first):
    assert np.abs(converted(first, counts(31_000, 400)) - 255 * SCENE).max() < 5


def test_a_hot_first_frame_leaves_later_ones_a_quarter_of_the_levels():
    assert np.ptp(converted(counts(29_300, 30_000), counts(29_300, 400))) >= 63


def test_a_count_keeps_its_level_while_the_range_holds():
    first = counts(29_300, 400)
    assert np.array_equal(
        converted(first, first.clip(None, 29_500)),
        converted(first).clip(None, converted(first)[first >= 29_500].min()),
    )


def test_a_small_warm_target_stands_out_from_a_noisy_sky():
    sky = np.random.default_rng(0).integers(29_300, 29_320, (512, 640), np.uint16)
    sky[100:104, 200:204] += 400
    pixels = converted(sky)
    assert (pixels[100:104, 200:204].min(), pixels[200:].max() < 25) == (255, True)


@pytest.mark.parametrize("stuck", [0, 65_535])
@pytest.mark.parametrize("frame", [counts(0, 1023), counts(29_300, 400), counts(30, 200) * 4])
def test_a_stuck_pixel_changes_no_other(frame, stuck):
    spoilt = frame.copy()
    spoilt[0, 0] = stuck
    for frames in ([spoilt], [frame, spoilt], [spoilt, frame], [frame, spoilt, frame]):
        assert np.array_equal(converted(*frames).flat[1:], converted(frame).flat[1:])


def test_a_refused_frame_leaves_a_tracker_as_it_was(clip):
    frames = [frame.astype(np.uint16) * 4 + 1 for frame in clip[0][:3]]
    plain, troubled = (Tracker(frames[0], clip[1][0]) for _ in range(2))
    with pytest.raises(InputError, match="the first was"):
        troubled.update(np.full((9, 9), 65_535, np.uint16))
    assert [troubled.update(f) for f in frames[1:]] == [plain.update(f) for f in frames[1:]]


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda c: pickle.loads(pickle.dumps(c))]
)
def test_a_copy_keeps_the_contrast(clone):
    convert, later = FrameConverter("bgr"), counts(29_400, 200)
    convert(counts(29_300, 400))
    assert np.array_equal(clone(convert)(later).pixels, convert(later).pixels)


FRAMES = arrays(np.uint16, array_shapes(min_dims=2, max_dims=2, max_side=12))


@given(FRAMES, FRAMES, FRAMES)
def test_order_of_counts_is_kept_and_order_of_frames_is_nothing(first, other, frame):
    pixels = converted(first, frame.astype(">u2")).ravel()
    assert np.array_equal(pixels, converted(first, other, frame).ravel())
    assert (np.diff(pixels[np.argsort(frame, axis=None)]) >= 0).all()
