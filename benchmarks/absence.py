"""Whether trackers say that the target is gone, and find it again; and `default`'s confidence.

docs/benchmarks.md describes the gaps and the figures.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import gap_clips as gaps
import numpy as np
from clips import run_clip

from keepsight import Entrant
from keepsight.cli.options import add_set
from keepsight.core.box import overlap
from keepsight.datasets.finding import find_sequences
from keepsight.evaluation.confidence import ON_TARGET_ABOVE
from keepsight.evaluation.metrics import score_boxes
from keepsight.evaluation.runs import Runs
from keepsight.evaluation.scores import summarise
from keepsight.evaluation.sequence_runs import SequenceRuns

OURS = "Keepsight"
PARTS = {"whole": gaps.WHOLE, "gaps": gaps.GAPS}


def area_under_roc(confidences: np.ndarray, right: np.ndarray) -> float:
    """The chance that a right answer has more confidence than a wrong one; ties count half."""
    wrong = np.sort(confidences[~right])
    below, up_to = (wrong.searchsorted(confidences[right], side) for side in ("left", "right"))
    return float((below + up_to).mean() / 2 / len(wrong)) if len(wrong) else np.nan


def pooled(clips: list[SequenceRuns], values: Callable[[Runs], np.ndarray]) -> np.ndarray:
    """Our tracker's values on every frame but each clip's first."""
    return np.concatenate([values(clip.runs[OURS])[0, 1:] for clip in clips])


def on_target(clips: list[SequenceRuns]) -> np.ndarray:
    truth = np.concatenate([clip.truth[1:] for clip in clips])
    return overlap(pooled(clips, lambda runs: runs.boxes), truth) > ON_TARGET_ABOVE


def report_gaps(name: str, kind: str, results: list[tuple[gaps.GapResult, bool]]) -> None:
    reported, found, resisted, trusted = np.mean([(*each, sure) for each, sure in results], 0)
    more = {
        "cut": f", with a confidence of a half or more {trusted:.0%}",
        "look-alike": f", decoy not taken up {resisted:.0%}",
    }.get(kind, "")
    print(f"{name}, {kind}: absence reported {reported:.0%}, found again {found:.0%}{more}")


def report_whole(clips: dict[str, list[SequenceRuns]]) -> None:
    """Every second sequence, from the first, is for fitting; the others score the confidence."""
    for kind in gaps.WHOLE:
        curves = (score_boxes(each.runs[OURS].boxes[0, 1:], each.truth[1:]) for each in clips[kind])
        success = np.mean([each.success for each in curves])
        print(f"Success {kind}, without the first frame: {success:.3f}")
    groups = {"whole sequences": gaps.WHOLE}
    if len(clips) > len(gaps.WHOLE):
        groups["those and the gaps"] = tuple(clips)
    for label, kinds in groups.items():
        if held_out := [clip for kind in kinds for clip in clips[kind][1::2]]:
            error = summarise(held_out, [OURS])["trackers"][OURS]["calibration_error"]
            area = area_under_roc(pooled(held_out, lambda r: r.confidence), on_target(held_out))
            print(f"Confidence on {label}: calibration error {error:.3f}, ROC area {area:.3f}")
    whole = [clip for kind in gaps.WHOLE for clip in clips[kind]]
    needless = on_target(whole) & ~pooled(whole, lambda runs: runs.tracking)
    print(f"Frames with a right box that are not `tracking`: {needless.mean():.1%}")


def report_all(clips: list[SequenceRuns]) -> None:
    figures = summarise(clips, [OURS])["trackers"][OURS]
    print(
        f"All these clips: F-score {figures['f_score']:.3f},"
        f" wrong but trusted {figures['wrong_but_trusted']:.1%}"
    )
    median, slowest = np.percentile(pooled(clips, lambda runs: runs.seconds), (50, 99)) * 1e3
    print(f"An update: median {median:.1f} ms, 99th percentile {slowest / median:.1f} times that")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--only", choices=PARTS, help="the gaps, or the whole sequences")
    parser.add_argument("--peers", type=Path, help="the folder with OpenCV's model files")
    parser.add_argument("--weights", type=Path, help="a model in place of the bundled one")
    add_set(parser, "change a setting of `default`")
    options = parser.parse_args()

    ours = {OURS: Entrant.of_method(weights=options.weights, settings=dict(options.set))}
    everyone = dict(ours)
    if options.peers:
        from peers import NEURAL, opencv_trackers

        everyone |= {n: Entrant(t) for n, t in opencv_trackers(options.peers, NEURAL).items()}
    kinds = PARTS.get(options.only, (*gaps.WHOLE, *gaps.GAPS))
    clips, results = defaultdict(list), {name: defaultdict(list) for name in everyone}
    for sequence, kind, moments in gaps.make_clips(find_sequences(options.dataset), kinds):
        clip = run_clip(f"{sequence} {kind}", moments, everyone if kind in gaps.GAPS else ours)
        clips[kind].append(clip)
        for name, runs in clip.runs.items() if kind in gaps.GAPS else ():
            plain, sure = (
                gaps.judge(moments[1:], runs.boxes[0, 1:], seen[0, 1:])
                for seen in (runs.tracking, runs.trusted)
            )
            results[name][kind].append((plain, sure.found))
    for name, own in results.items():
        for kind, each in own.items():
            report_gaps(name, kind, each)
    if options.only != "gaps":
        report_whole(clips)
    report_all([clip for each in clips.values() for clip in each])


if __name__ == "__main__":
    main()
