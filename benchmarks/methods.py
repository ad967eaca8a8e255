"""The time of an update for every method and OpenCV's peers, on the start of each sequence.

Everything runs on one thread, in one process. Run it on an idle machine.
"""

import argparse
import time
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
from gap_clips import load
from peers import NEURAL, opencv_trackers, runtime_networks

import keepsight
from keepsight.datasets.finding import find_sequences
from keepsight.methods import METHODS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("models", type=Path, help="the folder with OpenCV's model files")
    parser.add_argument("--frames", type=int, default=40, help="of each sequence")
    options = parser.parse_args()

    trackers = {name: partial(keepsight.Tracker, method=name) for name in METHODS}
    trackers |= opencv_trackers(options.models, [*NEURAL, "KCF"]) | runtime_networks(options.models)
    seconds, going = defaultdict(list), []
    for sequence in find_sequences(options.dataset):
        frames, truth = load(sequence, options.frames + 1)
        for name, create in trackers.items():
            tracker = create(frames[0], keepsight.Box(*truth[0]))
            for frame in frames[1:]:
                began = time.perf_counter()
                estimate = tracker.update(frame)
                seconds[name].append(time.perf_counter() - began)
                if name == "KCF":
                    going.append(estimate.status == "tracking")

    # OpenCV's KCF skips half its work on a frame where it gives up.
    print(f"{'Tracker':21} ms an update   on the {sum(going)} frames where KCF had not given up")
    for name, each in seconds.items():
        print(f"{name:21} {np.mean(each) * 1e3:12.2f} {np.mean(each, where=going) * 1e3:9.2f}")


if __name__ == "__main__":
    main()
