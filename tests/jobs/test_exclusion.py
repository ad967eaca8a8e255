"""No two of a job's targets hold one object, wherever their boxes are given."""

import pytest
from helpers import write_pages
from identity_clips import Clip, Stage, glide, held

import keepsight
from keepsight import Box, Target

SIZE = 320, 180
ALONE = {"distractors": 0}  # so that only the exclusion keeps a target off its twin


@pytest.fixture(scope="module")
def leaving():
    """Two twins side by side. The second has left the frame by frame 14."""
    return Stage(1, SIZE).film(glide(235 + 70j, 0.3, 30), glide(280 + 110j, 4.5, 30))


@pytest.fixture(scope="module")
def entering(leaving):
    return Clip(leaving.frames[::-1], [path[::-1] for path in leaving.paths])


@pytest.fixture
def track(tmp_path):
    """Tracks a clip's objects, each from its box on one frame, and gives their estimates."""

    def track(clip, *given, **options):
        starts = zip("ab", given, clip.paths, strict=False)
        targets = [Target(name, {frame: path[frame]}) for name, frame, path in starts]
        video = write_pages(tmp_path / "clip.tif", clip.frames)
        rows = list(keepsight.track(video, targets, **options))
        return [[row.estimate for row in rows if row.target == each.name] for each in targets]

    return track


@pytest.mark.parametrize("given", [(0, 0), (4, 0), (0, 3), (29, 0), (20, 2)])
def test_a_target_that_leaves_does_not_take_anothers_object(leaving, track, given):
    stays, leaves = track(leaving, *given, settings=ALONE)
    assert held(stays, leaving.paths[0]).all()
    assert held(leaves, leaving.paths[1])[:6].all()
    assert not held(leaves, leaving.paths[0]).any()


@pytest.mark.parametrize("given", [(29, 29), (25, 29), (29, 26)])
def test_nor_does_it_when_it_is_tracked_backwards(entering, track, given):
    stays, enters = track(entering, *given, settings=ALONE)
    assert held(stays, entering.paths[0]).all()
    assert held(enters, entering.paths[1])[-6:].all()
    assert not held(enters, entering.paths[0]).any()


@pytest.mark.parametrize("given", [0, 8])
def test_passes_of_two_directions_are_never_both_trusted_on_one_object(entering, track, given):
    one, other = (
        held(own, entering.paths[0]) for own in track(entering, given, 29, settings=ALONE)
    )
    assert not (one & other).any()
    assert one[:9].all()


@pytest.mark.parametrize("given", [(0, 0), (11, 11), (0, 6), (6, 0)])
@pytest.mark.parametrize("part", [(2, 0, 56, 40), (12, 4, 60, 60)], ids=["nested", "overlapping"])
def test_nested_and_overlapping_targets_both_go_on(track, part, given):
    body = glide(100 + 90j, 2, 12, side=60)
    head = [Box(box.x + part[0], box.y + part[1], *part[2:]) for box in body]
    clip = Stage(1, SIZE).film(body)._replace(paths=[body, head])
    for estimates, path in zip(track(clip, *given, settings=ALONE), clip.paths, strict=True):
        assert held(estimates, path).all()


def test_two_targets_with_the_same_box_both_go_on(leaving, track):
    clip = Clip(leaving.frames[:5], [leaving.paths[0][:5]] * 2)
    assert all(held(own, clip.paths[0]).all() for own in track(clip, 0, 0))


def test_other_methods_stay_independent(leaving, track):
    clip = Clip(leaving.frames[:8], [leaving.paths[0][:8]] * 2)
    together = track(clip, 0, 7, method="kcf")
    assert together == [*track(clip, 0, method="kcf"), *track(clip, 7, method="kcf")]
    assert all(held(own, clip.paths[0]).all() for own in together)
