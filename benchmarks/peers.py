"""Accuracy and speed of `default` beside OpenCV's trackers, on the same decoded frames.

Everything runs on one thread, in one process. Run it on an idle machine.
"""

import argparse
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import cv2

import keepsight
from keepsight.adapters.opencv import FromOpenCV
from keepsight.evaluation.report.style import difference_text, fault_text

NEURAL = ("TrackerNano", "TrackerVit")
PEERS = (*NEURAL, "CSRT", "KCF")


def opencv_trackers(models: Path, names: Iterable[str]) -> dict[str, Callable]:
    """OpenCV's trackers on one thread, with our interface."""
    cv2.setNumThreads(1)
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)
    nano, vit = cv2.TrackerNano_Params(), cv2.TrackerVit_Params()
    nano.backbone = str(models / "nanotrack-v2" / "nanotrack_backbone_sim.onnx")
    nano.neckhead = str(models / "nanotrack-v2" / "nanotrack_head_sim.onnx")
    vit.net = str(models / "vittrack.onnx")
    every = {
        "TrackerNano": partial(cv2.TrackerNano.create, nano),
        "TrackerVit": partial(cv2.TrackerVit.create, vit),
        "CSRT": cv2.TrackerCSRT.create,
        "KCF": cv2.TrackerKCF.create,
    }
    return {name: partial(FromOpenCV, every[name]) for name in names}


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

    trackers = {"Keepsight": partial(keepsight.Tracker, weights=options.weights, threads=1)}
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
    for pair in scores["differences"]:
        if "Keepsight" in (pair["first"], pair["second"]):
            gap = difference_text(pair["success"])
            print(f"Success, {pair['first']} less {pair['second']}: {gap}")
    for fault in scores["left_out"]:
        print("Left out", fault_text(fault))


if __name__ == "__main__":
    main()
