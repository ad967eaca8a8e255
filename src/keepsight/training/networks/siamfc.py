"""The second paper's network, with and without its filter. See docs/cfnet.md."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from keepsight.core.box import size_of
from keepsight.core.crop import Crops, middle
from keepsight.training.data.batches import Batch
from keepsight.training.data.scenes import Framing
from keepsight.training.filter_layer import FilterLayer
from keepsight.training.networks.backbone import Backbone
from keepsight.training.networks.base import Network, Pass
from keepsight.training.networks.boxes import mean_where
from keepsight.training.networks.embedding import Neck, vgg_m
from keepsight.training.networks.layers import correlate, unit

CHANNELS, STRIDE = 32, 8
_POSITIVE_PIXELS = 8
_SIZE_TOLERANCE = 0.2  # the log of the error in size at which a positive cell counts 60%


class SiamFC(Network):
    """Two branches that share weights. The template's middle is correlated with the search."""

    score_name = "precision"

    def __init__(self, preset: str, *, pretrained: bool) -> None:
        super().__init__()
        self.neck: nn.Module
        if preset == "vgg-m":
            self.backbone, self.neck = vgg_m(), unit(256, CHANNELS)
            self.crops, self.cells, self.kept = Crops(255, 255, 63.5), 29, 9
        else:
            deep = preset == "mobile"
            self.backbone = Backbone(pretrained=pretrained, deep=deep)
            self.neck = Neck(CHANNELS, deep=deep)
            self.crops, self.cells, self.kept = Crops(145, 145, 45.0), 19, 7
        reach = (self.cells - self.kept) * STRIDE * 0.42
        self.framings = [Framing(self.crops, reach, size_error=0.6)]
        self.log_scale = nn.Parameter(torch.tensor(2.0))
        self.bias = nn.Parameter(torch.tensor(-2.0))

    def embed(self, crops: Tensor) -> Tensor:
        if isinstance(self.backbone, Backbone):
            return self.neck(self.backbone, crops)
        return self.neck(self.backbone(crops))

    def kernel(self, template: Tensor) -> Tensor:
        return middle(template, self.kept) / (CHANNELS * self.kept**2)

    def logits(self, search: Tensor, kernel: Tensor) -> Tensor:
        """Equation 5."""
        return self.log_scale.exp() * correlate(search, kernel[:, None])[:, 0] + self.bias

    def loss_and_score(self, batch: Batch) -> tuple[Tensor, Tensor]:
        return self._pair_loss(self.embed(batch.templates), self.embed(batch.searches), batch)

    def _pair_loss(self, template: Tensor, search: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        """The class-balanced logistic loss, and how often the best cell is a positive one."""
        logits = self.logits(search, self.kernel(template).repeat_interleave(2, 0))
        cells = logits.shape[-1]
        places = (torch.arange(cells).to(logits) - cells // 2) * STRIDE + self.crops.search / 2
        x, y = (places - batch.boxes[:, :2, None]).unbind(1)
        near = (torch.hypot(x[:, None], y[:, :, None]) <= _POSITIVE_PIXELS).flatten(1)
        positive, logits = near * batch.present[:, None], logits.flatten(1)
        missed, mistaken = functional.softplus(-logits), functional.softplus(logits)
        # Scale is found by trying several, which works only if a wrong one scores less.
        width, height = batch.boxes[:, 2:].unbind(1)
        size = size_of(width, height)
        fit = ((size / self.crops.target).log() / _SIZE_TOLERANCE).square().div(-2).exp()[:, None]
        # Nearly all negatives are easy, so each weighs as much as it is believed.
        negative = (1 - positive) * logits.detach().sigmoid()
        on_target = mean_where(fit * missed + (1 - fit) * mistaken, positive)
        loss = (on_target + mean_where(mistaken, negative)) / 2
        hits = positive.gather(1, logits.argmax(1, keepdim=True))[:, 0]
        return loss, mean_where(hits, batch.present)

    def passes(self) -> dict[str, Pass]:
        crop = torch.zeros(1, 3, self.crops.search, self.crops.search)
        features = self.embed(crop).contiguous()
        example = (features, middle(features, self.kept).contiguous())
        return {
            "embed": Pass(self.embed, (crop,), ["crop"], ["features"]),
            "score": Pass(self.logits, example, ["features", "kernel"], ["logits"]),
        }

    def description(self) -> dict[str, object]:
        side, _, target = self.crops
        return {"side": side, "target": target, "stride": STRIDE, "kept": self.kept}


class CFNet(SiamFC):
    """The template's branch passes through the filter layer."""

    def __init__(self, preset: str, *, pretrained: bool) -> None:
        super().__init__(preset, pretrained=pretrained)
        self.filter = FilterLayer(self.cells, self.kept, sigma=1.0, ridge=2.0)
        nn.init.constant_(self.log_scale, 2.5)

    def kernel(self, template: Tensor) -> Tensor:
        return self.filter(template)

    def description(self) -> dict[str, object]:
        return super().description() | {"sigma": self.filter.sigma, "ridge": self.filter.ridge}
