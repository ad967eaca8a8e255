"""The got10k toolkit as the oracle for our metrics, and as the host of our adapter."""

import numpy as np
import pytest
from got10k.experiments import ExperimentGOT10k, ExperimentOTB
from got10k.utils.metrics import center_error, rect_iou
from helpers import write_boxes, write_pictures

import keepsight
from keepsight.adapters.got10k import Got10kTracker
from keepsight.evaluation.metrics import score_boxes


@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize("seed", range(10))
def test_curves(seed, whole):
    rng = np.random.default_rng(seed)
    truth = rng.uniform(8, 60, (400, 4))
    boxes = np.abs(truth + rng.normal(0, 1 + 2 * seed, truth.shape))
    if whole:  # then many frames fall exactly on a threshold
        truth, boxes = truth.round(), boxes.round()
    experiment = ExperimentOTB.__new__(ExperimentOTB)  # its constructor downloads
    experiment.nbins_iou, experiment.nbins_ce = 21, 51
    success, precision = experiment._calc_curves(rect_iou(boxes, truth), center_error(boxes, truth))
    ours = score_boxes(boxes, truth)
    assert ours.success_curve == pytest.approx(success, abs=1e-9)
    assert ours.precision_curve == pytest.approx(precision, abs=1e-9)


@pytest.fixture
def experiment(clip, tmp_path):
    names = ["GOT-10k_Val_000001", "GOT-10k_Val_000002"]
    for name, length in zip(names, (20, 9), strict=True):
        # The target starts partly outside these frames, so that clipping matters.
        left = clip[1][0].x + 6
        folder = write_pictures(
            tmp_path / "data/val" / name, [f[:, left:] for f in clip[0][:length]]
        )
        write_boxes(
            folder / "groundtruth.txt", [b._replace(x=b.x - left) for b in clip[1][:length]]
        )
        write_boxes(folder / "cover.label", [[0 if n == 3 else 8] for n in range(length)])
        write_boxes(folder / "absence.label", [[int(n == 3)] for n in range(length)])
        write_boxes(folder / "cut_by_image.label", [[0]] * length)
        (folder / "meta_info.ini").write_text(f"[METAINFO]\nresolution: ({320 - left}, 180)\n")
    (tmp_path / "data/val/list.txt").write_text("\n".join(names))
    experiment = ExperimentGOT10k(
        str(tmp_path / "data"), "val", str(tmp_path / "results"), str(tmp_path / "report")
    )
    experiment.plot_curves = lambda *_: None
    return experiment


def test_its_experiment_runs_our_adapter_and_we_score_alike(experiment, tmp_path):
    experiment.run(Got10kTracker("ours"))
    theirs = experiment.report(["ours"])["ours"]["overall"]
    scores = keepsight.evaluate(
        tmp_path / "data", results=[tmp_path / "results/GOT-10k/ours"], workers=1
    )
    ours = scores["trackers"]["ours"]
    assert ours["average_overlap"] == pytest.approx(theirs["ao"], abs=1e-9)
    assert ours["success_rate_50"] == pytest.approx(theirs["sr"], abs=1e-9)
    assert ours["success_rate_75"] == pytest.approx(theirs["succ_curve"][75], abs=1e-9)
    assert theirs["ao"] > 0.6


def test_it_reads_our_raw_boxes(experiment, tmp_path):
    ours = keepsight.evaluate(tmp_path / "data", output=tmp_path / "ours", workers=1)["trackers"][
        "default"
    ]
    experiment.result_dir = str(tmp_path / "ours/results")
    theirs = experiment.report(["default"])["default"]["overall"]
    assert theirs["ao"] == pytest.approx(ours["average_overlap"], abs=1e-4)
    assert theirs["speed_fps"] > 0
