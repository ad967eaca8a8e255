"""The first paper's claim about occlusion, and the angle, on generated clips."""

import argparse
from collections.abc import Iterable, Iterator

import numpy as np
from clips import run_clip
from staged_clips import Moment, look_alike_clip, occlusion_clip, turning_clip

import keepsight
from keepsight.core.box import overlap
from keepsight.core.kalman import wrap

METHODS = ("siamrpn", "siamrpn-kalman")


def kept(clip: Iterable[Moment], entrants: dict[str, keepsight.Entrant]) -> list[bool]:
    """For each entrant, whether its mean overlap over the last five frames is above a half."""
    done = run_clip("staged", clip, entrants)
    return [overlap(r.boxes[0, -5:], done.truth[-5:]).mean() > 0.5 for r in done.runs.values()]


def angle_errors(clip: Iterator[Moment]) -> list[float]:
    first = next(clip)
    tracker = keepsight.Tracker(first.frame, first.box, method="siamrpn-kalman")
    return [abs(wrap(tracker.update(moment.frame).angle - moment.angle)) for moment in clip]


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    entrants = {method: keepsight.Entrant.of_method(method) for method in METHODS}
    for name, make, count in (
        ("Occlusion", occlusion_clip, 50),
        ("Look-alike", look_alike_clip, 20),
    ):
        counts = np.sum([kept(make(seed), entrants) for seed in range(count)], 0)
        print(f"{name} clips kept, of {count}:", dict(zip(METHODS, counts.tolist(), strict=True)))
    errors = [error for seed in range(20) for error in angle_errors(turning_clip(seed))]
    median, high = np.percentile(errors, (50, 90))
    print(
        f"Angle error on 20 turning clips: median {median:.1f}, 90th percentile {high:.1f} degrees"
    )


if __name__ == "__main__":
    main()
