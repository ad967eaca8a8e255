"""Checks on real data, in the folder that KEEPSIGHT_TEST_DATA names. See docs/development.md."""

import numpy as np
import pytest

import keepsight


def test_accuracy_on_real_sequences(real_data):
    names = ["otb/Biker", "otb/Couple", "otb/David", "otb/Deer", "otb/Jumping", "other/bag"]
    scores = [keepsight.evaluate(real_data / "sequences" / name) for name in names]
    assert np.mean([each["trackers"]["default"]["success"] for each in scores]) > 0.65


def test_published_results_score_as_published(real_data):
    expected = {
        "SiamBAN": (0.696, 0.910),
        "SiamRPN": (0.632, 0.850),
        "SRDCF": (0.598, 0.789),
        "SiamFC-3s": (0.582, 0.770),
        "CFNet-conv2": (0.568, 0.748),
        "DSST": (0.513, 0.679),
        "KCF": (0.477, 0.695),
    }
    results = [real_data / "otb100/results" / name for name in expected]
    scores = keepsight.evaluate(real_data / "otb100/groundtruth", results=results)
    assert (len(scores["sequences"]), len(scores["attributes"])) == (100, 11)
    for name, figures in scores["trackers"].items():
        assert (figures["success"], figures["precision"]) == pytest.approx(
            expected[name], abs=0.001
        )
