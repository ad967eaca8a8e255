"""What each part of `default` is worth, and what more training is.

Each sequence is tracked forwards from its first and middle frames, and backwards from its last
and middle ones. Its success is the mean of those four.
"""

import argparse
import json
from functools import partial
from pathlib import Path
from zipfile import ZipFile

import numpy as np
from absence import follow, load
from joblib import Parallel, delayed

import keepsight
from keepsight.evaluation.datasets import find_sequences
from keepsight.evaluation.gaps import Scene
from keepsight.evaluation.metrics import bootstrap_interval, score_boxes
from keepsight.evaluation.sequence import Sequence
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
    parser.add_argument("--earlier", type=Path, nargs="+", default=[], help="models, oldest first")
    parser.add_argument("--plot", type=Path, help="draw success against their pairs in this file")
    options = parser.parse_args()

    models = [*options.earlier, WEIGHTS]
    pairs = [json.loads(ZipFile(path).read("model.json"))["pairs_seen"] for path in models]
    trackers = {
        f"After {n:,} pairs": {"weights": path} for n, path in zip(pairs, models, strict=True)
    }
    trackers |= {f"Without {part}": {"settings": settings} for part, settings in WITHOUT.items()}
    work = delayed(partial(successes, trackers=list(trackers.values())))
    table = np.array(Parallel(-1)(map(work, find_sequences(options.dataset))))
    for name, column in zip(trackers, table.T, strict=True):
        change = column - table[:, len(options.earlier)]
        low, high = bootstrap_interval(change)
        print(f"{name:40} {column.mean():.3f}  {change.mean():+.3f} ({low:+.3f} to {high:+.3f})")
    if options.plot:
        draw(pairs, table[:, : len(models)], options.plot)


if __name__ == "__main__":
    main()
