"""A whole training run: from folders of data to a model file."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path

import torch

from keepsight.core.settings import changed
from keepsight.errors import InputError
from keepsight.files import check_replaceable, write_atomically
from keepsight.methods import METHODS, find_method
from keepsight.training.checkpoint import Checkpoint, load_checkpoint
from keepsight.training.data.batches import make_batch
from keepsight.training.data.pack import LAYOUT, load_pack
from keepsight.training.data.sheet import draw_sheet, is_sheet, sheet_bytes
from keepsight.training.data.training_set import TrainingSet
from keepsight.training.export import export
from keepsight.training.loop import Run
from keepsight.training.networks import Network, build_network
from keepsight.training.process_group import join_process_group
from keepsight.training.recipe import Recipe
from keepsight.video.pictures import is_picture

Sources = Mapping[Path, float | None]
"""Folders of labelled data, each with its share of the pairs, or None to go by its size."""


def resolve_recipe(settings: Mapping[str, object], start: str | None) -> Recipe:
    """A run from a checkpoint has its method and preset, and gentler rates, unless told not to."""
    if not start:
        return changed(Recipe(), settings)
    origin = load_checkpoint(_find_checkpoint(start))
    if settings.get("method", origin.method) != origin.method:
        return changed(Recipe(), settings)
    return changed(Recipe(origin.method, origin.preset, rate=4e-4, backbone_rate=1e-4), settings)


def load_training_sets(
    sources: Sources, folder: Path, layout: int = LAYOUT
) -> tuple[TrainingSet, TrainingSet]:
    """The tracks to train on, and those held out."""
    packs = [load_pack(root.resolve(), folder.resolve() / "packs", layout) for root in sources]
    shares = [
        share or pack.tracks[-1].stop ** 0.5
        for pack, share in zip(packs, sources.values(), strict=True)
    ]
    return TrainingSet(packs, shares, validation=False), TrainingSet(packs, shares, validation=True)


def save_sheet(sources: Sources, folder: Path, recipe: Recipe, path: Path) -> None:
    """Draw sample pairs in the picture `path`."""
    if not is_picture(path):
        raise InputError(f"the name of the sheet {path} must end in .png or .jpg")
    check_replaceable(path, "a sheet", is_sheet)
    training_set, _ = load_training_sets(sources, folder)
    framing = build_network(recipe.method, recipe.preset).framings[0]
    framing = framing._replace(references=recipe.stage == "references")
    sheet = draw_sheet(make_batch(framing, recipe.frame_gap, training_set, 48, [0]))
    write_atomically(path, sheet_bytes(sheet, path.suffix))


def train(sources: Sources, folder: Path, recipe: Recipe, start: str | None = None) -> Path | None:
    """Train in `folder`, or go on with the run that is there.

    `start` is a method's name or a checkpoint to go on from; by default, an ImageNet backbone.
    Returns the model file's path, or the checkpoint's after pre-training, except in the further
    processes of `torchrun`.
    """
    resumable, model = folder / "run.safetensors", folder / "model.keepsight"
    origin = _find_checkpoint(start) if start else None
    if origin in (resumable.resolve(), model.with_suffix(".safetensors").resolve()):
        raise InputError(f"training in {folder} would overwrite {start}; choose another folder")
    plan = {
        **asdict(recipe),
        "sources": {str(root.resolve()): share for root, share in sources.items()},
        "from": origin and str(origin),
    }
    with join_process_group() as group:
        if recipe.batch < 2 * group.size:
            raise InputError(f"batch must be {2 * group.size} or more for {group.size} processes")
        checkpoint, layout = None, LAYOUT
        if resumable.exists():
            checkpoint = load_checkpoint(resumable)
            layout = checkpoint.run.get("pack_layout", 1)
            if _bundled_name(origin) and _inherits_preset(recipe, checkpoint, start):
                # Since the run began, a release may have bundled weights of another preset.
                recipe = replace(recipe, preset=checkpoint.preset)
                plan["preset"] = recipe.preset
            _check_same_plan(checkpoint.run.get("plan", {}), plan, folder)
        elif origin:
            checkpoint = replace(load_checkpoint(origin), run={})
        with group.main_first():
            training_set, validation_set = load_training_sets(sources, folder, layout)
        if recipe.stage == "domains":
            if not training_set.videos:
                raise InputError("the domains stage needs labelled videos, and these are stills")
            validation_set = training_set  # a video that is held out has no branch
        network, checkpoint = _start(checkpoint, recipe, training_set)
        facts = {**checkpoint.run, "plan": plan, "pack_layout": layout}
        run = Run(network, replace(checkpoint, run=facts), recipe, group)
        run.train(training_set, validation_set, resumable)
    if not group.is_main:
        return None
    result = Checkpoint(
        recipe.method, recipe.preset, run.pairs_seen, {"network": run.average.state_dict()}
    )
    result = replace(result, groups={"network": result.network().state_dict()})
    result.save(model.with_suffix(".safetensors"))
    if recipe.stage == "domains":
        return model.with_suffix(".safetensors")
    export(result, model)
    return model


def _find_checkpoint(name: str) -> Path:
    """A method's name or a model file stands for the checkpoint beside that model."""
    path = (find_method(name).weights if name in METHODS else None) or Path(name)
    if path.suffix == ".keepsight":
        path = path.with_suffix(".safetensors")
    if not path.is_file():
        raise InputError(f"there is no checkpoint at {path}")
    return path.resolve()


