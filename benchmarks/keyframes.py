"""Mean overlap between true keyframes, of tracking and of the straight lines that tools draw.

Every 30th frame that has a true box is given. The frames scored are those between the first and
the last keyframe that have a true box and are not given. Each sequence counts the same.
"""

import argparse
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

import keepsight
from keepsight.cli.options import add_method, method_options
from keepsight.core.box import overlap
from keepsight.datasets.finding import find_sequences
from keepsight.datasets.sequence import Sequence


def mean_overlaps(sequence: Sequence, every: int, method: dict) -> tuple[float, float]:
    """Of tracking, and of linear interpolation. NaN if there are not two keyframes."""
    video, truth, skipped, *_ = sequence.load()
    known = np.flatnonzero(~np.isnan(truth[:, 0]))
    keys = known[(known - known[0]) % every == 0]
    if not len(scored := np.setdiff1d(known[known < keys[-1]], keys)):
        return np.nan, np.nan
    target = keepsight.Target("target", {key + skipped: truth[key] for key in keys})
    frames = range(keys[0] + skipped, keys[-1] + skipped + 1)
    tracked = np.full_like(truth, np.nan)
    for row in keepsight.track(video, [target], frames=frames, **method):
        tracked[row.frame - skipped] = row.estimate.box
    lines = np.transpose([np.interp(scored, keys, side) for side in truth[keys].T])
    return overlap(tracked[scored], truth[scored]).mean(), overlap(lines, truth[scored]).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a data set, or one sequence's folder")
    parser.add_argument("--every", type=int, default=30, help="frames from a keyframe to the next")
    parser.add_argument("--workers", type=int, default=1)
    add_method(parser)
    options = parser.parse_args()
    sequences, method = find_sequences(options.data), method_options(options)
    jobs = (delayed(mean_overlaps)(each, options.every, method) for each in sequences)
    results = []
    print(f"{'':16}{'tracked':>8}{'linear':>8}")
    finished = Parallel(options.workers, return_as="generator")(jobs)
    for sequence, result in zip(sequences, finished, strict=True):
        results.append(result)
        print("{:16}{:8.3f}{:8.3f}".format(sequence.name, *result), flush=True)
    print("{:16}{:8.3f}{:8.3f}".format("Mean", *np.nanmean(results, 0)))


if __name__ == "__main__":
    main()
