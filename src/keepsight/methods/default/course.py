"""The target's box from frame to frame, and where it is expected next."""

import math

from keepsight.core.bounds import Bounds
from keepsight.core.box import Box
from keepsight.core.frame import Frame
from keepsight.core.motion import Motion
from keepsight.methods.default.appearance import distance, reshaping
from keepsight.methods.default.candidates import Candidate
from keepsight.methods.default.settings import DefaultSettings

_STEADY_FROM = 0.5  # the prediction skill
_REACH, _PACE = 3.0, 0.15  # target sizes that a hidden target may go at once, and in each frame
_FAST = 0.6  # target sizes in a frame


class Course:
    """Holds the present `box`, the `last_sure` one, and the `expected` one."""

    def __init__(self, frame: Frame, box: Box, settings: DefaultSettings) -> None:
        self.box = self.last_sure = self.expected = box
        self.bounds, self._settings = Bounds(frame, box), settings
        self._whole = Box(0, 0, frame.width, frame.height)
        self._first_inside = box.shared_area(self._whole) / box.area
        self._motion, self._step = _new_motion(box), 1.0
        self._velocities = 0j, 0j  # of the last two frames, in pixels a frame
        self.stray = 0.15  # the running mean of the prediction's error, in target sizes

    @property
    def steady(self) -> bool:
        """Whether the Kalman filter has been predicting the target well."""
        return self._settings.motion * self._motion.skill >= _STEADY_FROM

    @property
    def fast(self) -> bool:
        return abs(self._velocities[1]) > _FAST * self.box.size

    @property
    def allowance(self) -> float:
        """Log odds to add for a target that strays far in a frame, and so also changes much."""
        return 4 * min(max(self.stray - 0.15, 0), 0.35)

    @property
    def left_frame(self) -> bool:
        """Whether the target was last sure on its way out, so that it must return by an edge."""
        return (
            self.last_sure.shared_area(self._whole) < 0.9 * self._first_inside * self.last_sure.area
        )

    @property
    def filtered(self) -> Box:
        """The box at the Kalman filter's centre."""
        return Box.around(*self._motion.centre, *self.box[2:])

    def beyond_reach(self, box: Box, frames: int) -> bool:
        """Whether the box is further than the target could go in these hidden frames."""
        reach = 1 if self.left_frame else _REACH
        return distance(box, self.last_sure) > reach + (_PACE + self.stray) * frames

    def implausibility(self, box: Box) -> float:
        """In log odds, how unlikely this place and size are for the hidden target.

        The area to search, and so the number of look-alikes, grows with the distance squared.
        """
        away = max(distance(box, self.last_sure) / _REACH, 1)
        return 2 * math.log(away) + max(reshaping(box, self.last_sure) - 0.4, 0)

    def predict(self, step: float) -> None:
        """Expect a fast step again once it has repeated, and else trust the filter by its skill."""
        self._step, (before, last), heed = step, self._velocities, self._settings.motion
        self._motion.predict(step)
        if self.fast and abs(last - before) < 0.7 * abs(last):
            moved = self.box.moved(last * step * heed)
        else:
            moved = self.box.towards(self.filtered, heed * self._motion.skill)
        self.expected = self.bounds.around(*moved.centre, *self.box[2:])

    def follow(self, target: Candidate, *, unbroken: bool, jumped: bool) -> None:
        """With `unbroken` it was in view a frame ago, and with `jumped` it is far from there."""
        way = complex(*target.box.centre) - complex(*self.box.centre)
        self._velocities = self._velocities[1], way / self._step if unbroken else 0j
        if unbroken:
            self.stray += 0.25 * (min(distance(target.box, self.expected), 1.5) - self.stray)
        if jumped:
            self.box, self._motion = target.box, _new_motion(target.box)
        self._move(target)
        self._motion.observe(self.box)

    def coast(self, faint: Candidate, *, lost: bool) -> None:
        """Go on with the target hidden. A faint candidate says more than an unsteady motion."""
        self._velocities = 0j, 0j
        if faint.probability >= self._settings.follow_above and not self.steady:
            self._move(faint)
            self._motion.observe(self.box, doubt=4)
        else:
            self.box = self.expected
        if lost:
            self._motion = _new_motion(self.box)

    def _move(self, candidate: Candidate) -> None:
        rate, found = self._settings.size_rate * candidate.probability, candidate.box
        sides = zip(self.box[2:], found[2:], strict=True)
        width, height = (old * math.pow(new / old, rate) for old, new in sides)
        self.box = self.bounds.around(*found.centre, width, height)


def _new_motion(box: Box) -> Motion:
    return Motion(box, size=64, noise=5)
