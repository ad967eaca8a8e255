"""From a checkpoint to a model file that tracks without PyTorch."""

import logging
import warnings
from pathlib import Path
from typing import Any

import torch
from torch import nn

from keepsight.core.model import pack_model
from keepsight.files import write_atomically
from keepsight.training.checkpoint import Checkpoint
from keepsight.training.networks.base import Network, Pass


class _Module(nn.Module):
    """The exporter takes a module, and finds the weights among its children."""

    def __init__(self, network: Network, part: Pass) -> None:
        super().__init__()
        self.network, self._function = network, part.function

    def forward(self, *inputs: Any) -> Any:
        return self._function(*inputs)


def export(checkpoint: Checkpoint, path: Path) -> None:
    network = checkpoint.network().eval().requires_grad_(False)
    graphs = {name: _graph(network, part) for name, part in network.passes().items()}
    description = network.description() | {"pairs_seen": checkpoint.pairs_seen}
    write_atomically(path, pack_model(checkpoint.method, description, graphs))


def _graph(network: Network, part: Pass) -> bytes:
    module, (_, example, inputs, outputs, side_step) = _Module(network, part), part
    shapes = torch.export.ShapesCollection()
    if side_step:
        side = side_step * torch.export.Dim("cells", min=4, max=64)
        shapes[example[0]] = {2: side, 3: side}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module.eval(),
            example,
            input_names=inputs,
            output_names=outputs,
            dynamic_shapes=shapes.dynamic_shapes(module, example) if side_step else None,
            opset_version=18,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    graph = model.graph
    del graph.value_info[:]
    if side_step:
        for dimension in graph.input[0].type.tensor_type.shape.dim[2:]:
            dimension.dim_param = "side"
        for output in graph.output:
            for dimension in output.type.tensor_type.shape.dim:
                if dimension.dim_param:
                    dimension.Clear()
    # The exporter notes stack traces, which hold the paths of the machine that trained.
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("metadata_props")
    return bytes(model.SerializeToString())
