"""The `default` method's settings."""

from dataclasses import dataclass

from keepsight.core.settings import check_positive, check_shares, check_within


@dataclass(frozen=True)
class DefaultSettings:
    """docs/methods.md explains each setting."""

    window: float = 0.5
    size_penalty: float = 1.0
    size_rate: float = 0.5
    filter_rate: float = 0.08
    learn_every: int = 4
    learn_above: float = 0.8
    narrow_above: float = 0.8
    tracking_above: float = 0.4
    follow_above: float = 0.02
    found_above: float = 0.7
    lost_after: int = 20
    motion: float = 1.0
    search_frame: bool = True
    tight_above: float = 0.9
    template_share: float = 0.5
    distractors: int = 6
    check_backwards: bool = True

    def __post_init__(self) -> None:
        check_positive(self, "window", "size_penalty", "learn_every", "lost_after")
        check_shares(self, "size_rate", "filter_rate", "motion", "learn_above", "narrow_above")
        check_shares(self, "tracking_above", "follow_above", "found_above", "tight_above")
        check_within(self, template_share=(0, 1), distractors=(0, 100))
