"""Distractors: look-alikes that were seen beside the target, and so cannot be it.

Each is a peak in the target's own score maps. One in the target's crop costs no search.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from keepsight.core.box import Box
from keepsight.core.taken import Taken
from keepsight.methods.default.appearance import Appearance, distance
from keepsight.methods.default.candidates import Candidate, ScoreMap

_START_ODDS, _KEEP_ODDS = 0.5, 0.05
_HANDICAP, _ENTANGLED_HANDICAP = 1.0, 3.0  # of a distractor's claim, against the target's
_UNSEEN_LIMIT, _COVERED_LIMIT = 8, 24  # frames until one ends, in the open or behind another
_STRONG = 1.0  # log odds
_LONGEST_WAIT = 10  # frames between two searches for one that keeps its course


class Distractor:
    def __init__(self, first: Candidate) -> None:
        self.box = self._seen = first.box  # predicted, and last seen
        self.appearance, self.level = Appearance(first), first.log_odds
        self.misses = 0  # searches in a row that should have shown it
        self.entangled = False  # whether it has met the hidden target, so that they may be mixed up
        self.velocity, self.unseen, self.unsearched, self.wait = 0j, 0.0, 0.0, 1.0

    def predict(self, step: float) -> None:
        self.box = self.box.moved(self.velocity * step)
        self.unseen += step
        self.unsearched += step

    def claim(self, candidate: Candidate) -> float | None:
        """None if the candidate is too far away to be this one.

        A faint peak must be close. So must any at a crop's edge, where its own may not show.
        """
        away = distance(candidate.box, self.box) / (0.9 + 0.1 * self.unseen)
        clear = candidate.scores.shows(self.box, 0.5) and candidate.log_odds > self.level - 2
        if away >= (1.2 if clear else 0.4):
            return None
        # One that has left its course for a far stronger peak has probably landed on the target.
        unsure = 1 if self.entangled else min(distance(candidate.box, self.box) / 0.5, 1) ** 2
        too_good = 2 * unsure * max(0.0, candidate.log_odds - self.level - 2)
        handicap = _ENTANGLED_HANDICAP if self.entangled else _HANDICAP
        return self.appearance.claim(candidate, self.box, away) - too_good - handicap

    def move_to(self, box: Box) -> None:
        if self.unseen:  # and not a second search in one frame
            steady = distance(box, self.box) < 0.4
            if not steady and self.wait > 2:  # one surprise may be a false peak
                box = self.box.towards(box, 0.4)
            self.wait = min(2 * self.wait, _LONGEST_WAIT) if steady else 2
            pace = (complex(*box.centre) - complex(*self._seen.centre)) / self.unseen
            self.velocity += min(0.3 + 0.15 * self.unseen, 1) * (pace - self.velocity)
        self.box = self._seen = Box.around(*box.centre, *self.box.towards(box, 0.3)[2:])
        self.unseen = self.unsearched = self.misses = 0


class Matching(NamedTuple):
    """The peaks of one score map, shared out. Nothing is changed until it is applied."""

    scores: ScoreMap
    held: dict[Candidate, Distractor]
    free: list[Candidate]

    def strongest_beside(self, target: Candidate) -> float:
        """The highest log odds of a free peak apart from the target, such as another target's."""
        apart = (each for each in self.free if _apart(each.box, target.box))
        return max((each.log_odds for each in apart), default=-math.inf)


