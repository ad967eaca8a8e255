"""An update's time for every method and the peers, by frame size, box size and threads.

The frames are generated, and the trackers take turns. Run it on an idle machine.
"""

import argparse
import time
from collections import defaultdict
from functools import partial
from pathlib import Path
from statistics import median

import cv2
import numpy as np
from footage import SIZES
from peers import NEURAL, opencv_trackers, runtime_networks

import keepsight
from keepsight import Box
from keepsight.datasets.synthetic import drifting_fish
from keepsight.methods import METHODS

_FRAMES, _ROUNDS = 13, 3


def cases() -> dict[str, tuple[list[np.ndarray], Box, int]]:
    """Frames, the first box and the threads. The second case is the first within a 4K frame."""
    small, large = (list(drifting_fish(_FRAMES, SIZES[size])) for size in ("240p", "4K"))
    frames, box = [pixels for pixels, _ in small], small[0][1]
    wide, fish = [pixels for pixels, _ in large], large[0][1]
    inset = [pixels.copy() for pixels in wide]
    for outer, inner in zip(inset, frames, strict=True):
        outer[900 : 900 + inner.shape[0], 1800 : 1800 + inner.shape[1]] = inner
    return {
        "240p": (frames, box, 1),
        "same in 4K": (inset, box._replace(x=box.x + 1800, y=box.y + 900), 1),
        "8 px": (frames, Box.around(box.x + 0.85 * box.width, box.centre[1] - 2, 8, 8), 1),
        f"{fish.width} px in 4K": (wide, fish, 1),
        "all of 4K": (wide, Box(0, 0, *SIZES["4K"]), 1),
        "2 threads": (frames, box, 2),
    }


def trackers(models: Path, threads: int) -> dict:
    ours = {name: partial(keepsight.Tracker, method=name, threads=threads) for name in METHODS}
    every = ours | opencv_trackers(models, NEURAL) | runtime_networks(models, threads)
    cv2.setNumThreads(threads)
    return every


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, help="the folder with OpenCV's model files")
    options = parser.parse_args()
    seconds, every = defaultdict(lambda: defaultdict(list)), cases()
    for _ in range(_ROUNDS):
        for case, (frames, box, threads) in every.items():
            for name, create in trackers(options.models, threads).items():
                tracker = create(frames[0], box)
                for frame in frames[1:]:
                    began = time.perf_counter()
                    tracker.update(frame)
                    seconds[name][case].append(time.perf_counter() - began)
    print(f"{'Median ms':26}", *(f"{case:>12}" for case in every))
    for name, each in seconds.items():
        print(f"{name:26}", *(f"{median(times) * 1e3:12.2f}" for times in each.values()))


if __name__ == "__main__":
    main()
