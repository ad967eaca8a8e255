"""Training the two papers' networks."""

import json
import zipfile

import numpy as np
import pytest
import torch
from helpers import write_boxes, write_pictures
from PIL import Image, ImageFilter
from torchvision.models.detection._utils import BoxCoder
from torchvision.ops import box_convert, box_iou

import keepsight
from keepsight.core.box import Box, overlap
from keepsight.core.crop import Window, crop
from keepsight.core.frame import Frame
from keepsight.core.model import load_model
from keepsight.core.runtime import Runtime
from keepsight.methods import find_method
from keepsight.methods.siamrpn.anchors import anchors, decode, encode
from keepsight.training.checkpoint import load_checkpoint
from keepsight.training.data.pack import Pack, load_pack
from keepsight.training.data.patches import make_patches, sample_box
from keepsight.training.data.training_set import TrainingSet
from keepsight.training.networks import build_network
from keepsight.training.networks.siamrpn import assign_labels
from keepsight.training.optimiser import rate_share
from keepsight.training.recipe import Recipe, read_recipe


def corners(centred):
    return box_convert(torch.as_tensor(centred), "cxcywh", "xyxy")


def assert_model_matches(method, path, clip):
    """The tracker's own template and graphs give what the checkpoint does."""
    network = load_checkpoint(path.with_suffix(".safetensors")).network().eval()
    network.requires_grad_(False)
    sides, model = network.framings[0].crops, load_model(method, Runtime(path))
    with zipfile.ZipFile(path) as archive:
        assert network.description().items() <= json.loads(archive.read("model.json")).items()
    state = keepsight.Tracker(clip[0][0], clip[1][0], method=method, weights=path)._state

    def cropped(number, side):
        window = Window.around(clip[1][0], sides.target, side)
        return torch.tensor(crop(Frame(clip[0][number], (2, 1, 0)), window)[None])

    first = cropped(0, sides.template)
    if method == "siamrpn":
        logits, offsets = network.search(later := cropped(3, 255), *network.template(first))
        ours = model.graph("search")(later.numpy(), *state._proposer._kernels)
        expected = [logits.sigmoid(), offsets]
    else:
        later = cropped(3, sides.search)
        expected = [network.logits(network.embed(later), network.kernel(network.embed(first)))]
        ours = model.graph("score")(*model.graph("embed")(later.numpy()), state._kernel)
    torch.testing.assert_close(list(map(torch.tensor, ours)), expected, atol=5e-3, rtol=1e-3)


@pytest.mark.parametrize("method", ["siamrpn", "siamfc", "cfnet"])
def test_bundled_models_are_their_checkpoints_exported(method, clip):
    assert_model_matches(method, find_method(method).weights, clip)


def test_anchors_and_offsets_equal_torchvisions():
    origins = anchors(17, 255)
    assert origins.shape == (17 * 17 * 5, 4)
    np.testing.assert_allclose(origins[:, 2] * origins[:, 3], 64**2, rtol=1e-6)
    np.testing.assert_allclose(origins[:, :2].mean(0), 127.5)
    boxes = np.random.default_rng(0).uniform(20, 200, origins.shape).astype(np.float32)
    expected = BoxCoder((1, 1, 1, 1)).encode_single(corners(boxes), corners(origins))
    np.testing.assert_allclose(encode(boxes, origins), expected, atol=1e-4)
    np.testing.assert_allclose(decode(encode(boxes, origins), origins), boxes, atol=1e-3)


def test_labels_follow_the_papers_thresholds():
    origins = torch.tensor(anchors(17, 255))
    truth = torch.tensor([[120.0, 141, 50, 70], [120, 141, 21, 20], [120, 141, 50, 70]])
    present = torch.tensor([[True], [True], [False]])
    positive, negative = assign_labels(origins, truth[:, None], present)
    overlaps = box_iou(corners(truth), corners(origins))
    assert positive[0].equal(overlaps[0] > 0.6)
    assert negative[0].equal(overlaps[0] < 0.3)
    assert overlaps[1][positive[1]].min() > overlaps[1].max() - 1e-5
    assert (positive[2].any(), negative[2].all(), (positive & negative).any()) == (0, 1, 0)


def test_the_alexnet_preset_has_the_papers_shapes():
    with torch.device("meta"):
        network = build_network("siamrpn", "alexnet")
        first, later = torch.zeros(1, 3, 127, 127), torch.zeros(1, 3, 255, 255)
        kernels, search = network.template(first), network.embed(later)
        assert [network.embed(first).shape, search.shape] == [(1, 256, 6, 6), (1, 256, 22, 22)]
        assert [each.shape for each in kernels] == [(1, 10, 256, 4, 4), (1, 20, 256, 4, 4)]
        assert network.classes.to_maps(search).shape == (1, 256, 20, 20)
        assert network.offsets(search, kernels[1]).shape == (1, 17 * 17 * 5, 4)
    assert round(sum(weight.numel() for weight in network.parameters()) / 1e6, 1) == 22.6
    for pretrained, learning in ((False, [True] * 5), (True, [False] * 3 + [True] * 2)):
        network.backbone.freeze_early(pretrained=pretrained)
        assert [layer[0].weight.requires_grad for layer in network.backbone.layers] == learning


