"""Building blocks that several networks use."""

from torch import Tensor, nn


def unit(channels_in: int, channels: int, size: int = 1) -> nn.Sequential:
    """A padded convolution and its batch norm."""
    conv = nn.Conv2d(channels_in, channels, size, padding=size // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(channels))


class Block(nn.Module):
    """A residual depthwise block."""

    def __init__(self, channels: int, hidden: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(channels, channels, 3, padding=1, groups=channels, bias=False),
            unit(channels, hidden),
            nn.ReLU(inplace=True),
            nn.Conv2d(hidden, channels, 1),
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.layers(x)


def correlate(maps: Tensor, kernels: Tensor) -> Tensor:
    """Each of (batch, channels, h, w) with its own (batch, outputs, channels, k, k)."""
    together = nn.functional.conv2d(
        maps.flatten(0, 1)[None], kernels.flatten(0, 1), groups=len(maps)
    )
    return together[0].unflatten(0, (len(maps), -1))
