"""The training loop."""

import math
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.optim.swa_utils import AveragedModel
from torch.utils.data import DataLoader, Dataset
from tqdm import tqdm

from keepsight.errors import InputError
from keepsight.training.checkpoint import Checkpoint
from keepsight.training.data.training_set import TrainingSet
from keepsight.training.networks.base import Draw, Network
from keepsight.training.optimiser import Optimiser
from keepsight.training.process_group import ProcessGroup
from keepsight.training.recipe import Recipe

_SAVE_SECONDS = 30
_VALIDATIONS = 25  # in a run, but never closer than 50 steps
_VALIDATION_BATCHES = 16
_AVERAGED_STEPS = 200
_ECHO_STEPS = 12  # between a batch and its echo


@dataclass
class _Batches(Dataset[Any]):
    """Each step's batch. With data echoing, every other run of steps repeats the one before."""

    training_set: TrainingSet
    draws: list[Draw]
    pairs: int
    seed: list[int]
    echo: bool
    _kept: dict[int, Any] = field(default_factory=dict)

    def __getitem__(self, step: int) -> Any:
        if not self.echo:
            return self._draw(step)
        turn, place = divmod(step, _ECHO_STEPS)
        if turn % 2 == 0:
            self._kept[place] = step, self._draw(step)
            return self._kept[place][1]
        # A resumed run, or another loader process, has not kept the batch.
        when, batch = self._kept.pop(place, (None, None))
        original = batch if when == step - _ECHO_STEPS else self._draw(step - _ECHO_STEPS)
        return original.echo([*self.seed, step])

    def _draw(self, step: int) -> Any:
        return self.draws[step % len(self.draws)](self.training_set, self.pairs, [*self.seed, step])


