"""The second paper's two further stages of training. See docs/cfnet.md."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from keepsight.training.data.batches import Batch
from keepsight.training.data.patches import Patches, make_patches
from keepsight.training.networks.backbone import Backbone
from keepsight.training.networks.base import Draw
from keepsight.training.networks.boxes import mean_where
from keepsight.training.networks.siamfc import CHANNELS, CFNet, SiamFC

_PULL = 0.5  # the weight of the distance to the reference, beside the logistic loss


class MultiDomain(SiamFC):
    """MDNet: shared layers, then a branch for each video that tells its target from the rest."""

    score_name = "accuracy"

    def __init__(self, preset: str, videos: int, *, pretrained: bool) -> None:
        super().__init__(preset, pretrained=pretrained)
        if preset == "vgg-m":
            self.side, cells, width = 107, 512 * 9, 512
            last = [nn.MaxPool2d(3, 2), nn.Conv2d(256, 512, 3), nn.ReLU()]
        else:
            self.side, cells, width = 65, CHANNELS * 9, 128
            last = [nn.ReLU(), nn.AvgPool2d(3)]
        self.dense = nn.Sequential(
            *last,
            nn.Flatten(),
            *(nn.Linear(cells, width), nn.ReLU(), nn.Dropout(0.5)),
            *(nn.Linear(width, width), nn.ReLU(), nn.Dropout(0.5)),
        )
        # All start equal, so that a video trains the shared layers from its first batch.
        self.branches = nn.Parameter((torch.randn(2, width + 1) * 0.05).repeat(videos, 1, 1))

    def draws(self, frame_gap: int) -> list[Draw]:
        return [partial(make_patches, self.side, self.crops.target)]

    def shared(self, patches: Tensor) -> Tensor:
        mobile = isinstance(self.backbone, Backbone)
        return self.dense(self.embed(patches) if mobile else self.backbone(patches))

    def loss_and_score(self, batch: Patches) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        branch = self.branches[batch.video]
        logits = functional.linear(self.shared(batch.pixels), branch[:, 1:], branch[:, 0])
        right = logits.argmax(1) == batch.labels
        return functional.cross_entropy(logits, batch.labels), right.float().mean()


class References(SiamFC):
    """Templates are reference blocks, and the target's features elsewhere are pulled to theirs."""

    def __init__(self, preset: str, *, pretrained: bool) -> None:
        super().__init__(preset, pretrained=pretrained)
        self.framings = [framing._replace(references=True) for framing in self.framings]

    def loss_and_score(self, batch: Batch) -> tuple[Tensor, Tensor]:
        template, search = self.embed(batch.templates), self.embed(batch.searches)
        loss, score = self._pair_loss(template, search, batch)
        sizes = batch.template_sizes
        boxes = torch.cat([torch.full_like(sizes, self.crops.template / 2), sizes], 1)
        reference = self._pooled(template.detach(), boxes).repeat_interleave(2, 0)
        distance = 1 - functional.cosine_similarity(self._pooled(search, batch.boxes), reference)
        return loss + _PULL * mean_where(distance, batch.present), score

    def _pooled(self, features: Tensor, boxes: Tensor) -> Tensor:
        """The mean feature over each box's inner part."""
        steps = torch.linspace(-0.3, 0.3, 4).to(boxes)
        points = boxes[:, None, :2] + torch.cartesian_prod(steps, steps) * boxes[:, None, 2:]
        grid = (points - self.crops.search / 2) / (4 * self.cells)  # half the map, at stride 8
        return functional.grid_sample(features, grid[:, None], align_corners=False).mean((2, 3))


class FilterReferences(References, CFNet):
    """The same stage, through the filter layer."""
