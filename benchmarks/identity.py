"""Whether `default` keeps identities apart, and says so when it cannot.

Each case prints one line. "Trusted" is `tracking` with a confidence of a half or more, and "held"
is trusted and on the object.
"""

import argparse
from collections.abc import Iterator
from itertools import chain, combinations
from pathlib import Path
from typing import Any, NamedTuple

import gap_clips as gaps
import numpy as np
from identity_clips import Clip, Stage, ball_clip, crowd_clip, held, twin_clip
from PIL import Image

import keepsight
from keepsight import Box, Estimate, Target
from keepsight.cli.options import add_set
from keepsight.core.box import overlap
from keepsight.datasets.finding import find_sequences
from keepsight.datasets.sequence import Loaded, Sequence
from keepsight.evaluation.confidence import WRONG_BELOW
from keepsight.evaluation.metrics import score_boxes
from keepsight.exclusion import SAME_OBJECT
from keepsight.formats.box_file import Boxes
from keepsight.formats.track_file import Row

Figures = dict[str, float | int]

_STAGE = 640, 360
_RIGHT_ABOVE = 0.5  # an overlap
_TAKEN_UP = 3  # frames in which a twin is held
_SHOT = 45  # frames on each side of a cut


class Track(NamedTuple):
    """A target's boxes by frame, and whether each is trusted."""

    boxes: Boxes
    trusted: np.ndarray

    @classmethod
    def of(cls, estimates: list[Estimate]) -> Track:
        return cls(np.array([e.box for e in estimates]), np.array([e.trusted for e in estimates]))

    def off_target(self, truth: Boxes) -> np.ndarray:
        """Which frames have a target that the box is not on."""
        return (overlap(self.boxes, truth) < WRONG_BELOW) & ~np.isnan(truth[:, 0])


