"""`default`'s `refined` preset: a second stage that looks closely at the chosen box's edges."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from keepsight.core.box import size_of
from keepsight.training.data.batches import Batch
from keepsight.training.networks.backbone import FINE_CHANNELS
from keepsight.training.networks.base import Pass
from keepsight.training.networks.boxes import generalised_overlap, mean_where
from keepsight.training.networks.default import (
    WIDTH,
    DefaultNetwork,
    SearchMaps,
    TemplateFeatures,
    as_rows,
    lattice,
)
from keepsight.training.networks.layers import unit

_CHANNELS, _POINTS, _HIDDEN = 16, 8, 128
_BINS, _REACH = 13, 0.36  # an edge moves by up to this share of the box's side
_PROPOSALS = 4  # for each search in training


class RefinedNetwork(DefaultNetwork):
    """Samples a map at stride 8 around a box, for each edge's distribution and the box's overlap.

    It trains on the rare cases too, and on templates that are blended as the tracker's are.
    """

    points: Tensor
    shifts: Tensor

    def __init__(self, preset: str, *, pretrained: bool) -> None:
        super().__init__(preset, pretrained=pretrained)
        self.framings = [framing._replace(rare=0.07) for framing in self.framings]
        self.register_buffer("points", lattice(torch.linspace(-0.7, 0.7, _POINTS)), False)
        self.register_buffer("shifts", torch.linspace(-_REACH, _REACH, _BINS), False)
        self.detail_fine = unit(FINE_CHANNELS, 32, 1)
        self.detail_match = unit(len(self.box_points), 32, 1)
        self.detail_trunk = unit(WIDTH, 32, 1)
        self.detail = nn.Sequential(nn.ReLU(), unit(32, _CHANNELS, 3), nn.ReLU())
        self.edges = nn.Sequential(
            nn.Linear(_CHANNELS * _POINTS**2, _HIDDEN),
            nn.ReLU(),
            nn.Linear(_HIDDEN, _HIDDEN),
            nn.ReLU(),
            nn.Linear(_HIDDEN, 4 * _BINS + 1),
        )

    def detail_map(self, maps: SearchMaps) -> Tensor:
        context = functional.interpolate(self.detail_trunk(maps.trunk), scale_factor=2.0)
        local = self.detail_fine(maps.fine) + self.detail_match(maps.fine_match)
        return self.detail(local + context)

    def refine(self, detail: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Refine (batch, proposals, 4) boxes, given as centre and size in the crop.

        Returns the new boxes, the logits of each edge's shift, and the log odds of the overlap
        that the new box has with the target.
        """
        centres, sizes = boxes[..., :2], boxes[..., 2:]
        # Cell i lies at pixel 8i + 0.5, which is 3.5 short of where grid_sample puts it.
        places = centres[:, :, None] + self.points * sizes[:, :, None] + 3.5
        grid = places / (4 * detail.shape[-1]) - 1
        sampled = functional.grid_sample(detail.float(), grid, align_corners=False)
        answer = self.edges(as_rows(sampled).reshape(*boxes.shape[:2], -1)).float()
        logits = answer[..., 1:].unflatten(2, (4, _BINS))
        low, high = (logits.softmax(3) * self.shifts).sum(3).chunk(2, 2)
        refined = torch.cat([centres + sizes * (low + high) / 2, sizes * (1 + high - low)], 2)
        return refined, logits, answer[..., 0]

    def loss_and_score(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The score is the mean overlap of the best cell's refined box, where the target shows."""
        maps = self.search(batch.searches, self._blended_templates(batch))
        loss, best = self.search_loss(batch, maps)

        # The best cell's box, and less exact ones. Where that cell is wrong, these are the truth's.
        near = generalised_overlap(best, batch.boxes)[0][:, None] > 0.3
        start = torch.where(near | (batch.present[:, None] == 0), best, batch.boxes)[:, None]
        noise = torch.randn(len(best), _PROPOSALS - 1, 4, device=best.device) * 0.07
        centres, sizes = start[..., :2], start[..., 2:]
        moved = [centres + noise[..., :2] * sizes, sizes * (1.5 * noise[..., 2:]).exp()]
        proposals = torch.cat([best[:, None], torch.cat(moved, 2)], 1)
        refined, logits, quality = self.refine(self.detail_map(maps), proposals)

        truth, present = batch.boxes[:, None], batch.present[:, None]
        shifts = (_corners(truth) - _corners(proposals)) / proposals[..., 2:].repeat(1, 1, 2)
        distance = (shifts.clamp(-_REACH, _REACH)[..., None] - self.shifts).abs()
        two_bins = (1 - distance * (_BINS - 1) / (2 * _REACH)).clamp(min=0)
        edge_loss = -(two_bins * logits.log_softmax(3)).sum(3).mean(2)
        overlap, generalised = generalised_overlap(refined, truth)
        on_target = present * (generalised_overlap(proposals, truth)[0] > 0.3)
        loss = loss + mean_where(0.3 * edge_loss + 2 * (1 - generalised), on_target)
        loss += functional.binary_cross_entropy_with_logits(quality, overlap.detach() * present)
        return loss, mean_where(overlap.detach()[:, 0], batch.present)

    def _blended_templates(self, batch: Batch) -> TemplateFeatures:
        """A scene's second search has half of its template from the tracker's box in the first."""
        side, taught = self.grid.template, batch.taught[::2]
        centres, sizes = taught[:, :2] + taught[:, 2:] / 2, taught[:, 2:]
        scale = (size_of(sizes[:, 0], sizes[:, 1]) / self.grid.target)[:, None]
        steps = lattice(torch.arange(0.5 - side / 2, side / 2, device=taught.device))
        places = centres[:, None] + steps * scale[:, None]
        grid = (places * 2 / batch.searches.shape[-1] - 1).unflatten(1, (side, side))
        recent = functional.grid_sample(batch.searches[::2], grid, align_corners=False)
        both = self.template(
            torch.cat([batch.templates, recent]), torch.cat([batch.template_sizes, sizes / scale])
        )
        parts = []
        for name, part in both._asdict().items():
            first, later = part.chunk(2)
            share = (batch.present[::2] / 2).view(-1, *[1] * (part.ndim - 1))
            blended = first + share * (later - first)
            if name.endswith("_keys"):
                blended = functional.normalize(blended, dim=2)
            parts.append(torch.stack([first, blended], 1).flatten(0, 1))
        return TemplateFeatures(*parts)

    def search_outputs(self, maps: SearchMaps, weights: Tensor) -> dict[str, Tensor]:
        return super().search_outputs(maps, weights) | {"detail": self.detail_map(maps)}

    def passes(self) -> dict[str, Pass]:
        def refine(detail: Tensor, box: Tensor) -> tuple[Tensor, Tensor]:
            refined, _, quality = self.refine(detail, box)
            return refined, quality.sigmoid()

        cells = self.grid.search // 8
        example = torch.zeros(1, _CHANNELS, cells, cells), torch.ones(1, 1, 4)
        names = ["detail", "box"], ["refined", "overlap"]
        return super().passes() | {"refine": Pass(refine, example, *names, side_step=2)}


def _corners(boxes: Tensor) -> Tensor:
    centres, sizes = boxes.chunk(2, -1)
    return torch.cat([centres - sizes / 2, centres + sizes / 2], -1)
