"""Overlaps of single boxes, and the boxes that other targets hold, against counted pixels."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from keepsight.core.box import Box, overlap
from keepsight.core.taken import Taken

boxes = st.builds(Box, *[st.integers(-6, 6)] * 2, *[st.integers(1, 8)] * 2)


def pixels(box):
    return {(box.x + x, box.y + y) for x in range(box.width) for y in range(box.height)}


@given(boxes, boxes)
def test_the_overlap_is_the_share_of_common_pixels(one, other):
    common, either = pixels(one) & pixels(other), pixels(one) | pixels(other)
    assert one.shared_area(other) == len(common)
    assert one.overlap(other) == pytest.approx(len(common) / len(either))


@given(*[st.builds(Box, *[st.floats(-20, 20)] * 2, *[st.floats(0.01, 50) | st.just(0)] * 2)] * 2)
def test_a_boxs_overlap_is_that_of_the_arrays(one, other):
    assert one.overlap(other) == pytest.approx(overlap(one, other), abs=1e-9)


@given(st.lists(boxes, max_size=8), st.integers(0, 8), st.sets(st.integers(0, 8)), boxes)
def test_taken_gives_the_boxes_that_touch_a_region(held, first, ignored, region):
    named = list(enumerate(held))
    taken = Taken(dict(named[:first]), room=8)
    for name, box in named[first:]:
        taken.add(name, box)
    taken.ignored = ignored
    touching = [box for name, box in named if name not in ignored and pixels(box) & pixels(region)]
    assert taken.within(region) == touching
    assert taken.boxes == dict(named)
