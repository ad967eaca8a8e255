import json
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from safetensors import safe_open
from safetensors.torch import load, save
from torchvision.ops import box_convert, generalized_box_iou

import keepsight
from keepsight.core.box import overlap
from keepsight.core.model import load_model
from keepsight.core.runtime import Runtime
from keepsight.methods import METHODS, find_method
from keepsight.methods.default.method import WEIGHTS
from keepsight.methods.siamfc.method import OFFERED
from keepsight.training import loop
from keepsight.training.checkpoint import Checkpoint, load_checkpoint
from keepsight.training.networks import backbone, build_network
from keepsight.training.networks.boxes import generalised_overlap
from keepsight.training.optimiser import orthogonalise
from keepsight.training.run import load_training_sets

SHORT = ["--set", "batch=8", "--pairs", "48"]
ONE_STEP = ["--set", "batch=2", "--pairs", "2"]


def assert_model_matches(checkpoint, model_path):
    network, model = (
        load_checkpoint(checkpoint).network().eval(),
        load_model("default", Runtime(model_path)),
    )
    torch.manual_seed(0)
    first, size, weights = (
        torch.randn(1, 3, 80, 80) * 40,
        torch.tensor([[30.0, 55]]),
        torch.randn(64, 2) / 4,
    )
    template = model.graph("template")(first.numpy(), size.numpy())
    for side in (128, 160):
        later = torch.randn(1, 3, side, side) * 40
        with torch.no_grad():
            trunk, boxes, features, *_ = network.search(later, network.template(first, size))
            logits = network.logits(trunk, features, weights)
        odds, *rest = model.graph("search", side)(later.numpy(), weights.numpy(), *template)
        for ours, expected in zip((np.log(odds), *rest), (logits, boxes, features), strict=True):
            np.testing.assert_allclose(ours, expected, atol=5e-3)


def test_bundled_model_is_its_checkpoint_exported():
    assert_model_matches(WEIGHTS.with_suffix(".safetensors"), WEIGHTS)


def test_fine_tuning_gives_a_model_that_tracks(run, data, clip, tmp_path):
    status, output, _ = run("train", data, "--from", "default", "-o", tmp_path / "run", *SHORT)
    assert (status, "validation overlap" in output) == (0, True)
    model = tmp_path / "run/model.keepsight"
    assert_model_matches(model.with_suffix(".safetensors"), model)
    assert b"site-packages" not in model.read_bytes()
    before, after = (load_checkpoint(path.with_suffix(".safetensors")) for path in (WEIGHTS, model))
    assert after.pairs_seen == before.pairs_seen + 48
    assert not after.groups["network"]["box.weight"].equal(before.groups["network"]["box.weight"])
    tracker = keepsight.Tracker(clip[0][0], clip[1][0], weights=model)
    assert overlap([tracker.update(frame).box for frame in clip[0][1:]], clip[1][1:]).min() > 0.5


def test_two_processes_train_one_network(data, tmp_path):
    """Each process saves its own weights, which are equal only if they shared every gradient."""
    (script := tmp_path / "train.py").write_text(
        "import os, sys\n"
        "from keepsight.cli import main\n"
        "from keepsight.training import loop, run\n"
        "train = loop.Run.train\n"
        "def keeping(self, training_set, held_out, path):\n"
        "    train(self, training_set, held_out, path)\n"
        "    self._checkpoint().save(path.with_name(os.environ['RANK']))\n"
        "loop.Run.train, run.export = keeping, lambda *_: None\n"
        "sys.exit(main())\n"
    )
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    torchrun += ["--standalone", "--local-addr", "127.0.0.1"]
    command = [
        *torchrun,
        script,
        "train",
        data,
        "--from",
        "default",
        *SHORT,
        "-o",
        tmp_path / "run",
    ]
    loopback = {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""} | loopback
    assert subprocess.check_output(command, env=environment, text=True).count("Wrote") == 1
    start = load_checkpoint(WEIGHTS.with_suffix(".safetensors"))
    first, second, result = (
        load_checkpoint(tmp_path / "run" / name) for name in ("0", "1", "model.safetensors")
    )
    weights = [each.groups["network"]["box.weight"] for each in (first, second, result, start)]
    assert [weights[0].equal(other) for other in weights[1:]] == [True, True, False]
    # Batch norm's statistics are each process's own, and show that they saw different pairs.
    means = [each.groups["network"]["mix.1.running_mean"] for each in (first, second)]
    assert not means[0].equal(means[1])
    assert result.pairs_seen == start.pairs_seen + 48


