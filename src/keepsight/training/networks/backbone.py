"""MobileNetV4's first stages, with batch norm folded into the convolutions."""

from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from keepsight.errors import InputError

NAME = "mobilenetv4_conv_small.e2400_r224_in1k"
FINE_CHANNELS, COARSE_CHANNELS = 64, 96

# Every filter is stored at this magnitude, so that one learning rate suits all of them.
_WEIGHT_RMS = 0.1


class FoldedConv(nn.Module):
    """A convolution and its batch norm at fixed statistics, as one pass over the picture."""

    gain: Tensor

    def __init__(self, conv: nn.Conv2d, norm: nn.BatchNorm2d) -> None:
        super().__init__()
        folded = nn.utils.fuse_conv_bn_eval(conv.eval(), norm.eval())
        assert folded.bias is not None
        weight = folded.weight.detach()
        gain = weight.square().mean((1, 2, 3), keepdim=True).sqrt().clamp(min=1e-8) / _WEIGHT_RMS
        self.weight, self.bias = nn.Parameter(weight / gain), nn.Parameter(folded.bias.detach())
        self.register_buffer("gain", gain)
        self.stride, self.padding, self.groups = conv.stride, conv.padding, conv.groups

    def forward(self, x: Tensor) -> Tensor:
        weight = self.weight * self.gain
        return functional.conv2d(x, weight, self.bias, self.stride, self.padding, 1, self.groups)


class Trunk(nn.Module):
    """The first layers of a network, which learn at their own rate."""

    def standardise(self, crops: Tensor) -> None:
        """Fit whatever depends on the data, before the first step."""

    def freeze_early(self, *, pretrained: bool) -> None:
        """Fix the first layers. `pretrained` says whether the run starts from a checkpoint."""


class Backbone(Trunk):
    """From RGB less 128 to features at stride 8 and, if it is `deep`, at stride 16."""

    mean: Tensor
    spread: Tensor

    def __init__(self, *, pretrained: bool, deep: bool = True) -> None:
        super().__init__()
        try:
            model: Any = timm.create_model(NAME, pretrained=pretrained)
        except OSError as error:
            raise InputError(
                f"cannot download {NAME} from Hugging Face; `--from default` needs no download"
            ) from error
        stem = FoldedConv(model.conv_stem, model.bn1)
        # ImageNet's normalisation goes into the first convolution.
        mean, std = (torch.tensor(model.pretrained_cfg[key]) * 255 for key in ("mean", "std"))
        with torch.no_grad():
            stem.weight.div_((std / 64)[:, None, None])
            stem.gain.div_(64)
            stem.bias.add_((stem.weight * stem.gain).sum((2, 3)) @ (128 - mean))
        self.early = nn.Sequential(stem, nn.ReLU(inplace=True), *model.blocks[:2])
        self.late = model.blocks[2] if deep else nn.Sequential()
        self.register_buffer("mean", torch.zeros(COARSE_CHANNELS, 1, 1))
        self.register_buffer("spread", torch.ones(COARSE_CHANNELS, 1, 1))
        modules: list[Any] = list(self.modules())
        for module in modules:
            for name in ("bn", "bn1"):
                if norm := getattr(module, name, None):
                    module.conv = FoldedConv(module.conv, norm)
                    setattr(module, name, norm.act)

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        fine = self.early(crops)
        return fine, self.late(fine)

    @torch.no_grad()
    def standardise(self, crops: Tensor) -> None:
        """Measure the pretrained stride-16 channels, whose scales differ thirtyfold."""
        if not self.late:
            return
        coarse = self.late(self.early(crops))
        spread = coarse.std((0, 2, 3))
        self.mean[:, 0, 0] = coarse.mean((0, 2, 3))
        self.spread[:, 0, 0] = (spread * spread.median()).sqrt()

    def freeze_early(self, *, pretrained: bool) -> None:
        """Fix every layer that runs at stride 8 or finer; their gradients cost the most."""
        self.early.requires_grad_(False)
        for first in self.late[:1]:
            for module in (first.dw_start, first.pw_exp, first.dw_mid):
                module.requires_grad_(False)
