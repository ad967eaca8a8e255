"""Whether the object that is being followed is still the one that was given."""

import math
from collections import deque
from enum import IntEnum

from keepsight.methods.default.candidates import Candidate

# These are all in the network's log odds.
_SHORTFALL = 2.0  # how far under its usual level the target may come back
_OVER_DISTRACTORS = 1.0  # how far over theirs it must, if it could be one
_OVER_TWINS = 2.5  # and over a twin that it has crossed, so that chance cannot settle it
_DISCOLOURING = 6.0  # the cost of colours that do not match at all
_PATIENCE, _LEAST = 0.02, 3.5  # a doubt's bar falls by this much a frame, down to this
_FLATTERY, _MOST_FLATTERY = 0.3, 2.0  # what one update adds to its object's, and all of them
_HOPELESS = 5.0  # how far under a doubt's bar an object is not learnt from
_CLEAR = 5.5  # the least that settles a grave doubt

_USUAL_RATE, _LEVEL_RATE = 0.03, 0.3
_GROWTH, _GROWTH_FRAMES, _SIZE_FRAMES = 1.5, 6, 60


class Doubt(IntEnum):
    """How the track may have broken, the mildest first."""

    NONE = 0
    HIDDEN = 1  # the target was out of view, and is back where it should be
    CONTESTED = 2  # it was lost or has jumped, so it may be a look-alike
    CROSSED = 3  # a look-alike has been in the same place
    GRAVE = 4  # the shot is another, or the box has suddenly grown


class Identity:
    """Holds a doubt from each break in the track until the object's appearance settles it.

    What the tracker learns in the meantime is discounted, or a wrong object would come to look
    right.
    """

    def __init__(self, first: Candidate) -> None:
        self.doubt, self._doubted_for = Doubt.NONE, 0
        self._first = first.log_odds
        self._unsure_for = 0  # frames, hidden or in doubt
        self._usual, self._updates = min(first.log_odds, 5.0), 0
        self._distractor = -math.inf  # the level of the strongest recent one
        self._level = 0.0  # of the object in doubt
        self._learnt = 0.0  # how much of that comes from what was learnt of it
        self._sizes = deque([first.box.size], _SIZE_FRAMES)
        self._outgrown: float | None = None  # the size before a sudden growth

    @property
    def margin(self) -> float:
        """How far the object's log odds are over those that would settle the doubt."""
        return self._level - self._learnt - self._bar(self.doubt) if self.doubt else math.inf

    @property
    def log_odds(self) -> float:
        """Of the object being the target. A mere return to view is seldom another's."""
        return self.margin + {Doubt.HIDDEN: 2.5, Doubt.CONTESTED: 1.5}.get(self.doubt, 1)

    @property
    def allows_learning(self) -> bool:
        return self.doubt < Doubt.GRAVE and self.margin + self._learnt > -_HOPELESS

    def question(self, doubt: Doubt) -> None:
        self.doubt, self._doubted_for = max(doubt, self.doubt), 0

    def settle(self) -> None:
        self.doubt, self._outgrown, self._learnt = Doubt.NONE, None, 0.0

    def note_update(self) -> None:
        """The tracker has learnt from this frame, which flatters an object that is in doubt."""
        if self.doubt:
            self._learnt = min(self._learnt + _FLATTERY, _MOST_FLATTERY)

    def dismiss(self) -> None:
        """Keep no more of a doubt than a return to view calls for."""
        self.doubt = min(self.doubt, Doubt.CONTESTED)

    @staticmethod
    def level_of(candidate: Candidate, discolouring: float) -> float:
        """A candidate's log odds, less for unusual colours."""
        return candidate.log_odds - _DISCOLOURING * discolouring

    def is_clear(self, level: float, *, fast: bool) -> bool:
        """Whether a candidate of this level is so like the target that it may have leapt there."""
        bar = self._bar(Doubt.CONTESTED)
        return level >= (bar if fast else max(bar, min(self._usual, _CLEAR) - 1))

    def is_plausible(self, level: float, implausibility: float) -> bool:
        """Whether a candidate of this level is worth taking up, at a place that is so unlikely."""
        bar = self._bar(Doubt.CONTESTED) - 0.5
        enough = max(bar, self._usual - 1, _CLEAR + 1 - _PATIENCE * self._unsure_for)
        return level >= min(bar + implausibility, enough)

    def note_look_alike(self, level: float) -> None:
        self._distractor = max(self._distractor, level)

    def miss(self) -> None:
        """Take a frame in which the target is hidden."""
        self._unsure_for += 1

    def observe(self, level: float, size: float, distractor: float) -> None:
        """Take a frame in which the object is in view, with the strongest distractor's level."""
        self._watch_growth(size)
        if self.doubt:
            self._doubted_for += 1
            self._unsure_for += 1
            self._level += max(_LEVEL_RATE, 1 / self._doubted_for) * (level - self._level)
            if self.margin >= 0:
                self.settle()
        else:
            self._updates, self._unsure_for = self._updates + 1, 0
            rate = max(_USUAL_RATE, 1 / (1 + self._updates))
            self._usual += rate * (level - self._usual)
            self._distractor = max(self._distractor - _PATIENCE, distractor)

    def _bar(self, doubt: Doubt) -> float:
        bar = self._usual - _SHORTFALL
        if doubt == Doubt.GRAVE:
            young = self._first - _SHORTFALL if self._updates < 5 else 0  # with no usual level yet
            return max(self._usual, young, _CLEAR, self._distractor + _OVER_DISTRACTORS)
        bar = max(bar - _PATIENCE * self._unsure_for, min(bar, _LEAST))
        if doubt == Doubt.HIDDEN:
            return bar
        twin = doubt == Doubt.CROSSED and self._distractor > self._usual - 1
        over = _OVER_TWINS if twin else _OVER_DISTRACTORS
        return max(bar, _LEAST, self._distractor + over)

    def _watch_growth(self, size: float) -> None:
        """A box that jumps far past its recent sizes may have grown from a part to the whole."""
        sizes = self._sizes
        sizes.append(size)
        if self._outgrown and size < 1.3 * self._outgrown:
            self.doubt, self._outgrown = Doubt.HIDDEN, None
        elif not self.doubt and size > _GROWTH * sizes[-min(_GROWTH_FRAMES, len(sizes))]:
            before = max(list(sizes)[: max(1, len(sizes) - _GROWTH_FRAMES + 1)])
            if size > _GROWTH * before:
                self._outgrown = before
                self.question(Doubt.GRAVE)