@pytest.mark.usefixtures("no_export")
@pytest.mark.parametrize("echo", ["false", "true"])
def test_a_resumed_run_ends_where_an_unbroken_one_does(
    run, fails, data, tmp_path, monkeypatch, echo
):
    monkeypatch.setattr(loop, "_ECHO_STEPS", 2)
    command = ["train", data, "--from", "default", *SHORT, "--set", f"echo={echo}", "-o"]
    run(*command, tmp_path / "whole")
    learn = loop.Run._train_step

    def learn_until_killed(self, batch):
        if self.step == 3:
            raise KeyboardInterrupt
        return learn(self, batch)

    with monkeypatch.context() as patch:
        patch.setattr(loop, "_SAVE_SECONDS", 0)
        patch.setattr(loop.Run, "_train_step", learn_until_killed)
        fails("interrupted", *command, tmp_path / "broken")
    fails("holds a run with seed = 0, not 1", *command, tmp_path / "broken", "--set", "seed=1")
    assert load_checkpoint(tmp_path / "broken/run.safetensors").run["step"] == 3
    run(*command, tmp_path / "broken")
    whole, resumed = (
        load_checkpoint(tmp_path / name / "model.safetensors") for name in ("whole", "broken")
    )
    torch.testing.assert_close(resumed.groups, whole.groups, atol=1e-5, rtol=1e-4)


@pytest.mark.usefixtures("no_export")
def test_training_from_scratch_lowers_the_loss(run, data, tmp_path, monkeypatch):
    create = timm.create_model
    monkeypatch.setattr(timm, "create_model", lambda name, pretrained: create(name))  # no download
    (recipe := tmp_path / "recipe.toml").write_text("pairs = 320\nbatch = 8\n[sources]\ndata = 1\n")
    assert run("train", tmp_path, "--recipe", recipe, "-o", tmp_path / "run")[0] == 0
    first, last = load_checkpoint(tmp_path / "run/run.safetensors").run["history"]
    assert last["loss"] < 0.95 * first["loss"]


@pytest.mark.usefixtures("no_export")
def test_a_run_in_format_1_resumes(run, data, tmp_path):
    command = ["train", data, "--from", "default", "--set", "batch=8", "-o", tmp_path / "run"]
    run(*command, "--pairs", "8")
    with safe_open(path := tmp_path / "run/run.safetensors", "pt") as file:
        facts = json.loads(file.metadata()["keepsight"])
    del facts["preset"]
    for key in ("method", "preset", "stage", "frame_gap", "optimiser"):
        del facts["run"]["plan"][key]
    facts |= {"format_version": 1, "grid": {"template": 80, "search": 160, "target": 45.0}}
    path.write_bytes(save(load(path.read_bytes()), {"keepsight": json.dumps(facts)}))
    status, output, _ = run(*command, "--pairs", "16")
    assert (status, "Resuming after 8 pairs" in output) == (0, True)


def released_run(run, data, folder, name):
    """One step of a run as an earlier release stored it, from bundled weights that are now gone."""
    method = name.removesuffix("-kalman")
    origin = folder.with_name("keepsight") / f"methods/weights/{method}.safetensors"
    origin.parent.mkdir(parents=True)
    weights = build_network(method, "mobile").state_dict()
    Checkpoint(method, "mobile", 1000, {"network": weights}).save(origin)
    assert run("train", data, "--from", origin, *ONE_STEP, "-o", folder)[0] == 0
    origin.unlink()
    plan = {
        **{"method": method, "preset": "mobile", "stage": "track", "pairs": 2, "batch": 2},
        **{"frame_gap": 60, "optimiser": "muon", "rate": 4e-4, "backbone_rate": 1e-4},
        **{"cool_down": 0.6, "freeze_early": True, "echo": False, "bfloat16": False, "seed": 0},
        **{"sources": {str(data.resolve()): None}, "from": str(origin)},
    }
    stored = load_checkpoint(folder / "run.safetensors")
    replace(stored, run=stored.run | {"plan": plan}).save(folder / "run.safetensors")


@pytest.mark.usefixtures("no_export")
@pytest.mark.parametrize("name", [name for name in METHODS if find_method(name).weights])
def test_a_run_from_an_older_releases_bundled_weights_resumes(run, data, tmp_path, name):
    released_run(run, data, tmp_path / "run", name)
    command = ["train", data, "--from", name, *ONE_STEP, "--pairs", "4", "-o", tmp_path / "run"]
    status, output, _ = run(*command)
    assert (status, "Resuming after 2 pairs" in output) == (0, True)
    assert load_checkpoint(tmp_path / "run/model.safetensors").pairs_seen == 1004


