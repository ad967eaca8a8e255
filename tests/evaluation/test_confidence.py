"""The scores of confidence and status. vot_toolkit_check.py compares them with the VOT toolkit."""

from types import SimpleNamespace

import numpy as np
import pytest
from absence import area_under_roc
from helpers import write_boxes, write_pictures
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import mannwhitneyu
from stand_ins import Still, write_track

import keepsight
from keepsight.evaluation.confidence import (
    Predictions,
    calibration_bins,
    calibration_error,
    long_term_scores,
    pixel_overlap,
)

HERE, AWAY, NOWHERE = (0, 0, 10, 10), (30, 30, 10, 10), ["nan"] * 4
TRUTH = [HERE] * 6 + [NOWHERE] * 3
ANSWERS = [
    (HERE, 1, "tracking"),
    (HERE, 0.95, "tracking"),
    (HERE, 0.95, "tracking"),
    ((0, 0, 10, 5), 0.75, "tracking"),
    (AWAY, 0.5, "tracking"),  # wrong but trusted
    (AWAY, 0.45, "tracking"),
    (HERE, 0.55, "tracking"),  # wrong but trusted, as there is no target
    (HERE, 0.55, "occluded"),
    (HERE, 0.05, "lost"),
]
# The best threshold is 0.75. It takes the first four frames, whose overlaps count as 0, 1, 1, 0.5.
EXPECTED = {
    "long_term_precision": 2.5 / 4,
    "long_term_recall": 2.5 / 6,
    "f_score": 0.5,
    "wrong_but_trusted": 2 / 8,
    "calibration_error": (0.1 + 0.25 + 1.6 + 0.45 + 0.05) / 8,
}


class Scripted:
    def __init__(self, frame, box):
        self.answers = iter(ANSWERS[1:])

    def update(self, frame):
        box, confidence, status = next(self.answers)
        return SimpleNamespace(box=box, confidence=confidence, status=status)


@pytest.fixture
def dataset(tmp_path):
    write_pictures(tmp_path / "set/clip", np.zeros((len(TRUTH), 48, 48, 3), np.uint8))
    write_boxes(tmp_path / "set/clip/groundtruth.txt", TRUTH)
    return tmp_path / "set"


def figures(dataset, tracker=None, **options):
    scores = keepsight.evaluate(dataset, tracker and {"it": tracker}, workers=1, **options)
    assert scores["left_out"] == []
    (own,) = scores["trackers"].values()
    return {key: own[key] for key in EXPECTED}


def test_a_run_keeps_its_confidence_in_the_cache_and_the_results(dataset, tmp_path):
    report, expected = tmp_path / "report", pytest.approx(EXPECTED)
    assert figures(dataset, keepsight.Entrant(Scripted, "1"), output=report) == expected
    assert figures(dataset, keepsight.Entrant(None, "1"), output=report) == expected
    assert figures(dataset, results=[report / "results/it"]) == expected
    assert (report / "plots/calibration.pdf").read_bytes().startswith(b"%PDF")
    assert 'alt="calibration.svg"' in (report / "index.html").read_text(encoding="utf-8")

    figures(dataset, Still, output=report)
    assert [*report.rglob("*.value"), *report.rglob("calibration*")] == []


def test_a_track_csv_brings_both(dataset, tmp_path):
    write_track(tmp_path / "it/clip.csv", {"a": [(*box, *rest) for box, *rest in ANSWERS]})
    assert figures(dataset, results=[tmp_path / "it"]) == pytest.approx(EXPECTED)


def vot_results(folder, confidences):
    write_boxes(folder / "clip/clip_001.txt", [[1]] + [box for box, *_ in ANSWERS[1:]])
    (folder / "clip/clip_001_confidence.value").write_text("\n".join(map(str, confidences)) + "\n")
    return [folder]


def test_vots_files_bring_a_confidence_of_any_scale(dataset, tmp_path):
    results = vot_results(tmp_path / "it", ["", *(10 * each for _, each, _ in ANSWERS[1:])])
    assert figures(dataset, results=results) == pytest.approx(
        {
            "long_term_precision": 2.5 / 3,  # the first frame has no confidence, so 0
            "long_term_recall": 2.5 / 6,
            "f_score": 5 / 9,
            "wrong_but_trusted": 5 / 8,
            "calibration_error": None,
        }
    )


@pytest.mark.parametrize(
    ("confidences", "cause"),
    [([1] * 8, "8 lines"), ([1] * 10, "10 lines"), ([1, "high"] + [1] * 7, "line 2")],
)
def test_a_faulty_value_file_is_named(fails, dataset, tmp_path, confidences, cause):
    (results,) = vot_results(tmp_path / "it", confidences)
    fails(cause, "evaluate", dataset, "--results", results, "-o", tmp_path / "report")


def test_a_plain_box_is_trusted_and_no_box_is_no_prediction(dataset, tmp_path):
    still = figures(dataset, Still)
    assert (still["long_term_precision"], still["wrong_but_trusted"]) == (5 / 9, 3 / 8)
    perfect = figures(dataset, results=[write_boxes(tmp_path / "it/clip.txt", TRUTH).parent])
    assert list(perfect.values()) == pytest.approx([5 / 6, 5 / 6, 5 / 6, 0, None])


def test_attributes_of_another_kind_are_ignored(dataset):
    class Odd(Still):
        def update(self, frame):
            return SimpleNamespace(box=self.box, confidence="high", status=np.ones(2))

    assert figures(dataset, Odd) == figures(dataset, Still)


@given(st.integers(0, 999))
def test_long_term_scores_follow_their_definition(seed):
    rng = np.random.default_rng(seed)
    sequences = [(rng.random(n).round(1), rng.random(n), n + 2) for n in rng.integers(1, 30, 3)]

    def at(threshold):
        taken = [(overlaps[each >= threshold], visible) for each, overlaps, visible in sequences]
        precision = np.mean([each.mean() if len(each) else 1 for each, _ in taken])
        recall = np.mean([each.sum() / visible for each, visible in taken])
        return precision, recall, 2 * precision * recall / (precision + recall)

    best = max((at(step / 10) for step in range(11)), key=lambda scores: scores[2])
    assert long_term_scores([Predictions.of(*each) for each in sequences]) == pytest.approx(best)


@given(st.integers(0, 999))
def test_pixel_overlap_counts_pixels(seed):
    boxes = np.random.default_rng(seed).uniform((-6, -6, 8, 8), (15, 10, 20, 20), (2, 4))
    ys, xs = np.mgrid[:16, :24]
    a, b = ((x <= xs) & (xs < x + w) & (y <= ys) & (ys < y + h) for x, y, w, h in boxes.round())
    expected = (a & b).sum() / (a | b).sum()
    assert pixel_overlap(boxes[:1], boxes[1:], (24, 16)) == pytest.approx([expected])


def test_calibration_error():
    confidences, right = np.array([0.25] * 4 + [1.0] * 4), np.array([1, 0, 0, 0, 1, 1, 0, 0], bool)
    assert calibration_error(calibration_bins(confidences, right)) == 0.25


@given(st.integers(0, 99))
def test_roc_area_equals_scipys_statistic(seed):
    rng = np.random.default_rng(seed)
    right = np.arange(50) < 20
    confidences = (rng.random(50) + 0.3 * right).round(1)
    expected = mannwhitneyu(confidences[right], confidences[~right]).statistic / (20 * 30)
    assert area_under_roc(confidences, right) == pytest.approx(expected)
