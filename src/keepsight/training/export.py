"""From a checkpoint to a model file that tracks without PyTorch."""

import logging
import warnings
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from keepsight.core.grid import STRIDE
from keepsight.core.model import pack_model
from keepsight.media.files import write_atomically
from keepsight.training.checkpoint import Checkpoint
from keepsight.training.network import FILTER_CHANNELS, Network, Template


class _TemplatePass(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, crop: Tensor, size: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.network.template(crop, size))


class _SearchPass(_TemplatePass):
    def forward(self, crop: Tensor, weights: Tensor, template: list[Tensor]) -> tuple[Tensor, ...]:  # type: ignore[override]
        trunk, boxes, features = self.network.search(crop, Template(*template))
        odds = self.network.logits(trunk, features, weights).clamp(-30, 30).exp()
        return odds, boxes, features


def export(checkpoint: Checkpoint, path: Path) -> None:
    network, grid = checkpoint.network().eval().requires_grad_(False), checkpoint.grid
    first = (torch.zeros(1, 3, grid.template, grid.template), torch.full((1, 2), grid.target))
    later = (torch.zeros(1, 3, grid.search, grid.search), torch.zeros(FILTER_CHANNELS, 2))
    parts = [f"template_{name}" for name in Template._fields]
    graphs = {
        "template": _graph(_TemplatePass(network), first, ["crop", "size"], parts),
        "search": _graph(
            _SearchPass(network),
            (*later, [part.contiguous() for part in network.template(*first)]),
            ["crop", "filter", *parts],
            ["odds", "boxes", "features"],
            any_side=True,
        ),
    }
    description = {
        "grid": asdict(grid),
        "ridge": network.log_ridge.exp().item(),
        "filter_channels": FILTER_CHANNELS,
        "pairs_seen": checkpoint.pairs_seen,
    }
    write_atomically(path, pack_model("default", description, graphs))


def _graph(
    module: nn.Module,
    example: tuple[Any, ...],
    inputs: Sequence[str],
    outputs: Sequence[str],
    *,
    any_side: bool = False,
) -> bytes:
    """With `any_side`, the first input's height and width are the free dimension "side"."""
    shapes = torch.export.ShapesCollection()
    if any_side:
        side = STRIDE * torch.export.Dim("cells", min=4, max=64)
        shapes[example[0]] = {2: side, 3: side}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module.eval(),
            example,
            input_names=inputs,
            output_names=outputs,
            dynamic_shapes=shapes.dynamic_shapes(module, example) if any_side else None,
            opset_version=18,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    graph = model.graph
    del graph.value_info[:]
    if any_side:
        for dimension in graph.input[0].type.tensor_type.shape.dim[2:]:
            dimension.dim_param = "side"
        for output in graph.output:
            output.type.tensor_type.shape.dim[1].Clear()
    # The exporter notes stack traces, which hold the paths of the machine that trained.
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("metadata_props")
    return bytes(model.SerializeToString())