@pytest.mark.usefixtures("no_export")
def test_a_run_keeps_its_preset_when_the_bundled_one_changes(
    run, fails, data, tmp_path, monkeypatch
):
    released_run(run, data, tmp_path / "run", "cfnet")
    (newer := tmp_path / "keepsight/methods/siamfc/cfnet.safetensors").parent.mkdir()
    Checkpoint("cfnet", "shallow", 0, {"network": {"bias": torch.zeros(())}}).save(newer)
    monkeypatch.setitem(OFFERED, "cfnet", find_method("cfnet")._replace(weights=newer))
    command = ["train", data, *ONE_STEP, "--pairs", "4", "-o", tmp_path / "run", "--from"]
    fails("preset = mobile, not vgg-m", *command, "cfnet", "--set", "preset=vgg-m")
    fails("from = cfnet, not siamfc", *command, "siamfc")
    for _ in range(2):
        assert run(*command, "cfnet")[0] == 0
    assert load_checkpoint(tmp_path / "run/model.safetensors").preset == "mobile"


def test_an_echo_and_bfloat16_score_as_the_plain_batch_does(data, tmp_path):
    network = load_checkpoint(WEIGHTS.with_suffix(".safetensors")).network().eval()
    batch = network.draws(60)[0](load_training_sets({data: 1}, tmp_path)[0], 16, [0])
    echo = batch.echo([0])
    assert (
        torch.corrcoef(torch.stack([echo.searches.flip(3), batch.searches]).flatten(1))[0, 1] > 0.95
    )
    torch.testing.assert_close(echo.echo([1])[3:], batch[3:])
    with torch.no_grad():
        (loss, score), (_, mirrored) = (network.loss_and_score(each) for each in (batch, echo))
        with torch.autocast("cpu", torch.bfloat16):
            assert float(network.loss_and_score(batch)[0]) == pytest.approx(float(loss), rel=0.03)
    assert float(mirrored) == pytest.approx(float(score), abs=0.1)
    assert score > 0.5


def test_sheet(run, data, tmp_path):
    assert run("train", data, "-o", tmp_path / "run", "--sheet", tmp_path / "pairs.png")[0] == 0
    assert (np.asarray(Image.open(tmp_path / "pairs.png")) == (0, 255, 0)).all(2).sum() > 24 * 300
    assert not (tmp_path / "run/run.safetensors").exists()


def test_bad_commands(fails, data, tmp_path):
    torch.save({}, pickled := tmp_path / "old.pt")
    (recipe := tmp_path / "recipe.toml").write_text("pairs = ")
    for cause, arguments in {
        "not a folder": [tmp_path / "none"],
        "not a .safetensors checkpoint": [data, "--from", pickled],
        "no checkpoint": [data, "--from", "none"],
        "must be even": [data, "--set", "batch=3"],
        "'kcf' is no method to train": [data, "--method", "kcf"],
        "no stage of default": [data, "--stage", "domains"],
        "no preset of cfnet": [data, "--method", "cfnet", "--set", "preset=alexnet"],
        "does not fit": [data, "--from", "siamrpn", "--set", "preset=alexnet"],
        "whole number": [data, "--pairs", "many"],
        "not a TOML recipe": [data, "--recipe", recipe],
    }.items():
        fails(cause, "train", *arguments, "-o", tmp_path / "run")


def test_folded_backbone_equals_timms(monkeypatch):
    torch.manual_seed(0)
    pictures, model = torch.rand(4, 3, 96, 96) * 255, timm.create_model(backbone.NAME)
    mean, std = (
        torch.tensor(model.pretrained_cfg[key])[:, None, None] * 255 for key in ("mean", "std")
    )
    with torch.no_grad():
        for _ in range(20):  # gives batch norm some statistics
            model((pictures - mean) / std)
        expected = model.eval().blocks[:2](model.bn1(model.conv_stem((pictures - mean) / std)))
        late = model.blocks[2](expected)
        monkeypatch.setattr(timm, "create_model", lambda *_, **__: model)
        ours = backbone.Backbone(pretrained=False)
        # The first row and column differ, as the padding is gray 128 and not ImageNet's mean.
        torch.testing.assert_close(
            ours.early(pictures - 128)[..., 1:, 1:], expected[..., 1:, 1:], atol=1e-3, rtol=0
        )
        torch.testing.assert_close(ours.late(expected), late, atol=1e-3, rtol=0)


def test_generalised_overlap_equals_torchvisions():
    a, b = torch.rand(2, 50, 4, generator=torch.Generator().manual_seed(0)) + 0.05
    expected = generalized_box_iou(*(box_convert(each, "cxcywh", "xyxy") for each in (a, b)))
    torch.testing.assert_close(generalised_overlap(a, b)[1], expected.diag())


@pytest.mark.parametrize("shape", [(2, 16, 40), (2, 40, 16)])
def test_orthogonalise_nears_the_polar_factor(shape):
    matrices = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    assert torch.linalg.matrix_norm(orthogonalise(matrices) - left @ right, 2).max() < 0.35
