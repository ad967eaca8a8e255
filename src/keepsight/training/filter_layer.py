"""The correlation filter as a layer of a network."""

import torch
from torch import Tensor, nn

from keepsight.core.correlation import gaussian_peak, hann_window
from keepsight.core.crop import middle
from keepsight.errors import InputError


class FilterLayer(nn.Module):
    """Turns a template's features into the filter that best tells it from its own shifts.

    It takes (batch, channels, side, side) and gives (batch, channels, crop, crop). The gradient
    passes through the solution.

    Args:
        side: the features' height and width, in cells.
        crop: how much of the filter's middle to keep. Its border is spoilt by cyclic shifts.
        sigma: the standard deviation of the Gaussian labels, in cells.
        ridge: the regularisation, lambda.
        window: whether to multiply the features by a Hann window first.

    >>> FilterLayer(49, 17)(torch.ones(2, 32, 49, 49)).shape
    torch.Size([2, 32, 17, 17])
    """

    window: Tensor
    peak: Tensor

    def __init__(
        self, side: int, crop: int, *, sigma: float = 2.0, ridge: float = 10.0, window: bool = True
    ) -> None:
        super().__init__()
        if not 0 < crop <= side or (side - crop) % 2:
            raise InputError(f"a crop of {crop} cells has no place in the middle of {side}")
        if not (sigma > 0 and ridge > 0):
            raise InputError(f"sigma and ridge must be above 0, not {sigma} and {ridge}")
        self.crop, self.sigma, self.ridge = crop, sigma, ridge
        shape = (side, side)
        taper = torch.tensor(hann_window(shape)) if window else torch.ones(shape)
        self.register_buffer("window", taper, persistent=False)
        self.register_buffer("peak", torch.tensor(gaussian_peak(shape, sigma)), persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        n = self.peak.numel()
        x, y = torch.fft.rfft2(features * self.window), torch.fft.rfft2(self.peak)
        k = (x.real.square() + x.imag.square()).sum(1, keepdim=True) / n + self.ridge
        a = y / (n * k)
        return middle(torch.fft.irfft2(a.conj() * x, self.peak.shape), self.crop)
