"""The optimisers and their schedule."""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor

from keepsight.training.networks import Network
from keepsight.training.recipe import Recipe

_WARM_UP_STEPS = 60
_SGD_FALL = 1e-4  # the first paper's rate ends at this share of its start


class Muon(torch.optim.Optimizer):
    """Momentum, with each matrix's update made near-orthogonal (Jordan et al., 2024).

    PyTorch's own takes no convolutions and computes in bfloat16, which many CPUs only emulate.
    """

    def __init__(self, groups: Iterable[dict[str, object]], weight_decay: float) -> None:
        super().__init__(groups, {"weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            by_shape = defaultdict(list)
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                update = weight.grad.lerp(momentum.lerp_(weight.grad, 0.07), 0.93).flatten(1)
                by_shape[update.shape].append((weight, update))
            for shape, pairs in by_shape.items():
                updates = orthogonalise(torch.stack([update for _, update in pairs]))
                step = group["lr"] * 0.2 * max(shape) ** 0.5  # as long as AdamW's at this rate
                for (weight, _), update in zip(pairs, updates, strict=True):
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                    weight.sub_(update.reshape(weight.shape), alpha=step)


def orthogonalise(matrices: Tensor) -> Tensor:
    """Bring the singular values of a batch of matrices near 1 by Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    x = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-9)
    for _ in range(5):
        gram = x @ x.mT
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


def rate_share(recipe: Recipe, step: int) -> float:
    """SGD's rate falls geometrically. Muon's warms up, holds, and falls in a line to zero."""
    if recipe.optimiser == "sgd":
        return _SGD_FALL ** (step / max(1, recipe.steps - 1))
    warm_up = min(_WARM_UP_STEPS, recipe.steps / 8)
    return min((step + 1) / warm_up, 1, (1 - step / recipe.steps) / recipe.cool_down)


class Optimiser:
    """SGD, or Muon for the matrices and AdamW for the rest, at the recipe's rate for each step."""

    def __init__(self, network: Network, recipe: Recipe) -> None:
        self._recipe = recipe
        groups = defaultdict(list)
        for name, weight in network.named_parameters():
            if weight.requires_grad:
                rate = recipe.backbone_rate if name.startswith("backbone") else recipe.rate
                matrix = weight.ndim > 1 and min(weight.shape[:2]) >= 16
                groups[matrix, rate].append(weight)
        matrices, others = (
            [
                {"params": weights, "lr": rate, "peak": rate}
                for (matrix, rate), weights in groups.items()
                if matrix == wanted
            ]
            for wanted in (True, False)
        )
        self._parts: dict[str, torch.optim.Optimizer]
        if recipe.optimiser == "sgd":
            self._parts = {
                "sgd": torch.optim.SGD(matrices + others, momentum=0.9, weight_decay=1e-4)
            }
        else:
            self._parts = {
                "adamw": torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0, fused=True),
                "muon": Muon(matrices, weight_decay=0.03),
            }

    def step(self, number: int) -> None:
        share = rate_share(self._recipe, number)
        for part in self._parts.values():
            for group in part.param_groups:
                group["lr"] = group["peak"] * share
            part.step()
            part.zero_grad()

    def state(self) -> dict[str, Tensor]:
        return {
            f"{name}.{index}.{key}": value
            for name, part in self._parts.items()
            for index, values in part.state_dict()["state"].items()
            for key, value in values.items()
        }

    def restore(self, tensors: dict[str, Tensor]) -> None:
        states: dict[str, dict[int, dict[str, Tensor]]] = {name: {} for name in self._parts}
        for label, value in tensors.items():
            name, index, key = label.split(".")
            states[name].setdefault(int(index), {})[key] = value
        for name, part in self._parts.items():
            part.load_state_dict({**part.state_dict(), "state": states[name]})
            # Fused AdamW assumes that its state is laid out in memory as each weight is.
            for weight, state in part.state.items():
                for key in state.keys() - {"step"}:
                    state[key] = torch.empty_like(weight).copy_(state[key])
