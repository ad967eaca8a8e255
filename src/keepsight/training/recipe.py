"""A training run's settings, and the TOML file that holds them."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path

from keepsight.core.settings import check_positive
from keepsight.errors import InputError

_SECOND_PAPERS = ("mobile", "shallow", "vgg-m")
PRESETS = {
    "default": ("mobile", "refined"),
    "siamrpn": ("mobile", "alexnet"),
    "siamfc": _SECOND_PAPERS,
    "cfnet": _SECOND_PAPERS,
}
"""The methods that have a network of their own, and the backbones that each can take."""


@dataclass(frozen=True)
class Recipe:
    """docs/training.md explains each setting."""

    method: str = "default"
    preset: str = "mobile"
    stage: str = "track"
    pairs: int = 20_000
    batch: int = 48
    frame_gap: int = 60
    optimiser: str = "muon"
    rate: float = 2.5e-3
    backbone_rate: float = 7e-4
    cool_down: float = 0.6
    freeze_early: bool = True
    echo: bool = False
    bfloat16: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        self._check("method", tuple(PRESETS))
        self._check("preset", PRESETS[self.method])
        stages = ("domains", "references") if PRESETS[self.method] == _SECOND_PAPERS else ()
        self._check("stage", ("track", *stages))
        self._check("optimiser", ("muon", "sgd"))
        check_positive(self, "pairs", "batch", "frame_gap", "rate", "backbone_rate", "cool_down")
        if self.batch % 2:
            raise InputError(f"batch must be even, since a scene is two pairs, not {self.batch}")
        if self.echo and self.stage == "domains":
            raise InputError("echo repeats scenes, and the domains stage has none")
        if self.seed < 0:
            raise InputError(f"seed must be 0 or more, not {self.seed}")

    def _check(self, name: str, choices: tuple[str, ...]) -> None:
        if (value := getattr(self, name)) not in choices:
            scope = f" of {self.method}" if name in ("preset", "stage") else ""
            raise InputError(
                f"{value!r} is no {name}{scope} to train; choose from {', '.join(choices)}"
            )

    @property
    def steps(self) -> int:
        return -(-self.pairs // self.batch)


@dataclass(frozen=True)
class RecipeFile:
    """Settings, and each source folder's share of the pairs."""

    settings: dict[str, object] = field(default_factory=dict)
    sources: dict[str, float] = field(default_factory=dict)


def read_recipe(path: Path) -> RecipeFile:
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{path} is not a TOML recipe: {error}") from error
    sources = settings.pop("sources", {})
    if not isinstance(sources, dict) or not all(
        isinstance(share, int | float) and 0 < share < float("inf") for share in sources.values()
    ):
        raise InputError(f"{path}: [sources] must give each folder a share above 0")
    return RecipeFile(settings, sources)
