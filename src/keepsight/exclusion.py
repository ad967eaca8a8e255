"""Updating several trackers so that no two hold one object."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from typing import cast

from keepsight.core.box import Box
from keepsight.core.estimate import Estimate, Status
from keepsight.core.frame import Frame, Picture
from keepsight.core.taken import Taken
from keepsight.methods import IdentityTracker
from keepsight.tracker import Tracker

SAME_OBJECT = 0.7
"""The overlap from which two tracked boxes are on one object."""

_CROSSING = 0.4  # the overlap from which two targets may have changed places
_OVERLAPPING, _NESTED = 0.3, 0.7  # of the two boxes' union, and of the smaller one


class Exclusion:
    """Lets trackers settle in the order of their claims, each off the objects of those before it.

    Two targets that were given as nested or overlapping are exempt until they are seen apart.
    """

    def __init__(self) -> None:
        self._exempt: defaultdict[Hashable, set[Hashable]] = defaultdict(set)

    def give[Name: Hashable](
        self, name: Name, box: Box, fixed: Mapping[Name, Box], tracked: Mapping[Name, Box]
    ) -> None:
        """Note the user's box for a target, beside the others in that frame.

        A `tracked` target on the very same object has slipped there, and must give way.
        """
        for other, held in (*fixed.items(), *tracked.items()):
            if other == name or not (shared := box.shared_area(held)):
                continue
            overlap, nested = box.overlap(held), shared > _NESTED * min(box.area, held.area)
            if (nested or overlap > _OVERLAPPING) and (other in fixed or overlap < SAME_OBJECT):
                self._exempt[name].add(other)
                self._exempt[other].add(name)

    def forget(self, name: Hashable) -> None:
        for other in self._exempt.pop(name, ()):
            self._exempt[other].discard(name)

    def update[Name: Hashable](
        self,
        trackers: Mapping[Name, Tracker],
        frame: Picture | Frame,
        time: float | None,
        held: Mapping[Name, Box],
    ) -> dict[Name, Estimate]:
        """Each tracker's estimate. `held` are the boxes in this frame that are settled already."""
        if len(trackers) + len(held) < 2 or not all(each.identity for each in trackers.values()):
            return {name: each.update(frame, time=time) for name, each in trackers.items()}
        taken, estimates = Taken(held, len(trackers)), {}
        claims = {name: each.claim(frame, time) for name, each in trackers.items()}
        for name in sorted(claims, key=lambda name: -claims[name].strength):
            taken.ignored = {name, *self._exempt.get(name, ())}
            estimates[name] = estimate = claims[name].settle(taken)
            if estimate.status is Status.TRACKING:
                taken.add(name, estimate.box)
        seen = taken.boxes
        for name, estimate in estimates.items():
            taken.ignored = {name, *self._exempt.get(name, ())}
            for other in taken.holders(estimate.box) if estimate.status is not Status.LOST else ():
                if estimate.box.overlap(seen[other]) > _CROSSING:
                    for tracker in filter(None, (trackers[name], trackers.get(other))):
                        cast(IdentityTracker, tracker.identity).meet()
        for each in self._exempt.keys() & seen.keys():
            apart = {
                n for n in self._exempt[each] if n in seen and not seen[n].shared_area(seen[each])
            }
            self._exempt[each] -= apart
        return {name: estimates[name] for name in trackers}

    def update_one(
        self, name: Hashable, tracker: Tracker, frame: Picture, held: Mapping[Hashable, Box]
    ) -> Estimate:
        """Update a tracker beside settled boxes, in a run that changes no exemption."""
        taken = Taken(held)
        taken.ignored = {name, *self._exempt.get(name, ())}
        return tracker.claim(frame, None).settle(taken)