class Distractors:
    def __init__(self, most: int) -> None:
        self._most = most
        self.objects: list[Distractor] = []

    def predict(self, step: float) -> None:
        for each in self.objects:
            each.predict(step)

    def match(
        self,
        scores: ScoreMap,
        taken: Sequence[Box],
        chosen: Candidate | None = None,
        claim: Callable[[Candidate], float] | None = None,
    ) -> Matching:
        """Give each peak to the strongest claim.

        The target takes part if it has `chosen` a candidate, with its own `claim` on any.
        """
        near = [each for each in self.objects if scores.shows(each.box, -0.3)]
        if not near and chosen and scores.is_alone(chosen, _START_ODDS):
            return Matching(scores, {}, [])
        own = [chosen] if chosen else []
        least = _KEEP_ODDS if near else _START_ODDS
        peaks = [*scores.peaks(least, [*taken, *(c.box for c in own)])] if self._most else []
        peaks += [each for each in own if each.odds >= _KEEP_ODDS]
        bids: list[tuple[float, Candidate, Distractor | None]] = [
            (bid, peak, each) for each in near for peak in peaks if (bid := each.claim(peak))
        ]
        if bids and claim:
            bids += [(claim(peak), peak, None) for peak in peaks]
        owners: dict[Candidate, Distractor | None] = {}
        for _, peak, owner in sorted(bids, key=lambda bid: -bid[0]):
            if peak not in owners and owner not in owners.values():
                owners[peak] = owner
        held = {peak: owner for peak, owner in owners.items() if owner}
        return Matching(scores, held, [peak for peak in peaks if peak not in held])

    def apply(self, matching: Matching, known: Sequence[Box], *, sure: bool) -> None:
        """Move those that were found and end those that are gone.

        `known` are the targets' boxes. Only while the target is `sure` do new ones start, and
        old ones update their appearance.
        """
        for peak, each in matching.held.items():
            if not matching.scores.shows(each.box, 0.3):  # so the crop's edge pulls its peak in
                continue
            each.move_to(peak.box)
            if sure and all(_apart(peak.box, box) for box in known):
                each.appearance.update(peak)
                each.level += (0.4 if peak.log_odds > each.level else 0.1) * (
                    peak.log_odds - each.level
                )
                each.entangled = False
        for each in list(self.objects):
            if each.unsearched and matching.scores.shows(each.box, 0.3):
                each.unsearched, each.wait, each.misses = 0, min(each.wait, 3), each.misses + 1
                covered = any(each.box.overlap(box) > 0.1 for box in known)
                if each.misses > 2 and each.unseen > (_COVERED_LIMIT if covered else _UNSEEN_LIMIT):
                    self.objects.remove(each)
        for peak in matching.free if sure else ():
            self.start(peak, known)

    def start(self, peak: Candidate, known: Sequence[Box]) -> None:
        """Follow a peak that cannot be the target, if it is strong and on no known object."""
        boxes = [*known, *(each.box for each in self.objects)]
        if self._most and peak.odds >= _START_ODDS and all(_apart(peak.box, box) for box in boxes):
            self.objects.append(Distractor(peak))

    def limit(self, target: Box) -> None:
        """Past the limit, drop those that are faint and far from the target."""
        if len(self.objects) > self._most:
            self.objects.sort(key=lambda each: 0.3 * distance(each.box, target) - each.level)
            del self.objects[self._most :]

    def due(self, target: Box) -> Distractor | None:
        """The one that most needs a search of its own. Near and strong ones need it sooner."""

        def lateness(each: Distractor) -> float:
            faint = each.level < _STRONG
            return (
                each.unsearched / min(each.wait, 2 * distance(each.box, target) + 1) / (1 + faint)
            )

        latest = max(self.objects, key=lateness, default=None)
        return latest if latest and lateness(latest) >= 1 else None

    def leave_to(self, taken: Taken) -> None:
        """End those that other targets hold, as they are followed anyway."""
        self.objects = [
            each
            for each in self.objects
            if all(each.box.overlap(box) < 0.5 for box in taken.within(each.box))
        ]

    def crossing(self, target: Box, overlap: float) -> bool:
        """Whether a strong one overlaps the target by this much."""
        return any(
            each.level > _STRONG and each.box.overlap(target) > overlap for each in self.objects
        )

    def meet(self, hidden: Box) -> None:
        """Mark those that are where the hidden target should be."""
        for each in self.objects:
            each.entangled |= each.box.overlap(hidden) > 0.2

    @property
    def entangled(self) -> bool:
        return any(each.entangled for each in self.objects)

    @property
    def level(self) -> float:
        """The strongest one's usual log odds."""
        return max((each.level for each in self.objects), default=-math.inf)


def _apart(one: Box, other: Box) -> bool:
    return one.shared_area(other) < 0.15 * min(one.area, other.area)