def jobs(sequences: list[Sequence], options: dict[str, Any]) -> Figures:
    """Whole sequences as jobs, from a box on the first, the middle and the last frame."""
    successes, wrong, doubted = [], [], []
    for loaded in (each.load() for each in sequences):
        truth, shown = loaded.truth, _shown(loaded.truth)
        for start in shown[0], shown[len(shown) // 2], shown[-1]:
            track = _track_of(_job(loaded, [start], options))
            successes.append(score_boxes(track.boxes, truth).success)
            wrong.extend((track.off_target(truth) & track.trusted)[shown])
            doubted.extend(~track.trusted[overlap(track.boxes, truth) > _RIGHT_ABOVE])
    return {
        "success": np.mean(successes),
        "off the target but trusted": np.mean(wrong),
        "right but doubted": np.mean(doubted),
    }


def review(sequences: list[Sequence], options: dict[str, Any]) -> Figures:
    """Give the true box once in each doubtful range, and track again.

    The box goes on the last of the range's frames that has a true box. In the middle of a range
    the target is often covered, so that a box there would start a tracker on the occluder.
    """
    before = after = boxes = 0
    for loaded in (each.load() for each in sequences):
        shown = _shown(loaded.truth)
        first = second = _job(loaded, shown[:1], options)
        ranges = (each.frames for each in keepsight.doubtful(first))
        usable = ([number for number in shown if number in frames] for frames in ranges)
        if given := [frames[-1] for frames in usable if frames]:
            second = _job(loaded, [shown[0], *given], options)
        before += int(_track_of(first).off_target(loaded.truth).sum())
        after += int(_track_of(second).off_target(loaded.truth).sum())
        boxes += len(given)
    return {
        "off-target frames removed": 1 - after / before if before else np.nan,
        "before": before,
        "after": after,
        "boxes given": boxes,
    }


def crowd(sequences: list[Sequence], options: dict[str, Any]) -> Figures:
    """Five to eight copies of each target swing through each other, in a `MultiTracker`."""
    shared, trusted, on_own, successes = [], [], [], []
    for index, (stage, _) in enumerate(_stages(sequences)):
        frames, paths = crowd_clip(stage, count=5 + index % 4, frames=120, side=44)
        boxes = {str(n): path[0] for n, path in enumerate(paths)}
        trackers = keepsight.MultiTracker(frames[0], boxes, **options)
        found = list(zip(*(trackers.update(frame).values() for frame in frames[1:]), strict=True))
        tracks, truths = list(map(Track.of, found)), np.array(paths)[:, 1:]
        doubled = [
            a.trusted & b.trusted & (overlap(a.boxes, b.boxes) > SAME_OBJECT)
            for a, b in combinations(tracks, 2)
        ]
        shared.append(np.any(doubled, 0).mean())
        for estimates, track, path, truth in zip(found, tracks, paths, truths, strict=True):
            trusted.append(track.trusted.mean())
            on_own.append(held(estimates, path[1:]).mean())
            successes.append(score_boxes(track.boxes, truth).success)
    return {
        "two tracks on one object": np.mean(shared),
        "rows trusted": np.mean(trusted),
        "held": np.mean(on_own),
        "success": np.mean(successes),
    }


def twin(sequences: list[Sequence], options: dict[str, Any]) -> Figures:
    """The target leaves the picture, and a copy that was in view all along stays."""
    taken: dict[str, list[bool]] = {"near": [], "far": []}
    for stage, size in _stages(sequences):
        for where, apart in ("near", stage.rng.uniform(1.4, 2.5)), ("far", stage.rng.uniform(4, 7)):
            clip = twin_clip(stage, apart, size)
            taken[where].append(held(clip.follow(**options), clip.paths[1]).sum() >= _TAKEN_UP)
    return {f"a {where} twin taken up": np.mean(each) for where, each in taken.items()}


def cut(sequences: list[Sequence], options: dict[str, Any]) -> Figures:
    """A cut to another sequence, framed so that its target has the place and size of ours."""
    trusted = []
    for own, other in zip(_openings(sequences), _openings(_others(sequences)), strict=True):
        frames, path = zip(*map(own.at, range(_SHOT)), strict=True)
        height, width = frames[0].shape[:2]
        last, first = next(b for b in reversed(path) if b.area > 0), other.at(0)[1]
        scale = first.size / last.size
        x, y = np.subtract(first.centre, np.multiply(last.centre, scale))
        view = Image.Transform.AFFINE, (scale, 0, x, 0, scale, y), Image.Resampling.BILINEAR
        later = (Image.fromarray(other.at(number)[0]) for number in range(_SHOT))
        reframed = [np.asarray(each.transform((width, height), *view)) for each in later]
        estimates = Clip([*frames, *reframed], [list(path)]).follow(**options)
        trusted.extend(each.trusted for each in estimates[_SHOT:])
    return {"trusted after the cut": np.mean(trusted)}


def ball(sequences: list[Sequence], options: dict[str, Any]) -> Figures:
    """A ball of 8 to 14 pixels bounces over each sequence's first frame."""
    shares: dict[float, list[float]] = {1: [], 2: [], 3: []}
    for stage, _ in _stages(sequences):
        for speed, each in shares.items():
            clip = ball_clip(stage, int(stage.rng.integers(8, 15)), speed)
            each.append(held(clip.follow(**options), clip.paths[0])[1:].mean())
    return {f"held at {n} of its widths a frame": np.mean(each) for n, each in shares.items()}


def sparse(sequences: list[Sequence], options: dict[str, Any]) -> Figures:
    """Every fifth and every tenth of the first 400 frames."""
    shares: dict[int, list[float]] = {5: [], 10: []}
    for frames, truth in _openings(sequences, 400):
        for step, each in shares.items():
            path = [Box(*box) for box in truth[::step].tolist()]
            on_target = held(Clip(frames[::step], [path]).follow(**options), path)
            each.append(on_target[_shown(truth[::step])[1:]].mean())
    return {f"held on every {step}th frame": np.mean(each) for step, each in shares.items()}


def _shown(truth: Boxes) -> list[int]:
    return np.flatnonzero(~np.isnan(truth[:, 0])).tolist()


def _job(loaded: Loaded, given: list[int], options: dict[str, Any]) -> list[Row]:
    """The rows from the true boxes on these frames. Frames are counted as the truth's are."""
    skipped, truth = loaded.skipped, loaded.truth
    target = Target("target", {skipped + number: truth[number] for number in given})
    frames = range(skipped, skipped + len(truth))
    rows = keepsight.track(loaded.video, [target], frames=frames, **options)
    return [row._replace(frame=row.frame - skipped) for row in rows]


def _track_of(rows: list[Row]) -> Track:
    return Track.of([row.estimate for row in rows])


def _others(sequences: list[Sequence]) -> list[Sequence]:
    """A partner for each. Neighbours in a data set often show the same object."""
    half = len(sequences) // 2
    return sequences[half:] + sequences[:half]


def _openings(sequences: list[Sequence], frames: int = _SHOT) -> Iterator[gaps.Footage]:
    return (gaps.load(each, frames) for each in sequences)


def _stages(sequences: list[Sequence]) -> Iterator[tuple[Stage, tuple[float, float]]]:
    """Each sequence's target over another's first frame, and a size that keeps its aspect."""
    pairs = zip(_openings(sequences, 1), _openings(_others(sequences), 1), strict=True)
    for seed, (own, other) in enumerate(pairs):
        sprite = Image.merge("RGB", own.target().split()[::-1])
        ground = Image.fromarray(other.frames[0][..., ::-1])
        size = np.multiply(sprite.size, 64 / max(sprite.size))
        yield Stage(seed, _STAGE, ground=ground, sprite=sprite), tuple(size.tolist())


CASES = {case.__name__: case for case in (jobs, review, crowd, twin, cut, ball, sparse)}


def main() -> None:
    listed = (f"  {name:8}{case.__doc__.splitlines()[0]}" for name, case in CASES.items())
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="\n".join(chain(["cases:"], listed)),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("dataset", type=Path, help="a data set of two or more sequences")
    parser.add_argument("cases", nargs="*", choices=CASES, metavar="CASE", help="default: all")
    parser.add_argument("--weights", type=Path, help="a model in place of the bundled one")
    add_set(parser, "change a setting of `default`")
    options = parser.parse_args()

    if len(sequences := find_sequences(options.dataset)) < 2:
        parser.error("the staged cases take their scenes from a second sequence, so two are needed")
    tracking = {"weights": options.weights, "settings": dict(options.set)}
    for name in options.cases or CASES:
        figures = CASES[name](sequences, tracking).items()
        shown = (f"{label} {n:{'d' if isinstance(n, int) else '.3f'}}" for label, n in figures)
        print(f"{name}: {'; '.join(shown)}", flush=True)


if __name__ == "__main__":
    main()
