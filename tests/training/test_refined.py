"""`default`'s refined preset, its rare cases, and gaps that count a video's frames."""

import numpy as np
import pytest
import torch
from helpers import write_boxes, write_video
from PIL import Image

import keepsight
from keepsight.core.model import load_model
from keepsight.core.runtime import Runtime
from keepsight.methods.default.method import WEIGHTS
from keepsight.training.checkpoint import load_checkpoint
from keepsight.training.data.batches import make_batch
from keepsight.training.data.pack import load_pack
from keepsight.training.data.training_set import Source, TrainingSet
from keepsight.training.networks import build_network


def test_it_grows_from_the_bundled_model_and_tracks(run, data, clip, tmp_path):
    brief = ["--set", "batch=4", "--pairs", "4", "--set", "preset=refined"]
    status, _, errors = run("train", data, "-o", tmp_path / "run", "--from", "default", *brief)
    assert status == 0, errors
    path, first = (
        tmp_path / "run/model.keepsight",
        load_checkpoint(WEIGHTS.with_suffix(".safetensors")),
    )
    trained = load_checkpoint(path.with_suffix(".safetensors"))
    assert (trained.preset, trained.pairs_seen) == ("refined", first.pairs_seen + 4)

    torch.manual_seed(0)
    detail, box = torch.rand(1, 16, 12, 12), torch.tensor([[[50.0, 44, 30, 52]]])
    with torch.no_grad():
        expected, _, quality = trained.network().eval().refine(detail, box)
    graph = load_model("default", Runtime(path)).graph("refine", 12)
    refined, overlap = graph(detail.numpy(), box.numpy())
    np.testing.assert_allclose(refined, expected, atol=1e-3)
    np.testing.assert_allclose(overlap, quality.sigmoid(), atol=1e-4)

    frames, boxes = clip
    tracker = keepsight.Tracker(frames[0], boxes[0], weights=path)
    *_, last = (tracker.update(frame) for frame in frames[1:10])
    assert last.box.overlap(keepsight.Box(*boxes[9])) > 0.6


def test_an_edge_moves_by_its_distribution():
    network = build_network("default", "refined")
    last = network.edges[-1]
    with torch.no_grad():
        last.weight.zero_()
        # After the overlap come 13 bins each for the left, top, right and bottom, 0.06 apart.
        last.bias.zero_()[[1 + 6, 14 + 4, 27 + 9, 40 + 6]] = 50
        refined, *_ = network.refine(
            torch.zeros(1, 16, 12, 12), torch.tensor([[[50.0, 40, 100, 50]]])
        )
    assert refined[0, 0].tolist() == pytest.approx([59, 37, 118, 56], abs=1e-3)


def test_rare_cases_put_targets_at_the_rim(data, tmp_path):
    training_set = TrainingSet([load_pack(data, tmp_path / "packs")], [1], validation=False)
    framing = build_network("default", "mobile").framings[0]
    usual, rare = (
        (make_batch(each, 60, training_set, 16, [0]).boxes[:, :2] - 80).abs().amax(1)
        for each in (framing, framing._replace(rare=1.0))
    )
    assert rare.min() >= 60
    assert usual.median() < 50


@pytest.mark.parametrize(
    ("layout", "reach"), [(2, 1), (1, 5)], ids=["frames", "a stored run's views"]
)
def test_a_gap_counts(clip, tmp_path, layout, reach):
    frames, boxes = clip
    write_video(tmp_path / "data/fish.mp4", frames)
    sparse = [box if number % 5 == 0 else [np.nan] * 4 for number, box in enumerate(boxes)]
    write_boxes(tmp_path / "data/fish.txt", sparse)
    pack = load_pack(tmp_path / "data", tmp_path / "packs", layout)
    pack.view = lambda index: index
    source, rng = Source(pack, validation=False), np.random.default_rng(0)
    scenes = np.array([source.scene_views(rng, 0, 7, reference=False) for _ in range(200)])
    assert np.abs(scenes[:, 1:] - scenes[:, :1]).max() == reach


@pytest.mark.parametrize("name", ["pairs.png", "pairs.jpg"])
def test_a_sheet_replaces_only_a_sheet(run, fails, data, tmp_path, name):
    command = ["train", data, "-o", tmp_path / "run", "--sheet", tmp_path / name]
    assert [run(*command)[0] for _ in range(2)] == [0, 0]
    Image.new("RGB", (4, 4)).save(tmp_path / name)
    fails("is not a sheet", *command)
    assert Image.open(tmp_path / name).size == (4, 4)
