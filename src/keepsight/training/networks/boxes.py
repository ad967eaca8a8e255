"""Pieces of losses."""

from torch import Tensor


def generalised_overlap(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """IoU and GIoU of boxes given as centre and size."""
    a_low, a_high = a[..., :2] - a[..., 2:] / 2, a[..., :2] + a[..., 2:] / 2
    b_low, b_high = b[..., :2] - b[..., 2:] / 2, b[..., :2] + b[..., 2:] / 2

    def area(sides: Tensor) -> Tensor:
        return sides[..., 0] * sides[..., 1]

    shared = area((a_high.minimum(b_high) - a_low.maximum(b_low)).clamp(min=0))
    union = area(a[..., 2:]) + area(b[..., 2:]) - shared
    hull = area(a_high.maximum(b_high) - a_low.minimum(b_low))
    return shared / union, shared / union - 1 + union / hull


def mean_where(values: Tensor, weights: Tensor) -> Tensor:
    """The weighted mean, or 0 if nothing has weight."""
    return (values * weights).sum() / weights.sum().clamp(min=1e-6)
