"""What the loop and the export need of any network."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from torch import Tensor, nn

from keepsight.training.data.batches import make_batch
from keepsight.training.data.scenes import Framing
from keepsight.training.data.training_set import TrainingSet
from keepsight.training.networks.backbone import Trunk

Draw = Callable[[TrainingSet, int, Sequence[int]], Any]
"""Makes a named tuple of tensors from a training_set, a number of pairs and a seed."""


class Pass(NamedTuple):
    """One graph of a model file."""

    function: Callable[..., Any]
    example: tuple[Any, ...]
    inputs: Sequence[str]
    outputs: Sequence[str]
    side_step: int = 0  # if the first input's side is free, what it is a multiple of


class Network(nn.Module, ABC):
    backbone: Trunk

    framings: Sequence[Framing]
    """Steps take these in turn, and validation takes the first."""

    score_name = "overlap"

    def draws(self, frame_gap: int) -> list[Draw]:
        return [partial(make_batch, framing, frame_gap) for framing in self.framings]

    @abstractmethod
    def loss_and_score(self, batch: Any) -> tuple[Tensor, Tensor]:
        """What training minimises, and a figure that says more to a person."""

    @abstractmethod
    def passes(self) -> dict[str, Pass]:
        """The graphs of the model file, by name."""

    def description(self) -> dict[str, object]:
        """What else tracking must know."""
        return {}
