"""Scenes: a template, and two later frames of the same target among the same look-alikes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from keepsight.core.box import Box
from keepsight.core.crop import PADDING, Crops
from keepsight.training.data.camera import Camera, random_gain
from keepsight.training.data.pack import View, rounded_outline
from keepsight.training.data.poses import Placement, Points, Pose
from keepsight.training.data.training_set import TrainingSet


class Framing(NamedTuple):
    """How a network wants its scenes shot."""

    crops: Crops
    reach: float  # how far the target may be from the middle of a search, in pixels
    size_error: float = 1.0  # how much its size there may differ from `crops.target`
    references: bool = False  # whether templates are the clearest views, left clear
    rare: float = 0.0  # the chance of each rare case: any turn, a tiny target, and so on


@dataclass(frozen=True)
class Shot:
    """A crop, the target's box in it, and the box that the online filter is taught from it."""

    pixels: Tensor
    box: Box
    present: bool
    taught: Box


@dataclass
class _Extra:
    """An object that keeps the target company through a scene."""

    view: View
    pose: Pose
    gain: Tensor
    size: float  # in target sizes
    in_front: bool
    offset: Points  # in target sizes or, if it is `crossing`, in the box's width and height
    crossing: bool = False


class Scene:
    """The random choices that a scene's three shots share.

    `props` are views of other objects, to serve as backgrounds and occluders. `gap` is the most
    frames that may lie between the template and a search.
    """

    def __init__(
        self,
        rng: Generator,
        training_set: TrainingSet,
        props: Sequence[View],
        framing: Framing,
        gap: int,
    ) -> None:
        self._rng, self._props, self._framing = rng, props, framing
        source = training_set.source(rng)
        track = source.track(rng)
        self._views = source.scene_views(rng, track, gap, reference=framing.references)
        target = self._views[0]
        self._still = all(view is target for view in self._views)
        has_mask = target.mask is not None
        has_parts = self._still and has_mask
        is_part = has_parts and (self._chance(0.22) or self._rarely())
        self._part = self._random_part() if is_part else None
        self._liftable = has_mask and self._part is None  # so others can be put behind it in place
        # An object that fills its photo is too easy to find in place.
        roomy = min(target.pixels.shape[1:]) > 2.3 * Box.bounding(target.outline).size
        cut_out = (0.55 if self._still else 0.3) if roomy or self._part is not None else 0.88
        self._cut_out = self._chance(cut_out if has_mask else 0.12)
        self._margins = rng.normal(-0.025, 0.055, 4).clip(-0.2, 0.2) * self._chance(0.6)
        self._camera = Camera.random(rng)
        if self._rarely():
            self._camera = replace(self._camera, exposure_swing=1.2)
        if self._rarely():  # a target of 6 to 15 pixels
            resolution = rng.uniform(6, 15) / framing.crops.target
            self._camera = replace(self._camera, resolution=resolution)
        self._backdrop = self._random_backdrop()
        self._drift = np.zeros(2)
        own_gain = random_gain(rng, 0.1, 0.05)
        if self._chance(0.15):  # a faint target: much the colour of what is behind it
            behind = self._backdrop[0].pixels.mean((1, 2), keepdim=True) + 8
            own_gain = (behind / target.colour).clamp(0.4, 2.5)

        self._gains = [own_gain] * 3
        # A still has no second pose, but another object of its kind, in its colours, stands in.
        double = source.look_alike(rng, track)
        if (
            has_parts
            and self._cut_out
            and self._part is None
            and double is not None
            and self._chance(0.1)
        ):
            self._views[0] = source.view(rng, double)
            self._gains[0] = (target.colour * own_gain / self._views[0].colour).clamp(0.4, 2.5)

        self._extras = []
        for _ in range(rng.choice([0, 1, 2, 3] if self._cut_out else [0, 0, 1, 2])):
            other = source.look_alike(rng, track)
            if other is None or self._chance(0.15):
                view, gain = target, random_gain(rng, 0.25, 0.25)
            else:
                view = source.view(rng, other)
                match = target.colour * (own_gain if self._cut_out else 1) / view.colour
                gain = match.clamp(0.4, 2.5) if self._chance(0.45) else random_gain(rng, 0.1, 0.05)
            in_front = not (self._cut_out or self._liftable) or self._chance(0.35)
            size = rng.lognormal(0, 0.2)
            self._extras.append(_Extra(view, Pose.random(rng), gain, size, in_front, np.zeros(2)))

    def shots(self) -> list[Shot]:
        """The template, then the two searches."""
        rng, framing, crops = self._rng, self._framing, self._framing.crops
        change = rng.uniform(0.1, 1.1) * (1 if self._still else 0.45)
        # Bending enlarges a box. Were only searches bent, the network would learn to enlarge boxes.
        plain = Pose.random(rng)
        if self._rarely():
            plain = replace(plain, angle=rng.uniform(-np.pi, np.pi))
        first, later = plain.changed(rng, 0.7 * change), plain.changed(rng, 0.65 * change)
        if self._rarely():
            later = replace(later, angle=rng.uniform(-np.pi, np.pi))
        self._scatter_extras()
        centre = crops.template / 2 + rng.normal(0, 0.5, 2)
        shots = [self._shoot(0, first, centre, crops.target, present=True)]

        if self._chance(0.4):
            self._backdrop = self._random_backdrop()
        gone = self._chance(0.04)  # from both frames, so that the filter learns what stays
        for index, scatter in ((1, 1), (2, 0.4)):
            pose = later.changed(rng, 0.3 * change)
            # What was behind the target stays in view, and must not be taken for it.
            self._drift += self._direction(0, 10 if gone else 75 if self._chance(0.7) else 20)
            if self._chance(scatter):
                self._scatter_extras()
            error = rng.normal(0, 0.33 if self._chance(0.25) else 0.15)
            size = crops.target * np.exp(np.clip(error, -0.75, 0.7) * framing.size_error)
            reach = framing.reach * (1 if self._chance(0.5) else 0.53)
            centre = crops.search / 2 - 2 + rng.uniform(-reach, reach, 2)
            if self._rarely():  # at the rim of the search
                centre[rng.integers(2)] = rng.choice([-1, 1]) * rng.uniform(6, 20) % crops.search
            present = not gone and not self._chance(0.11)
            shots.append(self._shoot(index, pose, centre, size, present=present))
        return shots

    def _chance(self, probability: float) -> bool:
        return bool(self._rng.random() < probability)

    def _rarely(self) -> bool:
        """Draws no number for a framing without rare cases, whose pairs so stay the same."""
        return bool(self._framing.rare) and self._chance(self._framing.rare)

    def _prop(self) -> View:
        """With few tracks a prop is often the target itself, which must not appear unlabelled."""
        prop = self._props[int(self._rng.integers(len(self._props)))]
        return prop.erased if prop.track == self._views[1].track else prop

    def _direction(self, nearest: float, farthest: float) -> Points:
        angle = self._rng.uniform(0, 2 * np.pi)
        return np.array([np.cos(angle), np.sin(angle)]) * self._rng.uniform(nearest, farthest)

    def _random_part(self) -> Points:
        """The outline of a piece of the object; often its top, which is a person's head."""
        rng, view = self._rng, self._views[0]
        whole = Box.bounding(view.outline)
        side = min(whole.width, whole.height) * rng.uniform(0.45, 0.85)
        width, height = side * rng.lognormal((-0.05, 0.05), 0.2)
        inside = np.argwhere(view.silhouette[0].numpy() > 0.4)
        if len(inside) == 0:
            return view.outline
        y, x = map(float, inside[rng.integers(len(inside))])
        if self._chance(0.4):
            x, y = inside[: len(inside) // 10 + 1, 1].mean(), whole.y + height / 2
        return rounded_outline(Box.around(x, y, width, height))

    def _random_backdrop(self) -> tuple[View, Pose, float, Points]:
        view = self._prop()
        size = Box.bounding(view.outline).size * self._rng.uniform(0.55, 1.5)
        return view, Pose.random(self._rng), size, self._direction(0, 110)

    def _scatter_extras(self) -> None:
        for extra in self._extras:
            # The box must not grow over a look-alike that passes just behind the target.
            extra.crossing = not extra.in_front and self._chance(0.35)
            reach = (0.3, 0.85) if extra.crossing else (0.75 if extra.in_front else 0.45, 1.8)
            extra.offset = self._direction(*reach)

    def _shoot(self, index: int, pose: Pose, centre: Points, size: float, *, present: bool) -> Shot:
        rng, is_search = self._rng, index > 0
        side = self._framing.crops.search if is_search else self._framing.crops.template
        flaws = 0 if self._framing.references else 0.04  # the chance of each in a template
        target = Placement(self._views[index], pose, centre, size, self._part, self._margins)
        taught = target.box

        in_frame = None
        if self._cut_out or (not present and self._chance(0.4)):
            canvas = self._paint_backdrop(centre, side)
        else:
            canvas, within = target.picture(side)
            if self._chance(0.25):
                in_frame = within
            elif within.min() == 0:
                canvas = self._paint_backdrop(centre, side).lerp_(canvas, within)
            if not present:
                self._hide(canvas, target)

        for in_front in (False, True):
            if in_front and self._cut_out and present:
                target.paste(canvas, self._gains[index] * random_gain(rng, 0.1, 0.02))
            elif in_front and present and not all(extra.in_front for extra in self._extras):
                target.paste(canvas)
            for extra in self._extras:
                if extra.in_front == in_front:
                    unit = target.box[2:] if extra.crossing else size
                    place = centre + (extra.offset + rng.normal(0, 0.08, 2)) * unit
                    posed = extra.pose.changed(rng, 0.4)
                    other = Placement(extra.view, posed, place, size * extra.size)
                    other.paste(canvas, extra.gain)
                    if self._chance(0.02 if present else 0.3):
                        taught = other.box
        if self._chance(0.24 if is_search else flaws):
            self._occlude(canvas, target.box)
        if not present and self._chance(0.08):
            canvas.fill_(rng.choice([0, rng.uniform(0, 255)]))

        canvas = self._camera.shoot(rng, canvas, shake=0.16 if is_search else flaws) - PADDING
        if in_frame is not None:
            canvas *= in_frame
        elif self._chance(0.2):
            self._cut_frame_edge(canvas, target.box)
        # The filter learns from the tracker's own boxes, which are a little off.
        error = rng.normal(0, 0.2 if self._chance(0.1) else 0.06, 2) * taught[2:]
        taught = Box.around(*(error + taught.centre), *rng.lognormal(0, 0.08, 2) * taught[2:])
        return Shot(canvas, target.box, present, taught)

    def _paint_backdrop(self, centre: Points, side: int) -> Tensor:
        view, pose, size, offset = self._backdrop
        place = centre + offset + self._drift
        return Placement(view, pose, place, size).picture(side)[0]

    def _occlude(self, canvas: Tensor, box: Box) -> None:
        """Put one object partly over the target, or a few small ones anywhere over it."""
        rng, prop, debris = self._rng, self._prop(), self._chance(0.2)
        for _ in range(4 if debris else 1):
            place = box.centre + self._direction(0 if debris else 0.35, 0.8) * box[2:]
            size = box.size * (rng.uniform(0.25, 0.55) if debris else rng.uniform(0.5, 1.2))
            Placement(prop, Pose.random(rng), place, size).paste(canvas)

    def _hide(self, canvas: Tensor, target: Placement) -> None:
        """Cover the target and leave its surroundings, which must not be taken for it."""
        box, side = target.box, canvas.shape[1]
        cover = self._paint_backdrop(np.array(box.centre), side)
        if self._chance(0.5):  # in the colours of the place
            cover *= (canvas.mean((1, 2), True) + 8) / (cover.mean((1, 2), True) + 8)
        reach = np.multiply(box[2:], 0.5 + self._rng.exponential(0.2, (2, 2)))
        corners = np.rint([box.centre - reach[0], box.centre + reach[1]]).clip(0).astype(int)
        (left, top), (right, bottom) = corners.tolist()
        canvas[:, top:bottom, left:right] = cover[:, top:bottom, left:right]

    def _cut_frame_edge(self, canvas: Tensor, box: Box) -> None:
        """Blank one side of the crop, as when the target is near the edge of the frame."""
        axis = int(self._rng.integers(2))
        reach = box[2 + axis] * self._rng.uniform(0.1, 1.5)
        along = canvas if axis else torch.transpose(canvas, 1, 2)
        if self._chance(0.5):
            along[:, max(0, round(box.centre[axis] + reach)) :] = 0
        else:
            along[:, : max(0, round(box.centre[axis] - reach))] = 0
