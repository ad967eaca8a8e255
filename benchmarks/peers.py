"""Accuracy and speed of `default` beside OpenCV's trackers, on the same decoded frames.

Everything runs on one thread, in one process. Run it on an idle machine.
"""

import argparse
import time
from collections.abc import Callable, Iterable
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np

import keepsight
from keepsight.adapters.opencv import FromOpenCV
from keepsight.core.runtime import Graph, Runtime
from keepsight.evaluation.report.style import difference_text, fault_text

NEURAL = ("TrackerNano", "TrackerVit")
PEERS = (*NEURAL, "CSRT", "KCF")
_VIT = "vittrack.onnx"
_NANO_BACKBONE, _NANO_HEAD = (f"nanotrack-v2/nanotrack_{n}_sim.onnx" for n in ("backbone", "head"))


def opencv_trackers(models: Path, names: Iterable[str]) -> dict[str, Callable]:
    """OpenCV's trackers on one thread, with our interface."""
    cv2.setNumThreads(1)
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)
    nano, vit = cv2.TrackerNano_Params(), cv2.TrackerVit_Params()
    nano.backbone, nano.neckhead = str(models / _NANO_BACKBONE), str(models / _NANO_HEAD)
    vit.net = str(models / _VIT)
    every = {
        "TrackerNano": partial(cv2.TrackerNano.create, nano),
        "TrackerVit": partial(cv2.TrackerVit.create, vit),
        "CSRT": cv2.TrackerCSRT.create,
        "KCF": cv2.TrackerKCF.create,
    }
    return {name: partial(FromOpenCV, every[name]) for name in names}


class Timed:
    """A peer's crop and network in ONNX Runtime, for timing only: its box stays where it was.

    The crop is OpenCV's, and choosing a peak is left out, so this flatters the peer.
    """

    def __init__(self, search: Callable, side: int, frame: np.ndarray, box: keepsight.Box) -> None:
        self._search, self._side = search, side
        scale, (x, y) = side / (4 * (box.width * box.height) ** 0.5), box.centre
        self._warp = np.array([[scale, 0, side / 2 - x * scale], [0, scale, side / 2 - y * scale]])

    def update(self, frame: np.ndarray) -> None:
        pixels = cv2.warpAffine(frame, self._warp, (self._side, self._side))
        self._search(cv2.dnn.blobFromImage(pixels, 1 / 58, mean=(104, 116, 124)))


class Clocked:
    """A tracker that adds each update's time to `seconds`, since `evaluate` keeps only the mean."""

    def __init__(self, create: Callable, seconds: list[float], *first: object) -> None:
        self._tracker, self._seconds = create(*first), seconds

    def update(self, frame: np.ndarray) -> keepsight.Estimate:
        began = time.perf_counter()
        estimate = self._tracker.update(frame)
        self._seconds.append(time.perf_counter() - began)
        return estimate


@cache
def runtime_networks(models: Path, threads: int = 1) -> dict[str, Callable]:
    vit, backbone, head = (
        Graph((models / name).read_bytes(), Runtime(threads=threads))
        for name in (_VIT, _NANO_BACKBONE, _NANO_HEAD)
    )
    picture, kernel = (
        np.random.default_rng(0).random(shape, np.float32)
        for shape in ((1, 3, 128, 128), (1, 48, 8, 8))
    )
    return {
        "TrackerNano's in ORT": partial(Timed, lambda crop: head(kernel, *backbone(crop)), 255),
        "TrackerVit's in ORT": partial(Timed, partial(vit, picture), 256),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("models", type=Path, help="the folder with OpenCV's model files")
    parser.add_argument(
        "--only", nargs="+", choices=PEERS, help="the peers to run (default: all four)"
    )
    parser.add_argument("--weights", type=Path, help="a model in place of the bundled one")
    parser.add_argument("-o", "--output", type=Path, help="also write a report in this folder")
    options = parser.parse_args()

    ours, seconds = partial(keepsight.Tracker, weights=options.weights, threads=1), []
    trackers = {"Keepsight": partial(Clocked, ours, seconds)}
    trackers |= opencv_trackers(options.models, options.only or PEERS)
    scores = keepsight.evaluate(options.dataset, trackers, output=options.output, workers=1)

    rates = {name: each["updates_per_second"] for name, each in scores["trackers"].items()}
    print(f"{len(scores['sequences'])} sequences, OpenCV {cv2.__version__}")
    print(f"{'Tracker':12} Success  Precision  ms an update")
    for name, each in scores["trackers"].items():
        print(
            f"{name:12} {each['success']:7.3f} {each['precision']:10.3f} {1e3 / rates[name]:13.2f}"
        )
    if fastest := max(rates.keys() & NEURAL, key=rates.get, default=None):
        print(f"Speed over {fastest}: {rates['Keepsight'] / rates[fastest]:.2f}x")
        slow = np.percentile(seconds, 99) * rates[fastest]
        print(f"The 99th percentile of our update: {slow:.2f} mean updates of {fastest}")
    for pair in scores["differences"]:
        if "Keepsight" in (pair["first"], pair["second"]):
            gap = difference_text(pair["success"])
            print(f"Success, {pair['first']} less {pair['second']}: {gap}")
    for fault in scores["left_out"]:
        print("Left out", fault_text(fault))


if __name__ == "__main__":
    main()