class _Loss(nn.Module):
    """A network's loss and score as a `forward`, which `DistributedDataParallel` needs."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, batch: Any) -> tuple[Tensor, Tensor]:
        return self.network.loss_and_score(batch)


def _moving_average(means: Any, latest: Any, step: Tensor | int) -> None:
    """An exponential moving average, whose memory is shorter early in the run."""
    if means[0].is_floating_point():
        torch._foreach_lerp_(means, latest, max(1 / _AVERAGED_STEPS, min(1, 10 / int(step))))


class Run:
    """A network in training, and the moving average of its weights, which is the result."""

    def __init__(
        self, network: Network, start: Checkpoint, recipe: Recipe, group: ProcessGroup
    ) -> None:
        """`start` says how far the network has come, and holds what resumes a run."""
        self._start, self._recipe, self._group = start, recipe, group
        self.step: int = start.run.get("step", 0)
        self.history: list[dict[str, float]] = start.run.get("history", [])
        self._first_step = self.step
        network.to(group.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._averaged = AveragedModel(network, multi_avg_fn=_moving_average, use_buffers=True)
        self._averaged.n_averaged.fill_(self.step + 1)  # the first weights count too
        self.average = cast(Network, self._averaged.module.eval())
        self._network = network.train()
        if recipe.freeze_early:
            network.backbone.freeze_early(pretrained=bool(start.run["plan"]["from"]))
        self._optimiser = Optimiser(network, recipe)
        if self.step:
            network.load_state_dict(start.groups["learner"])
            self._optimiser.restore(start.groups["optimiser"])
        self._loss: nn.Module = _Loss(network)
        if group.size > 1:
            # A static graph may leave weights unused. Each process keeps its batch norm statistics.
            self._loss = DistributedDataParallel(
                self._loss, static_graph=True, forward_sync_buffers=False
            )

    @property
    def pairs_seen(self) -> int:
        """By these weights, in this run and those that it started from."""
        return self._start.pairs_seen + (self.step - self._first_step) * self._recipe.batch

    def train(self, training_set: TrainingSet, validation_set: TrainingSet, path: Path) -> None:
        """Take the remaining steps, keeping a checkpoint at `path`."""
        recipe, group = self._recipe, self._group
        draws = self.average.draws(recipe.frame_gap)
        validation_batches = [
            draws[0](validation_set, 16, [index])
            for index in range(min(_VALIDATION_BATCHES, recipe.steps) * group.is_main)
        ]
        interval = max(50, recipe.steps // _VALIDATIONS)
        saved, losses = time.monotonic(), []
        with tqdm(
            initial=self.step * recipe.batch,
            total=recipe.steps * recipe.batch,
            unit=" pairs",
            disable=None if group.is_main else True,
        ) as progress:
            if self.step and group.is_main:
                tqdm.write(f"Resuming after {self.step * recipe.batch:,} pairs")
            elif group.is_main:
                self._validate(validation_batches, math.nan)
            for batch in self._batches(training_set, draws):
                losses.append(self._train_step(batch))
                progress.update(recipe.batch)
                due = self.step % interval == 0 or self.step == recipe.steps
                if due and group.is_main:
                    self._validate(validation_batches, sum(losses) / len(losses))
                    losses = []
                if group.is_main and (due or time.monotonic() - saved > _SAVE_SECONDS):
                    self._checkpoint().save(path)
                    saved = time.monotonic()

    def _batches(self, training_set: TrainingSet, draws: list[Draw]) -> Iterator[Any]:
        recipe, group = self._recipe, self._group
        pairs = 2 * len(range(group.rank, recipe.batch // 2, group.size))
        origin = self.pairs_seen - self.step * recipe.batch  # so that a further run sees new pairs
        batches = _Batches(
            training_set, draws, pairs, [recipe.seed, origin, group.rank], recipe.echo
        )
        # On a CPU the network keeps every core busy; a GPU needs them all to feed it.
        workers = (
            0 if group.device.type == "cpu" else max(1, (os.cpu_count() or 1) // group.size - 1)
        )
        order = range(self.step, recipe.steps)
        return iter(DataLoader(batches, None, sampler=order, num_workers=workers))

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self._group.device.type, torch.bfloat16, self._recipe.bfloat16)

    def _forward(self, loss_and_score: Callable[[Any], Any], batch: Any) -> tuple[Tensor, Tensor]:
        moved = (part.to(self._group.device, non_blocking=True) for part in batch)
        with self._autocast():
            return loss_and_score(type(batch)(*moved))

    def _train_step(self, batch: Any) -> float:
        torch.manual_seed(hash((self._recipe.seed, self._group.rank, self.step)))  # for dropout
        loss, _ = self._forward(self._loss, batch)
        loss.backward()
        if not nn.utils.clip_grad_norm_(self._network.parameters(), 5).isfinite():
            raise InputError(f"training diverged at step {self.step}; start again at a lower rate")
        with self._autocast():
            self._optimiser.step(self.step)
        self.step += 1
        self._averaged.update_parameters(self._network)
        return loss.item()

    @torch.no_grad()
    def _validate(self, validation_batches: list[Any], loss: float) -> None:
        scores = [self._forward(self.average.loss_and_score, batch) for batch in validation_batches]
        validation_loss, score = torch.tensor(scores).mean(0).tolist()
        name = self.average.score_name
        self.history.append({"pairs": self.pairs_seen, "loss": validation_loss, name: score})
        training = "" if math.isnan(loss) else f"training loss {loss:.3f}, "
        tqdm.write(
            f"{self.step * self._recipe.batch:,} pairs: {training}"
            f"validation loss {validation_loss:.3f}, validation {name} {score:.3f}"
        )

    def _checkpoint(self) -> Checkpoint:
        groups = {
            "network": self.average.state_dict(),
            "learner": self._network.state_dict(),
            "optimiser": self._optimiser.state(),
        }
        run = {**self._start.run, "step": self.step, "history": self.history}
        return replace(self._start, pairs_seen=self.pairs_seen, groups=groups, run=run)
