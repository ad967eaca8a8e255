"""The real VOT toolkit as the host of our adapter, and as the oracle for the long-term scores.

`.ci/run` gives it an environment of its own.
"""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from helpers import write_boxes, write_pictures
from vot.analysis.longterm import PrecisionRecall
from vot.analysis.processor import AnalysisProcessor
from vot.dataset import load_sequence
from vot.experiment.multirun import UnsupervisedExperiment
from vot.region import Mask, Polygon, Rectangle
from vot.tracker import ObjectStatus, Registry
from vot.workspace.storage import LocalStorage

import keepsight
from keepsight.core.box import overlap
from keepsight.datasets.synthetic import drifting_fish

REGISTRY = """[keepsight]
protocol = python
command = keepsight.adapters.vot:VotTracker
convert = rectangle
"""


def write_sequence(folder, frames, boxes):
    write_pictures(folder / "color", frames, "{:08}.jpg")
    write_boxes(folder / "groundtruth.txt", boxes)
    (folder / "sequence").write_text("channels.color=color/%08d.jpg\nformat=default\nfps=30\n")
    return load_sequence(str(folder))


def register(folder):
    (folder / "trackers.ini").write_text(REGISTRY)
    return Registry([str(folder)])["keepsight"]


def check_adapter(folder):
    frames, boxes = zip(*drifting_fish(10, (320, 180)), strict=True)
    sequence, tracker = write_sequence(folder / "fish", frames, boxes), register(folder)
    x, y, width, height = boxes[0]
    rectangle = Rectangle(x, y, width, height)
    mask = Mask(np.ones((height, width), np.uint8), (x, y))
    with tracker.runtime() as runtime:
        for region in (rectangle, Polygon.convert(rectangle), mask):
            runtime.initialize(sequence.frame(0), ObjectStatus(region, {}))
            (status,), _ = [runtime.update(sequence.frame(n)) for n in range(1, 10)][-1]
            box = status.region.x, status.region.y, status.region.width, status.region.height
            assert overlap(box, boxes[-1]) > 0.6, (region, box)
            assert status.properties["confidence"] > 0.5
    print("The VOT toolkit ran the adapter from a rectangle, a polygon and a mask.")


def check_long_term_scores(folder, seed):
    """Made-up results, with absences, boxes past the frame's edge, and tied or no confidences."""
    rng, sequences, results = np.random.default_rng(seed), [], folder / "results/keepsight/longterm"
    for name, length in zip("abc", rng.integers(10, 30 + 40 * seed, 3), strict=True):
        truth = rng.uniform((-5, -5, 20, 20), (70, 50, 40, 40), (length, 4))
        noise = rng.uniform(0, 1, length)
        boxes = truth + rng.uniform(-18, 18, truth.shape) * noise[:, None]
        absent = (rng.random(length) < 0.2) & (np.arange(length) > 0)
        truth[absent] = np.nan
        confidence = (1 - noise - 0.3 * absent + rng.normal(0, 0.2, length)).round(1 + seed % 3)
        frames = np.zeros((length, 72, 96, 3), np.uint8)
        sequences.append(write_sequence(folder / "set" / name, frames, truth))
        write_boxes(results / name / f"{name}_001.txt", [[1], *boxes[1:]])
        if seed:
            values = [[1 if seed % 2 else ""], *confidence[1:, None]]
            write_boxes(results / name / f"{name}_001_confidence.value", values)
    experiment = UnsupervisedExperiment(
        _identifier="longterm", _storage=LocalStorage(str(folder)), repetitions=1
    )
    with ThreadPoolExecutor(1) as executor, AnalysisProcessor(executor, {}) as processor:
        analysis = processor.commit(PrecisionRecall(), experiment, [register(folder)], sequences)
        theirs = analysis.result()[0, 0]
    figures = keepsight.evaluate(folder / "set", results=[results], workers=1)["trackers"]
    ours = [figures["longterm"][k] for k in ("long_term_precision", "long_term_recall", "f_score")]
    assert np.allclose(ours, theirs, rtol=0, atol=1e-9), (seed, ours, theirs)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        check_adapter(Path(name))
        for seed in range(7):
            check_long_term_scores(Path(name, str(seed)), seed)
        print("The VOT toolkit gives the same long-term precision, recall and F-score.")
