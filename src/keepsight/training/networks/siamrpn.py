"""The first paper's network and loss. docs/siamrpn-kalman.md maps its equations to this code."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from keepsight.methods.siamrpn.anchors import CROPS, RATIOS, SHARPNESS, anchors, decode, encode
from keepsight.training.data.batches import Batch
from keepsight.training.data.scenes import Framing
from keepsight.training.networks.backbone import Backbone
from keepsight.training.networks.base import Network, Pass
from keepsight.training.networks.boxes import generalised_overlap, mean_where
from keepsight.training.networks.embedding import Neck, alexnet
from keepsight.training.networks.layers import correlate

_POSITIVE_ABOVE, _NEGATIVE_BELOW = 0.6, 0.3
_NEGATIVES = 48  # that count, in one pair
_SIGMA, _LAMBDA = 3.0, 2.0  # of equations 7 and 8


class Branch(nn.Module):
    """Equation 3 or 4: the template becomes 4x4 kernels, which the search is correlated with."""

    def __init__(self, channels: int, width: int, values: int) -> None:
        super().__init__()
        self._width = width
        self.to_kernels = nn.Conv2d(channels, values * len(RATIOS) * width, 3)
        self.to_maps = nn.Conv2d(channels, width, 3)
        self.bias = nn.Parameter(torch.zeros(values, len(RATIOS), 1))

    def kernels(self, template: Tensor) -> Tensor:
        return self.to_kernels(template).unflatten(1, (-1, self._width)) / (2 * self._width)

    def forward(self, search: Tensor, kernels: Tensor) -> Tensor:
        """(batch, anchors, values)."""
        responses = correlate(self.to_maps(search), kernels).flatten(2)
        return (responses.unflatten(1, (-1, len(RATIOS))) + self.bias).flatten(2).mT

    @torch.no_grad()
    def start_as_similarity(self) -> None:
        """Initialise as equation 2's similarity, which random weights would be slow to learn."""
        same = nn.init.dirac_(torch.empty_like(self.to_maps.weight))
        self.to_maps.weight.mul_(0.3).add_(same)
        weights = self.to_kernels.weight.mul_(0.1).view(2, len(RATIOS), *same.shape)
        weights[0] -= same / 3
        weights[1] += same / 3
        self.bias[0] = 2


class SiamRPN(Network):
    def __init__(self, preset: str, *, pretrained: bool) -> None:
        super().__init__()
        full = Framing(CROPS, reach=64)
        if preset == "alexnet":
            self.backbone, channels, width = alexnet(), 256, 256
            self.framings = [full]
        else:
            self.backbone, channels, width = Backbone(pretrained=pretrained), 48, 32
            self.neck = Neck(channels, deep=True)
            # The network is convolutional, so it can learn on searches of half the area.
            small = Framing(CROPS._replace(search=175), reach=46, size_error=1.3)
            self.framings = [small]
        self.classes, self.offsets = Branch(channels, width, 2), Branch(channels, width, 4)
        self.classes.start_as_similarity()
        with torch.no_grad():
            self.offsets.to_kernels.weight.mul_(0.2)

    def embed(self, crops: Tensor) -> Tensor:
        """6x6 cells for a template and 22x22 for a search: equation 1's function."""
        if not isinstance(self.backbone, Backbone):
            return self.backbone(crops)
        # MobileNet pads, so cut off the border that AlexNet loses; a small search keeps more.
        side = crops.shape[-1]
        border = 5 if side in (CROPS.template, CROPS.search) else 2
        kept = slice(border, (side + 1) // 8 - border)
        return self.neck(self.backbone, crops)[..., kept, kept]

    def template(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        features = self.embed(crops)
        return self.classes.kernels(features), self.offsets.kernels(features)

    def search(self, crops: Tensor, classes: Tensor, offsets: Tensor) -> tuple[Tensor, Tensor]:
        """For each anchor, its log odds of being the target, and its offsets to the box."""
        features = self.embed(crops)
        background, target = self.classes(features, classes).unbind(2)
        return target - background, self.offsets(features, offsets)

    def loss_and_score(self, batch: Batch) -> tuple[Tensor, Tensor]:
        kernels = (each.repeat_interleave(2, 0) for each in self.template(batch.templates))
        logits, offsets = self.search(batch.searches, *kernels)
        origins = anchors(math.isqrt(logits.shape[1] // len(RATIOS)), batch.searches.shape[-1])
        truth, present = batch.boxes[:, None], batch.present[:, None] > 0

        positive, negative = assign_labels(logits.new_tensor(origins), truth, present)
        # Each pair weighs the same, or the rare sizes, which have few positives, would be unlearnt.
        positives = positive / positive.sum(1, keepdim=True).clamp(min=1)
        # Negatives drawn at random are nearly all easy, so take those that score highest.
        hardest = logits.detach().masked_fill(~negative, -math.inf).topk(_NEGATIVES).indices
        negatives = torch.zeros_like(logits).scatter(1, hardest, 1) * negative
        # Cross-entropy over two classes, from their log odds.
        missed, mistaken = functional.softplus(-logits), functional.softplus(logits)
        class_loss = (mean_where(missed, positives) + mean_where(mistaken, negatives)) / 2

        goals = offsets.new_tensor(encode(truth.cpu().numpy(), origins))
        errors = functional.smooth_l1_loss(offsets, goals, reduction="none", beta=_SIGMA**-2)
        loss = class_loss + _LAMBDA * mean_where(errors.sum(2), positives)  # equations 5 and 8

        best = logits.argmax(1)
        chosen = offsets.detach()[torch.arange(len(best)), best].cpu().numpy()
        boxes = truth.new_tensor(decode(chosen, origins[best.tolist()]))
        return loss, mean_where(generalised_overlap(boxes, batch.boxes)[0], batch.present)

    def passes(self) -> dict[str, Pass]:
        first, later = (torch.zeros(1, 3, side, side) for side in CROPS[:2])
        kernels, names = self.template(first), ["class_kernels", "offset_kernels"]

        def search(*inputs: Tensor) -> tuple[Tensor, Tensor]:
            logits, offsets = self.search(*inputs)
            return logits.sigmoid(), offsets

        return {
            "template": Pass(self.template, (first,), ["crop"], names),
            "search": Pass(search, (later, *kernels), ["crop", *names], ["scores", "offsets"]),
        }

    def description(self) -> dict[str, object]:
        return {"crops": CROPS._asdict(), "sharpness": SHARPNESS}


def assign_labels(origins: Tensor, truth: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
    """Which anchors are positive and which negative. The best is positive even below 0.6."""
    overlaps = generalised_overlap(origins, truth)[0] * present
    positive = (overlaps > _POSITIVE_ABOVE) | (overlaps == overlaps.amax(1, keepdim=True)) & present
    return positive, (overlaps < _NEGATIVE_BELOW) & ~positive
