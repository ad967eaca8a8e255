"""Checkpoints: safetensors files with a network and, during a run, all that resumes it."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from keepsight.errors import InputError
from keepsight.files import write_atomically
from keepsight.training.networks import Network, build_network
from keepsight.training.recipe import PRESETS

FORMAT_VERSION = 2


@dataclass(frozen=True)
class Checkpoint:
    """`groups` always has "network". `run` describes the run that `groups` can resume."""

    method: str
    preset: str
    pairs_seen: int
    groups: dict[str, dict[str, Tensor]]
    run: dict[str, Any] = field(default_factory=dict)

    def network(self) -> Network:
        """The network that tracks, without what only a stage of training needs."""
        network = build_network(self.method, self.preset)
        self.fill(network, network.state_dict())
        return network

    def fill(self, network: Network, names: Iterable[str]) -> None:
        """Give the network these of the checkpoint's tensors."""
        try:
            network.load_state_dict({name: self.groups["network"][name] for name in names}, False)
        except (KeyError, RuntimeError) as error:
            raise InputError(f"the checkpoint does not hold {self.method}'s network") from error

    def save(self, path: Path) -> None:
        tensors = {
            f"{group}/{name}": tensor.detach().cpu().clone(memory_format=torch.contiguous_format)
            for group, members in self.groups.items()
            for name, tensor in members.items()
        }
        facts = {
            "format_version": FORMAT_VERSION,
            "method": self.method,
            "preset": self.preset,
            "pairs_seen": self.pairs_seen,
            "run": self.run,
        }
        write_atomically(path, save(tensors, {"keepsight": json.dumps(facts)}))


def load_checkpoint(path: Path) -> Checkpoint:
    groups: dict[str, dict[str, Tensor]] = {}
    try:
        with safe_open(path, "pt") as file:
            facts = json.loads(file.metadata()["keepsight"])
            if facts["format_version"] > FORMAT_VERSION:
                raise InputError(f"the checkpoint {path} needs a newer Keepsight")
            for label in file.keys():  # noqa: SIM118 - the file is not iterable
                group, name = label.split("/")
                groups.setdefault(group, {})[name] = file.get_tensor(label).clone()
        method, preset = facts["method"], facts.get("preset", "mobile")  # version 1 has none
        if preset not in PRESETS[method]:
            raise KeyError(preset)
        return Checkpoint(method, preset, facts["pairs_seen"], groups, facts["run"])
    except (SafetensorError, KeyError, TypeError, json.JSONDecodeError) as error:
        raise InputError(
            f"{path} is damaged, or is not a .safetensors checkpoint of ours"
        ) from error
