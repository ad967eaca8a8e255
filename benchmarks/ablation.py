"""What each part of `default` is worth, and what more training is.

docs/benchmarks.md describes the three measures.
"""

import argparse
import json
from functools import partial
from itertools import chain
from pathlib import Path
from zipfile import ZipFile

import gap_clips as gaps
import numpy as np
from absence import GAPS, clips, follow, load, strangers
from gap_clips import Scene
from joblib import Parallel, delayed
from staged import keeps
from staged_clips import look_alike_clip, occlusion_clip

import keepsight
from keepsight.datasets.finding import find_sequences
from keepsight.datasets.sequence import Sequence
from keepsight.evaluation.metrics import bootstrap_interval, score_boxes
from keepsight.methods.default import WEIGHTS

WITHOUT = {
    "the Kalman filter": {"motion": 0},
    "the online filter's learning": {"filter_rate": 0},
    "the template's learning": {"template_share": 0},
    "the gate on learning": {"learn_above": 0},
    "the search of the whole frame": {"search_frame": False},
    "the smaller searches": {"narrow_above": 1},
}


def successes(sequence: Sequence, trackers: list[dict]) -> list[float]:
    footage = load(sequence)
    scenes = [Scene(*footage.at(number)) for number in range(len(footage.frames))]
    shown = np.flatnonzero(np.isfinite(footage.truth[:, 0]))
    middle = shown[len(shown) // 2]
    ways = scenes, scenes[middle:], scenes[shown[-1] :: -1], scenes[middle::-1]
    runs = ([follow(partial(keepsight.Tracker, **each), way) for way in ways] for each in trackers)
    return [np.mean([score_boxes(r["box"], r["truth"]).success for r in four]) for four in runs]


def gap_scores(sequences: list[Sequence], trackers: list[dict]) -> np.ndarray:
    """How often the target is found again, over the three kinds of gap."""
    starts = [load(sequence, gaps.BEFORE + gaps.GAP) for sequence in sequences]
    found = np.zeros((len(sequences), len(trackers)))
    for index, sequence in enumerate(sequences):
        others = [starts[other] for other in strangers(sequences, index)]
        for _, scenes in clips(load(sequence, gaps.LENGTH + gaps.SKIPPED), others, GAPS):
            runs = (follow(partial(keepsight.Tracker, **each), scenes) for each in trackers)
            found[index] += [gaps.judge(scenes[1:], r["box"], r["tracking"]).found for r in runs]
    return found / len(GAPS)


def staged_scores(trackers: list[dict]) -> np.ndarray:
    """Whether the target is kept, behind a wall or a twin."""
    staged = chain(map(occlusion_clip, range(50)), map(look_alike_clip, range(20)))
    kept = [[keeps(clip, "default", **each) for each in trackers] for clip in map(list, staged)]
    return np.array(kept, float)


def draw(pairs: list[float], table: np.ndarray, path: Path) -> None:
    """The bars are 95% intervals of each model's difference from the last."""
    import matplotlib as mpl
    from matplotlib.figure import Figure

    means = table.mean(0)
    ranges = np.array([bootstrap_interval(column - table[:, -1]) for column in table.T]) + means[-1]
    axes = Figure((6, 3.2), layout="constrained").subplots()
    axes.errorbar(np.divide(pairs, 1e6), means, np.abs(ranges.T - means), marker="o", capsize=3)
    axes.set(xlabel="Pairs seen, in millions", ylabel="Success", xlim=(0, None))
    axes.grid(alpha=0.3)
    with mpl.rc_context({"svg.fonttype": "none"}):
        axes.figure.savefig(path, metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--measure", choices=("success", "gaps", "staged"), default="success")
    parser.add_argument("--earlier", type=Path, nargs="+", default=[], help="models, oldest first")
    parser.add_argument("--plot", type=Path, help="draw success against their pairs in this file")
    options = parser.parse_args()

    models = [*options.earlier, WEIGHTS]
    pairs = [json.loads(ZipFile(path).read("model.json"))["pairs_seen"] for path in models]
    trackers = {
        f"After {n:,} pairs": {"weights": path} for n, path in zip(pairs, models, strict=True)
    }
    trackers |= {f"Without {part}": {"settings": settings} for part, settings in WITHOUT.items()}
    sequences, chosen = find_sequences(options.dataset), list(trackers.values())
    if options.measure == "success":
        table = np.array(Parallel(-1)(delayed(successes)(each, chosen) for each in sequences))
    else:
        table = (
            gap_scores(sequences, chosen) if options.measure == "gaps" else staged_scores(chosen)
        )
    for name, column in zip(trackers, table.T, strict=True):
        change = column - table[:, len(options.earlier)]
        low, high = bootstrap_interval(change)
        print(f"{name:40} {column.mean():.3f}  {change.mean():+.3f} ({low:+.3f} to {high:+.3f})")
    if options.plot:
        draw(pairs, table[:, : len(models)], options.plot)


if __name__ == "__main__":
    main()
