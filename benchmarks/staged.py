"""The first paper's claim about occlusion, and the angle, on generated clips."""

import argparse

import numpy as np
from staged_clips import Moment, look_alike_clip, occlusion_clip, turning_clip

import keepsight
from keepsight.core.box import overlap
from keepsight.core.kalman import wrap

METHODS = ("siamrpn", "siamrpn-kalman")


def track(clip: list[Moment], method: str, **options: object) -> list[keepsight.Estimate]:
    tracker = keepsight.Tracker(clip[0].frame, clip[0].box, method=method, **options)
    return [tracker.update(moment.frame) for moment in clip[1:]]


def keeps(clip: list[Moment], method: str, **options: object) -> bool:
    """Whether the mean overlap over the last five frames is above a half."""
    boxes = [estimate.box for estimate in track(clip, method, **options)[-5:]]
    return overlap(boxes, [moment.box for moment in clip[-5:]]).mean() > 0.5


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    for name, make, count in (
        ("Occlusion", occlusion_clip, 50),
        ("Look-alike", look_alike_clip, 20),
    ):
        clips = (list(make(seed)) for seed in range(count))
        kept = np.sum([[keeps(clip, method) for method in METHODS] for clip in clips], 0)
        print(f"{name} clips kept, of {count}:", dict(zip(METHODS, kept.tolist(), strict=True)))
    errors = [
        abs(wrap(estimate.angle - moment.angle))
        for clip in (list(turning_clip(seed)) for seed in range(20))
        for estimate, moment in zip(track(clip, "siamrpn-kalman"), clip[1:], strict=True)
    ]
    median, high = np.percentile(errors, (50, 90))
    print(
        f"Angle error on 20 turning clips: median {median:.1f}, 90th percentile {high:.1f} degrees"
    )


if __name__ == "__main__":
    main()