def test_the_papers_recipe_trains_and_exports(run, data, clip, tmp_path, pytestconfig):
    path = pytestconfig.rootpath / "recipes/siamrpn-paper.toml"
    recipe = Recipe(**read_recipe(path).settings)
    rates = [recipe.rate * rate_share(recipe, step) for step in (0, recipe.steps - 1)]
    assert rates == pytest.approx([1e-2, 1e-6])
    short = ["--pairs", "2", "--set", "batch=2"]
    assert run("train", data, "--recipe", path, *short, "-o", tmp_path / "run")[0] == 0
    assert_model_matches("siamrpn", tmp_path / "run/model.keepsight", clip)
    torch.manual_seed(0)
    before = build_network("siamrpn", "alexnet").state_dict()
    after = load_checkpoint(tmp_path / "run/model.safetensors").groups["network"]
    assert not any(after[name].equal(before[name]) for name in before if "weight" in name)


def test_the_vgg_m_preset_has_mdnets_shapes():
    with torch.device("meta"):
        network = build_network("cfnet", "vgg-m", "domains", videos=7)
        assert network.shared(torch.zeros(2, 3, 107, 107)).shape == (2, 512)
        assert network.embed(torch.zeros(1, 3, 255, 255)).shape == (1, 32, 29, 29)
    shared = [*network.backbone.parameters(), *network.dense.parameters(), network.branches]
    assert [weight.shape for weight in shared if weight.ndim > 1] == [
        *[(96, 3, 7, 7), (256, 96, 5, 5), (512, 256, 3, 3)],
        *[(512, 4608), (512, 512), (7, 2, 513)],
    ]


def test_only_a_videos_own_branch_learns_from_it(data, tmp_path):
    pack = load_pack(data, tmp_path / "packs")
    training_set = TrainingSet([pack, pack, pack], [1, 1, 1], validation=False)
    patches = make_patches(65, 45, training_set, 128, [0])
    assert patches.labels.bincount().tolist() == [96, 32]
    network = build_network("cfnet", "shallow", "domains", videos=3)
    network.loss_and_score(patches)[0].backward()
    assert network.branches.grad.flatten(1).any(1).nonzero().tolist() == [[patches.video]]
    rng, truth = np.random.default_rng(0), Box(5, 5, 20, 60)
    assert overlap([sample_box(rng, truth, positive=True) for _ in range(99)], truth).min() >= 0.7
    assert overlap([sample_box(rng, truth, positive=False) for _ in range(99)], truth).max() <= 0.5


def test_the_stages_lead_to_a_model_that_tracks(run, data, clip, tmp_path):
    short = ["--pairs", "16", "--set", "batch=8"]
    first = ["--from", "default", "--method", "cfnet", "--stage", "domains"]
    status, output, _ = run("train", data, *first, *short, "-o", tmp_path / "a")
    assert (status, "validation accuracy" in output) == (0, True)
    second = ["--from", tmp_path / "a/model.safetensors", "--stage", "references"]
    assert run("train", data, *second, *short, "-o", tmp_path / "b")[0] == 0
    assert_model_matches("cfnet", model := tmp_path / "b/model.keepsight", clip)
    before, after = (load_checkpoint(tmp_path / f"{n}/model.safetensors").groups for n in "ab")
    torch.testing.assert_close(
        *(g["network"]["neck.fine.0.weight"] for g in (before, after)), atol=0.005, rtol=0
    )
    tracker = keepsight.Tracker(clip[0][0], clip[1][0], method="cfnet", weights=model)
    assert overlap([tracker.update(frame).box for frame in clip[0][1:9]], clip[1][1:9]).min() > 0.3


def test_pre_training_needs_videos(fails, clip, tmp_path):
    write_pictures(tmp_path / "stills", clip[0][:1])
    write_boxes(tmp_path / "stills/0001.txt", [(0, 0.5, 0.5, 0.2, 0.2)], " ")
    stage = ["--from", "cfnet", "--stage", "domains"]
    fails("needs labelled videos", "train", tmp_path / "stills", *stage, "-o", tmp_path / "run")


def test_templates_are_the_clearest_views_and_searches_keep_the_gap(clip, tmp_path, monkeypatch):
    blur, sharp = ImageFilter.GaussianBlur(2), {4, 9, 15, 16, 20, 28}
    frames = [
        frame if number in sharp else np.array(Image.fromarray(frame).filter(blur))
        for number, frame in enumerate(clip[0])
    ]
    write_pictures(tmp_path / "data/fish/img", frames)
    write_boxes(tmp_path / "data/fish/groundtruth.txt", clip[1])
    rng, pack = np.random.default_rng(0), load_pack(tmp_path / "data", tmp_path / "packs")
    source = TrainingSet([pack], [1], validation=False).source(rng)
    assert set(source.references(0)) == sharp
    monkeypatch.setattr(Pack, "view", lambda _, index: index)
    scenes = np.array([source.scene_views(rng, 0, 3, reference=True) for _ in range(200)])
    assert (set(scenes[:, 0]), np.abs(scenes - scenes[:, :1]).max()) == (sharp, 3)
