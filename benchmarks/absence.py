"""Whether trackers say that the target is gone, and find it again; and `default`'s confidence.

docs/benchmarks.md describes the gaps and the figures.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import gap_clips as gaps
import numpy as np
from gap_clips import Footage, Scene
from peers import NEURAL, opencv_trackers
from PIL import Image

import keepsight
from keepsight.cli.options import add_set
from keepsight.core.box import overlap
from keepsight.datasets.finding import find_sequences
from keepsight.datasets.sequence import Sequence
from keepsight.evaluation.metrics import area_under_roc, calibration_error, score_boxes
from keepsight.methods.default.confidence import Cues

GAPS = ("covered", "cut", "look-alike")


def load(sequence: Sequence, frames: int | None = None) -> Footage:
    loaded = sequence.load()
    pixels = [frame.pixels for frame in islice(loaded.frames(), frames)]
    return Footage(pixels, loaded.truth[:frames])


def likeness(first: Image.Image, second: Image.Image) -> float:
    """High for two targets of the same shape and the same rough colours."""
    a, b = (np.asarray(each.resize((4, 6)), float) for each in (first, second))
    shape = np.log(first.width / first.height * second.height / second.width)
    return -np.abs(a - b).mean() / 60 - abs(shape)


def strangers(sequences: list[Sequence], index: int) -> list[int]:
    """Names that begin alike, such as person12_1 and person12_2, show the same object."""
    order = [*range(index + 1, len(sequences)), *range(index)]
    return [other for other in order if sequences[other].name[:6] != sequences[index].name[:6]]


def clips(own: Footage, others: list[Footage], kinds: Iterable[str]) -> Iterator[tuple[str, list]]:
    decoy = max((other.target() for other in others), key=partial(likeness, own.target()))
    whole = [Scene(*own.at(number)) for number in range(len(own.frames))]
    last = np.flatnonzero(np.isfinite(own.truth[:, 0]))[-1]
    scenes = {
        "forwards": whole,
        "backwards": whole[last::-1],
        "covered": gaps.covered(own),
        "cut": gaps.cut(own, others[len(others) // 2]),
        "look-alike": gaps.covered(own, decoy),
    }
    return ((kind, list(scenes[kind])) for kind in kinds)


def follow(create: Callable, scenes: list[Scene]) -> dict[str, np.ndarray]:
    """Each frame's answers, after the first."""
    tracker, rows = create(scenes[0].frame, scenes[0].box), defaultdict(list)
    for scene in scenes[1:]:
        began = time.process_time()
        estimate = tracker.update(scene.frame)
        rows["seconds"].append(time.process_time() - began)
        rows["box"].append(estimate.box)
        rows["truth"].append(scene.box)
        rows["confidence"].append(estimate.confidence)
        rows["tracking"].append(estimate.status == "tracking")
        if isinstance(tracker, keepsight.Tracker):
            rows["cues"].append(tracker._state.confidence.cues)
    run = {key: np.array(values) for key, values in rows.items()}
    return run | {"overlap": overlap(run["box"], run["truth"])}


def pooled(runs: Iterable[dict], key: str) -> np.ndarray:
    return np.concatenate([run[key] for run in runs])


def fit(runs: list[dict]) -> Cues:
    """Logistic regression by Newton's method, with a ridge, since few sequences hold the misses."""
    cues, right = pooled(runs, "cues"), pooled(runs, "overlap") > gaps.ON_TARGET
    weights, ridge = np.zeros(cues.shape[1]), np.diag(cues.var(0)) * len(cues) * 0.03
    for _ in range(25):
        chance = 1 / (1 + np.exp(-cues @ weights))
        curvature = (cues.T * chance * (1 - chance)) @ cues + ridge
        weights += np.linalg.solve(curvature, cues.T @ (right - chance) - ridge @ weights)
    return Cues(*weights.round(2).tolist())


def report_gaps(name: str, runs: dict[str, list[dict]]) -> None:
    for kind in filter(runs.get, GAPS):
        reported, found, resisted = np.mean([run["outcome"] for run in runs[kind]], 0)
        decoy = f", decoy not taken up {resisted:.0%}" * (kind == "look-alike")
        print(f"{name}, {kind}: absence reported {reported:.0%}, found again {found:.0%}{decoy}")


def report_default(runs: dict[str, list[dict]]) -> None:
    """Every second sequence, from the first, is for fitting; the others are for scoring."""
    whole = [kind for kind in runs if kind not in GAPS]
    for kind in whole:
        success = np.mean([score_boxes(run["box"], run["truth"]).success for run in runs[kind]])
        print(f"Success {kind}, without the first frame: {success:.3f}")
    for label, kinds in {"whole sequences": whole, "those and the gaps": list(runs)}.items():
        if held_out := [run for kind in kinds for run in runs[kind][1::2]]:
            pair = pooled(held_out, "confidence"), pooled(held_out, "overlap") > gaps.ON_TARGET
            error, area = calibration_error(*pair), area_under_roc(*pair)
            print(f"Confidence on {label}: calibration error {error:.3f}, ROC area {area:.3f}")
    if plain := [run for kind in whole for run in runs[kind]]:
        needless = (pooled(plain, "overlap") > gaps.ON_TARGET) & ~pooled(plain, "tracking")
        print(f"Frames with a right box that are not `tracking`: {needless.mean():.1%}")
    seconds = pooled((run for each in runs.values() for run in each), "seconds")
    median, slowest = np.percentile(seconds, (50, 99)) * 1e3
    print(f"An update: median {median:.1f} ms, 99th percentile {slowest / median:.1f} times that")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--peers", type=Path, help="the folder with OpenCV's model files")
    parser.add_argument("--weights", type=Path, help="a model in place of the bundled one")
    parser.add_argument("--fit", action="store_true", help="print new weights for the confidence")
    add_set(parser, "change a setting of `default`")
    options = parser.parse_args()

    ours = partial(keepsight.Tracker, weights=options.weights, settings=dict(options.set))
    trackers = {"Keepsight": ours} | (
        opencv_trackers(options.peers, NEURAL) if options.peers else {}
    )
    sequences = find_sequences(options.dataset)
    starts = [load(sequence, gaps.BEFORE + gaps.GAP) for sequence in sequences]
    runs = {name: defaultdict(list) for name in trackers}
    for index, sequence in enumerate(sequences):
        others = [starts[other] for other in strangers(sequences, index)]
        for kind, scenes in clips(load(sequence), others, ("forwards", "backwards", *GAPS)):
            for name in trackers if kind in GAPS else ["Keepsight"]:
                runs[name][kind].append(run := follow(trackers[name], scenes))
                if kind in GAPS:
                    run["outcome"] = gaps.judge(scenes[1:], run["box"], run["tracking"])
    for name in trackers:
        report_gaps(name, runs[name])
    report_default(runs["Keepsight"])
    if options.fit:
        print(fit([run for each in runs["Keepsight"].values() for run in each[::2]]))


if __name__ == "__main__":
    main()
