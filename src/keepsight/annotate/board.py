"""The tracks of the present targets, and which of their frames changed when."""

from collections import deque
from collections.abc import Hashable, Mapping
from functools import partial

import numpy as np
from numpy.typing import NDArray

from keepsight.annotate.store import Store, Targets
from keepsight.jobs.legs import Leg, Origin
from keepsight.jobs.spans import Span, Track

_REMEMBERED_PLANS = 10  # so many changes can be undone without tracking again


class Board:
    """For one thread at a time."""

    def __init__(self, store: Store, length: int) -> None:
        self.tracks: dict[int, Track] = {}
        self.revision = 0
        self._store, self._frames = store, range(length)
        self._legs: dict[tuple[int, Origin], Leg] = {}  # the newest last
        self._plans: deque[set[tuple[int, Origin]]] = deque(maxlen=_REMEMBERED_PLANS)
        self._owners: dict[Leg, tuple[int, Span]] = {}
        self._shapes: set[Hashable] = set()
        self._changed: dict[int, NDArray[np.int32]] = {}  # each frame's last revision, by target
        self._unsaved: dict[tuple[int, Leg], list[int]] = {}

    def plan(self, targets: Targets) -> None:
        """Lay out the legs for these targets. Whatever is tracked and still holds is kept."""
        self.save()
        self.revision += 1
        self.tracks = {n: Track(t, self._frames, partial(self._leg, n)) for n, t in targets.items()}
        spans = [(number, span) for number, track in self.tracks.items() for span in track.spans]
        self._owners = {leg: (number, span) for number, span in spans for leg in span.legs}
        self._changed = {
            number: self._changed.get(number, np.zeros(len(self._frames), np.int32))
            for number in targets
        }
        before, self._shapes = self._shapes, set()
        for number, span in spans:
            self._shapes.add(shape := (number, span.frames, *((leg, leg.end) for leg in span.legs)))
            if shape not in before:
                self._touch(number, span.frames)

        self._plans.append({(number, leg.origin) for leg, (number, _) in self._owners.items()})
        kept = set().union(*self._plans)
        self._legs = {key: leg for key, leg in self._legs.items() if key in kept}
        self._store.keep_legs(kept)

    def _leg(self, target: int, origin: Origin, end: int) -> Leg:
        if (leg := self._legs.get((target, origin))) is None:
            leg = Leg(origin, end)
            self._store.load_leg(target, leg)
            self._legs[target, origin] = leg
        leg.end = end
        return leg

    def _touch(self, target: int, frames: range) -> None:
        self._changed[target][frames.start : frames.stop] = self.revision

    def pending(self) -> list[Leg]:
        """The legs that have frames to track, the newest first."""
        return [
            leg for leg in reversed(self._legs.values()) if leg in self._owners and not leg.done
        ]

    def note(self, taken: Mapping[Leg, list[int]]) -> None:
        """These legs have gone past these frames."""
        self.revision += 1
        for leg, frames in taken.items():
            target, span = self._owners[leg]
            self._unsaved.setdefault((target, leg), []).extend(frames)
            self._changed[target][frames] = self.revision
            if span.two_sided and span.done:  # and so is merged now
                self._touch(target, span.frames)

    def save(self) -> None:
        if self._unsaved:
            self._store.save_legs(self._unsaved)
            self._unsaved = {}

    def changes(self, since: int) -> dict[int, list[list[object]]]:
        """Each target's frames that changed after that revision, with any estimate."""
        return {
            number: [_row(track, n) for n in np.flatnonzero(self._changed[number] > since).tolist()]
            for number, track in self.tracks.items()
        }


def _row(track: Track, frame: int) -> list[object]:
    if (estimate := track.span_at(frame).estimate(frame)) is None:
        return [frame]
    box = (round(float(value), 2) for value in estimate.box)
    return [frame, *box, round(float(estimate.confidence), 3), estimate.status]
