"""What the `default` method does with each frame. docs/architecture.md gives the reasons."""

import math
from pathlib import Path

import numpy as np

from keepsight.core.bounds import Bounds
from keepsight.core.box import Box, overlap
from keepsight.core.crop import Window
from keepsight.core.estimate import Estimate, Status, logistic
from keepsight.core.frame import Frame
from keepsight.core.model import load_model
from keepsight.core.motion import Motion
from keepsight.core.runtime import Runtime
from keepsight.methods.default.confidence import Confidence
from keepsight.methods.default.evidence import Habits
from keepsight.methods.default.search import Search, Searcher, Sighting
from keepsight.methods.default.settings import DefaultSettings
from keepsight.methods.default.shots import Shots
from keepsight.methods.default.sweep import Sweep

WEIGHTS = Path(__file__).with_name("default.keepsight")

_SWEEP_ZOOM = 0.75  # a tile shows the target smaller, and so covers more
_SWEEP_STEP = 0.8  # of a tile's side
_SWEEP_AFTER = 2  # hidden frames
_STEADY_FROM = 0.5  # the prediction skill
_RETRY_BELOW = 0.3  # the network's probability at which a small search is repeated large
_LEAD_ABOVE = 0.1  # the network's probability at which a tile's best box gets a closer look


class DefaultMethod:
    def __init__(self, frame: Frame, box: Box, settings: DefaultSettings, runtime: Runtime) -> None:
        given, box = box, _followed_part(box, frame)
        self._given = None if given == box else _unit_window(box).to_crop(given)
        model = load_model("default", runtime)
        self._searcher = Searcher(model, frame, box, settings)
        self._habits, self.confidence = Habits(self._searcher.first), Confidence()
        self._settings, self._bounds, self._shots = settings, Bounds(frame, box), Shots(frame)
        self._box = self._last_seen = box
        self._motion = _new_motion(box)
        self._search = self._searcher.wide  # the next frame's first
        self._lost, self._unlearnt, self._unseen = False, 0, 0
        self._sweep: Sweep | None = None
        self._lead: Box | None = None

    def update(self, frame: Frame, step: float) -> Estimate:
        settings, cut = self._settings, self._shots.changed(frame)
        expected = self._expect(step)
        seen = self._look_near(frame, expected)
        evidence = self._habits.evidence(seen, expected, hidden=self._unseen > 0)
        bar = settings.found_above if self._lost or cut else settings.tracking_above
        visible = logistic(evidence) >= bar
        self._lost |= cut and not visible

        if not visible and self._sweeping and (far := self._look_far(frame)):
            (seen, evidence), visible = far, True
            self._box = expected = seen.found
            self._motion = _new_motion(expected)

        if visible:
            self._follow(frame, seen, logistic(evidence), expected)
        else:
            self._coast(seen, expected)
        box = _unit_window(self._box).to_frame(self._given) if self._given else self._box
        confidence = self.confidence.update(evidence, seen.share, self._unseen)
        hidden = Status.LOST if self._lost else Status.OCCLUDED
        return Estimate(box, confidence, Status.TRACKING if visible else hidden)

    @property
    def _sweeping(self) -> bool:
        return self._settings.search_frame and (self._lost or self._unseen >= _SWEEP_AFTER)

    def _expect(self, step: float) -> Box:
        """The last box, moved towards the prediction as far as recent predictions have earned."""
        motion = self._motion
        motion.predict(step)
        lead = self._settings.motion * motion.skill
        moved = self._box.towards(Box.around(*motion.centre, *self._box[2:]), lead)
        return self._bounds.around(*moved.centre, *self._box[2:])

    def _look_near(self, frame: Frame, expected: Box) -> Sighting:
        searcher = self._searcher
        if self._sweeping:  # the update must also afford a look elsewhere
            return searcher.look(frame, searcher.narrow, expected)
        if self._search is not searcher.wide:
            seen = searcher.look(frame, self._search, expected)
            if seen.strength >= _RETRY_BELOW:
                return seen
        return searcher.look(frame, searcher.wide, expected)

    def _look_far(self, frame: Frame) -> tuple[Sighting, float] | None:
        """One look an update: at the next tile, or more closely at what the last tile showed."""
        searcher, last = self._searcher, self._last_seen
        lead, self._lead = self._lead, None
        if lead:
            seen = searcher.look(frame, searcher.wide, lead)
            evidence = self._habits.evidence(seen, lead, hidden=True)
            return (seen, evidence) if logistic(evidence) >= self._settings.found_above else None
        if not self._sweep:
            tile = searcher.window(searcher.anywhere, last, _SWEEP_ZOOM)
            side = tile.side * _SWEEP_STEP
            self._sweep = Sweep(frame, last, tile.across * side, tile.down * side)
        seen = searcher.look(frame, searcher.anywhere, self._sweep.next(), _SWEEP_ZOOM)
        if seen.strength >= _LEAD_ABOVE and overlap(seen.found, self._box) < 0.3:
            self._lead = self._bounds.around(*seen.found.centre, *last.towards(seen.found, 0.5)[2:])
        return None

    def _follow(self, frame: Frame, seen: Sighting, score: float, expected: Box) -> None:
        settings = self._settings
        self._move(seen)
        self._motion.observe(self._box)
        self._unlearnt += 1
        if score >= settings.learn_above and self._unlearnt >= settings.learn_every:
            self._searcher.learn(frame, seen)
            self._habits.learn(seen)
            self._unlearnt = 0
        self._search = self._next_search(seen, score, expected)
        self._last_seen, self._unseen, self._lost = self._box, 0, False
        self._sweep = self._lead = None

    def _next_search(self, seen: Sighting, score: float, expected: Box) -> Search:
        """The smallest that will hold the target. The filter needs more than the tight one."""
        settings, searcher = self._settings, self._searcher
        strayed = math.dist(self._box.centre, expected.centre) / expected.size
        if score < settings.narrow_above or strayed >= 0.4:
            return searcher.wide
        learning = self._unlearnt + 1 >= settings.learn_every
        if learning or score < settings.tight_above or strayed >= 0.15 or max(seen.box[2:]) > 72:
            return searcher.narrow
        return searcher.tight

    def _coast(self, seen: Sighting, expected: Box) -> None:
        """Nothing is learnt. A faint sighting says more than the motion, unless that is steady."""
        self._search, self._unseen = self._searcher.wide, self._unseen + 1
        self._lost |= self._unseen > self._settings.lost_after
        steady = self._settings.motion * self._motion.skill >= _STEADY_FROM
        if seen.strength >= self._settings.follow_above and not steady:
            self._move(seen)
            self._motion.observe(self._box, doubt=4)
        else:
            self._box = expected
        if self._lost:
            self._motion = _new_motion(self._box)

    def _move(self, seen: Sighting) -> None:
        rate, found = self._settings.size_rate * seen.strength, seen.found
        sides = zip(self._box[2:], found[2:], strict=True)
        width, height = (old * math.pow(new / old, rate) for old, new in sides)
        self._box = self._bounds.around(*found.centre, width, height)


def _new_motion(box: Box) -> Motion:
    return Motion(box, size=64, noise=5)


def _followed_part(box: Box, frame: Frame) -> Box:
    """A box that is mostly outside the frame is followed by the part inside, and moves with it."""
    corners = np.clip([box[:2], np.add(box[:2], box[2:])], 0, (frame.width, frame.height))
    inside = Box.bounding(corners)
    mostly_outside = inside.width * inside.height < 0.55 * box.width * box.height
    return inside if mostly_outside and min(inside[2:]) >= 1 else box


def _unit_window(box: Box) -> Window:
    """Coordinates in which the box runs from 0 to 1."""
    return Window(*box, side=1)
