"""What each part of `default` is worth, and what more training is.

docs/benchmarks.md describes the three measures.
"""

import argparse
import json
from itertools import chain
from pathlib import Path
from zipfile import ZipFile

import gap_clips as gaps
import numpy as np
from clips import run_clip
from joblib import Parallel, delayed
from staged import kept
from staged_clips import look_alike_clip, occlusion_clip

from keepsight import Entrant
from keepsight.datasets.finding import find_sequences
from keepsight.datasets.sequence import Sequence
from keepsight.evaluation.metrics import bootstrap_interval, score_boxes
from keepsight.methods.default.method import WEIGHTS

WITHOUT = {
    "the Kalman filter": {"motion": 0},
    "the online filter's learning": {"filter_rate": 0},
    "the template's learning": {"template_share": 0},
    "the gate on learning": {"learn_above": 0},
    "the search of the whole frame": {"search_frame": False},
    "the distractors": {"distractors": 0},
    "the smaller searches": {"narrow_above": 1},
}


def successes(sequence: Sequence, entrants: dict[str, Entrant]) -> np.ndarray:
    """Each entrant's mean success in four runs, without their first frames."""
    whole = list(zip(*gaps.load(sequence), strict=True))
    shown = np.flatnonzero([np.isfinite(box[0]) for _, box in whole])
    middle = shown[len(shown) // 2]
    ways = whole, whole[middle:], whole[shown[-1] :: -1], whole[middle::-1]
    clips = (run_clip(sequence.name, way, entrants) for way in ways)
    return np.mean(
        [
            [score_boxes(r.boxes[0, 1:], c.truth[1:]).success for r in c.runs.values()]
            for c in clips
        ],
        0,
    )


def gap_scores(sequences: list[Sequence], entrants: dict[str, Entrant]) -> np.ndarray:
    """How often the target is found again, over the three kinds of gap."""
    found = [
        gaps.judge(moments[1:], runs.boxes[0, 1:], runs.tracking[0, 1:]).found
        for name, _, moments in gaps.make_clips(sequences, gaps.GAPS)
        for runs in run_clip(name, moments, entrants).runs.values()
    ]
    return np.reshape(found, (len(sequences), len(gaps.GAPS), len(entrants))).mean(1)


def staged_scores(entrants: dict[str, Entrant]) -> np.ndarray:
    """Whether the target is kept, behind a wall or a twin."""
    staged = chain(map(occlusion_clip, range(50)), map(look_alike_clip, range(20)))
    return np.array([kept(clip, entrants) for clip in staged], float)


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
    entrants = {
        f"After {n:,} pairs": Entrant.of_method(weights=path)
        for n, path in zip(pairs, models, strict=True)
    }
    entrants |= {f"Without {part}": Entrant.of_method(settings=s) for part, s in WITHOUT.items()}
    sequences = find_sequences(options.dataset)
    if options.measure == "success":
        table = np.array(Parallel(-1)(delayed(successes)(each, entrants) for each in sequences))
    elif options.measure == "gaps":
        table = gap_scores(sequences, entrants)
    else:
        table = staged_scores(entrants)
    for name, column in zip(entrants, table.T, strict=True):
        change = column - table[:, len(options.earlier)]
        low, high = bootstrap_interval(change)
        print(f"{name:40} {column.mean():.3f}  {change.mean():+.3f} ({low:+.3f} to {high:+.3f})")
    if options.plot:
        draw(pairs, table[:, : len(models)], options.plot)


if __name__ == "__main__":
    main()