def _bundled_name(checkpoint: object) -> str | None:
    """The method's name, for the path of bundled weights in any release or installation."""
    path = Path(str(checkpoint))
    return path.stem if path.match("keepsight/methods/*/*.safetensors") else None


def _inherits_preset(recipe: Recipe, resumed: Checkpoint, start: str | None) -> bool:
    inherited = resolve_recipe({"method": recipe.method}, start)
    return (recipe.method, recipe.preset) == (resumed.method, inherited.preset)


def _check_same_plan(before: dict[str, object], now: dict[str, object], folder: Path) -> None:
    """Only a run's length may change when it resumes."""
    before = asdict(Recipe()) | before  # an older run has no later settings
    before, now = (
        plan | {"from": _bundled_name(plan.get("from")) or plan.get("from")}
        for plan in (before, now)
    )
    for key in sorted(now.keys() - {"pairs", "cool_down"}):
        if before.get(key) != now[key]:
            raise InputError(
                f"{folder} holds a run with {key} = {before.get(key)}, not {now[key]};"
                " repeat its command to resume it, or choose another folder"
            )


def _start(
    given: Checkpoint | None, recipe: Recipe, training_set: TrainingSet
) -> tuple[Network, Checkpoint]:
    """The run's network, with all that it can take from a checkpoint, and where it stands."""
    method, preset = recipe.method, recipe.preset
    torch.manual_seed(recipe.seed)
    videos = len(training_set.videos)
    network = build_network(method, preset, recipe.stage, videos=videos, pretrained=not given)
    fresh = Checkpoint(method, preset, 0, {})
    if not given:
        sample = make_batch(network.framings[0], recipe.frame_gap, training_set, 64, [recipe.seed])
        network.backbone.standardise(sample.searches)
        return network, fresh
    if (given.method, given.preset) == (method, preset):
        resumed = network if given.run else build_network(method, preset)
        given.fill(network, resumed.state_dict())
        return network, given
    if given.method == method == "default":  # one preset adds layers to the other
        given.fill(network, network.state_dict().keys() & given.groups["network"].keys())
        return network, replace(fresh, pairs_seen=given.pairs_seen)
    # `siamfc` and `cfnet` have the same layers; other methods have only a backbone in common.
    twins = {given.method, method} == {"siamfc", "cfnet"} and given.preset == preset
    shared = ("backbone.", "neck.") if twins else "backbone."
    names = [name for name in network.state_dict() if name.startswith(shared)]
    if not given.groups.get("network", {}).keys() >= set(names):
        raise InputError(
            f"the checkpoint's {given.preset} backbone does not fit {method}'s {preset} preset"
        )
    given.fill(network, names)
    return network, fresh
