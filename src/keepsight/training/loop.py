"""The training loop."""

import copy
import math
import os
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch.utils.data import DataLoader, Dataset
from tqdm import tqdm

from keepsight.errors import InputError
from keepsight.training.checkpoint import Checkpoint
from keepsight.training.data.training_set import TrainingSet
from keepsight.training.networks.base import Draw, Network
from keepsight.training.optimiser import Optimiser
from keepsight.training.recipe import Recipe
from keepsight.training.team import Team

_SAVE_SECONDS = 30
_VALIDATIONS = 25  # in a run, but never closer than 50 steps
_VALIDATION_BATCHES = 16
_AVERAGED_STEPS = 200
_ECHO_STEPS = 12  # between a batch and its echo


class _Steps(Dataset[Any]):
    def __init__(
        self,
        training_set: TrainingSet,
        draws: list[Draw],
        pairs: int,
        seed: list[int],
        *,
        echo: bool,
    ) -> None:
        self._library, self._draws, self._pairs, self._seed = training_set, draws, pairs, seed
        self._echo = echo
        self._kept: dict[int, Any] = {}

    def __getitem__(self, step: int) -> Any:
        if not self._echo:
            return self._draw(step)
        turn, place = divmod(step, _ECHO_STEPS)
        if turn % 2 == 0:
            self._kept[place] = step, self._draw(step)
            return self._kept[place][1]
        # A resumed run, or another loader process, has not kept the batch.
        when, batch = self._kept.pop(place, (None, None))
        original = batch if when == step - _ECHO_STEPS else self._draw(step - _ECHO_STEPS)
        return original.echo([*self._seed, step])

    def _draw(self, step: int) -> Any:
        return self._draws[step % len(self._draws)](self._library, self._pairs, [*self._seed, step])


class Run:
    """A network in training, and the running average of its weights, which is the result."""

    def __init__(self, network: Network, start: Checkpoint, recipe: Recipe, team: Team) -> None:
        """`start` says how far the network has come, and holds what resumes a run."""
        self._start, self._recipe, self._team = start, recipe, team
        self.average = network.to(team.device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]
        self._network: Network = copy.deepcopy(self.average).train()
        if recipe.freeze_early:
            self._network.backbone.freeze_early(pretrained=bool(start.run["plan"]["from"]))
        self._optimiser = Optimiser(self._network, recipe)
        self.step: int = start.run.get("step", 0)
        self.history: list[dict[str, float]] = start.run.get("history", [])
        self._first_step = self.step
        if self.step:
            self._network.load_state_dict(start.groups["learner"])
            self._optimiser.restore(start.groups["optimiser"])

    @property
    def pairs_seen(self) -> int:
        """By these weights, in this run and those that it started from."""
        return self._start.pairs_seen + (self.step - self._first_step) * self._recipe.batch

    def train(self, training_set: TrainingSet, held_out: TrainingSet, path: Path) -> None:
        """Take the remaining steps, keeping a checkpoint at `path`."""
        recipe, team = self._recipe, self._team
        draws = self.average.draws(recipe.frame_gap)
        checks = [
            draws[0](held_out, 16, [index])
            for index in range(min(_VALIDATION_BATCHES, recipe.steps) * team.leads)
        ]
        interval = max(50, recipe.steps // _VALIDATIONS)
        saved, losses = time.monotonic(), []
        with tqdm(
            initial=self.step * recipe.batch,
            total=recipe.steps * recipe.batch,
            unit=" pairs",
            disable=None if team.leads else True,
        ) as progress:
            if self.step and team.leads:
                tqdm.write(f"Resuming after {self.step * recipe.batch:,} pairs")
            elif team.leads:
                self._validate(checks, math.nan)
            for batch in self._batches(training_set, draws):
                losses.append(self._learn(batch))
                progress.update(recipe.batch)
                due = self.step % interval == 0 or self.step == recipe.steps
                if due and team.leads:
                    self._validate(checks, sum(losses) / len(losses))
                    losses = []
                if team.leads and (due or time.monotonic() - saved > _SAVE_SECONDS):
                    self._checkpoint().save(path)
                    saved = time.monotonic()

    def _batches(self, training_set: TrainingSet, draws: list[Draw]) -> Iterator[Any]:
        recipe, team = self._recipe, self._team
        pairs = 2 * len(range(team.rank, recipe.batch // 2, team.size))
        origin = self.pairs_seen - self.step * recipe.batch  # so that a further run sees new pairs
        steps = _Steps(
            training_set, draws, pairs, [recipe.seed, origin, team.rank], echo=recipe.echo
        )
        # On a CPU the network keeps every core busy; a GPU needs them all to feed it.
        workers = 0 if team.device.type == "cpu" else max(1, (os.cpu_count() or 1) // team.size - 1)
        order = range(self.step, recipe.steps)
        return iter(DataLoader(steps, None, sampler=order, num_workers=workers))

    def _precision(self) -> torch.autocast:
        return torch.autocast(self._team.device.type, torch.bfloat16, self._recipe.bfloat16)

    def _judge(self, network: Network, batch: Any) -> tuple[torch.Tensor, torch.Tensor]:
        moved = (part.to(self._team.device, non_blocking=True) for part in batch)
        with self._precision():
            return network.loss_and_score(type(batch)(*moved))

    def _learn(self, batch: Any) -> float:
        torch.manual_seed(hash((self._recipe.seed, self._team.rank, self.step)))  # for dropout
        loss, _ = self._judge(self._network, batch)
        loss.backward()
        self._team.average([w.grad for w in self._network.parameters() if w.grad is not None])
        if not torch.nn.utils.clip_grad_norm_(self._network.parameters(), 5).isfinite():
            raise InputError(f"training diverged at step {self.step}; start again at a lower rate")
        with self._precision():
            self._optimiser.step(self.step)
        self.step += 1
        share = max(1 / _AVERAGED_STEPS, min(1, 10 / self.step))
        for mean, latest in zip(
            self.average.state_dict().values(), self._network.state_dict().values(), strict=True
        ):
            if mean.is_floating_point():
                mean.lerp_(latest, share)
        return loss.item()

    @torch.no_grad()
    def _validate(self, checks: list[Any], loss: float) -> None:
        scores = [self._judge(self.average, batch) for batch in checks]
        held_out_loss, score = torch.tensor(scores).mean(0).tolist()
        name = self.average.score_name
        self.history.append({"pairs": self.pairs_seen, "loss": held_out_loss, name: score})
        learning = "" if math.isnan(loss) else f"training loss {loss:.3f}, "
        tqdm.write(
            f"{self.step * self._recipe.batch:,} pairs: {learning}"
            f"validation loss {held_out_loss:.3f}, validation {name} {score:.3f}"
        )

    def _checkpoint(self) -> Checkpoint:
        groups = {
            "network": self.average.state_dict(),
            "learner": self._network.state_dict(),
            "optimiser": self._optimiser.state(),
        }
        run = {**self._start.run, "step": self.step, "history": self.history}
        return replace(self._start, pairs_seen=self.pairs_seen, groups=groups, run=run)
