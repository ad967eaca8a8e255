"""The papers' embedding function, from a crop to features at stride 8, in each preset."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional

from keepsight.training.networks.backbone import COARSE_CHANNELS, FINE_CHANNELS, Backbone, Trunk
from keepsight.training.networks.layers import Block, unit


class PlainTrunk(Trunk):
    """Unpadded convolutions, each given as channels, size, stride and whether a pool follows."""

    def __init__(self, layers: Sequence[tuple[int, int, int, bool]], *, last_relu: bool) -> None:
        super().__init__()
        self.layers, channels_in = nn.Sequential(), 3
        for number, (channels, size, stride, pooled) in enumerate(layers, 1):
            self.layers.append(
                nn.Sequential(
                    nn.Conv2d(channels_in, channels, size, stride, bias=False),
                    nn.BatchNorm2d(channels),
                    nn.MaxPool2d(3, 2) if pooled else nn.Identity(),
                    nn.ReLU() if last_relu or number < len(layers) else nn.Identity(),
                )
            )
            channels_in = channels

    def forward(self, crops: Tensor) -> Tensor:
        return self.layers(crops)

    def freeze_early(self, *, pretrained: bool) -> None:
        """The first three layers, as in the paper, unless they hold only noise."""
        if pretrained:
            self.layers[:3].requires_grad_(False).eval()


def alexnet() -> PlainTrunk:
    """127 pixels give 6x6x256, and 255 give 22x22x256."""
    pooled = [(96, 11, 2, True), (256, 5, 1, True)]
    return PlainTrunk([*pooled, *((n, 3, 1, False) for n in (384, 384, 256))], last_relu=False)


def vgg_m() -> PlainTrunk:
    """MDNet's first two convolutions. The second has stride 8, so the filter can read it."""
    return PlainTrunk([(96, 7, 2, True), (256, 5, 2, False)], last_relu=True)


class Neck(nn.Module):
    """Joins MobileNet's two strides. Cell i lies at pixel 8i, up to the last one at stride 16."""

    def __init__(self, channels: int, *, deep: bool) -> None:
        super().__init__()
        self.fine = unit(FINE_CHANNELS, 64)
        if deep:
            self.coarse = nn.Sequential(
                unit(COARSE_CHANNELS, 96), Block(96, 160), nn.ReLU(), unit(96, 64)
            )
        self.joined = nn.Sequential(nn.ReLU(), Block(64, 64), unit(64, channels))

    def forward(self, backbone: Backbone, crops: Tensor) -> Tensor:
        fine = backbone.early(crops)
        if not hasattr(self, "coarse"):
            return self.joined(self.fine(fine))
        coarse = self.coarse(backbone.late(fine))
        side = 2 * coarse.shape[-1] - 1
        between = functional.interpolate(coarse, side, mode="bilinear", align_corners=True)
        return self.joined(self.fine(fine)[..., :side, :side] + between)
