"""What training minimises, and the score that it reports."""

import torch
from torch import Tensor
from torch.nn import functional

from keepsight.core.grid import STRIDE
from keepsight.training.batches import Batch
from keepsight.training.network import Network, Template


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


def loss_and_overlap(network: Network, batch: Batch) -> tuple[Tensor, Tensor]:
    """The loss, and the mean overlap of the best cell's box over pairs that show the target."""
    template = network.template(batch.templates, batch.template_sizes)
    template = Template(*(part.repeat_interleave(2, 0) for part in template))
    trunk, boxes, features = network.search(batch.searches, template)
    boxes = boxes + batch.anchors
    # Each of a scene's two frames is searched with the filter that the other one taught.
    weights = network.solve_filter(features, batch.filter_goals)
    logits = network.logits(trunk, features, weights.unflatten(0, (-1, 2)).flip(1).flatten(0, 1))

    truth, present = batch.boxes[:, None], batch.present[:, None]
    distance = ((batch.anchors[:, :2] - truth[..., :2]) / STRIDE).square().sum(2)
    classes = torch.cat([(distance / -0.4).softmax(1) * present, 1 - present], 1)
    class_loss = functional.cross_entropy(functional.pad(logits, (0, 1)), classes)

    overlap, generalised = generalised_overlap(boxes, truth)
    centre_error = ((boxes[..., :2] - truth[..., :2]) / network.grid.target).abs().sum(2)
    size_error = (boxes[..., 2:] / truth[..., 2:]).log().abs().sum(2)
    cell_loss = 2 * (1 - generalised) + 2 * centre_error + size_error
    count = present.sum().clamp(min=1)
    box_loss = (cell_loss * (distance / -0.8).softmax(1) * present).sum() / count

    best = overlap.detach().gather(1, logits.argmax(1, keepdim=True))
    return class_loss + 1.5 * box_loss, (best * present).sum() / count
