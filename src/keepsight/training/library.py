"""Drawing tracks at random from several sources."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from keepsight.training.pack import Pack, View

_HELD_OUT = 25  # one track in this many is kept for validation
_LARGEST_GAP = 60  # views between a template and its searches


class Shelf:
    """One source's tracks for training, or those held out for validation."""

    def __init__(self, pack: Pack, *, validation: bool) -> None:
        self._pack = pack
        every = range(len(pack.tracks))
        held_out = every[_HELD_OUT - 1 :: _HELD_OUT]
        # A source that is too small to split is validated on new pairs of its training tracks.
        chosen = held_out if validation else [track for track in every if track not in held_out]
        self._tracks = list(chosen or every)
        self._by_kind = defaultdict(list)
        for track in self._tracks:
            self._by_kind[pack.kinds[track]].append(track)

    def track(self, rng: Generator) -> int:
        return self._tracks[rng.integers(len(self._tracks))]

    def look_alike(self, rng: Generator, track: int) -> int | None:
        """Another track, of the same kind if there is one."""
        kin = self._by_kind[self._pack.kinds[track]]
        other = kin[rng.integers(len(kin))] if len(kin) > 1 else self.track(rng)
        return None if other == track else other

    def views(self, rng: Generator, track: int, count: int) -> list[View]:
        """A view of the track, then others that are near each other in time."""
        span = self._pack.tracks[track]

        def near(index: int, gap: int) -> int:
            return int(rng.integers(max(span.start, index - gap), min(span.stop, index + gap + 1)))

        indices = [near(span.start, len(span))]
        while len(indices) < count:
            indices.append(near(indices[-1], _LARGEST_GAP if len(indices) == 1 else 12))
        decoded = {index: self._pack.view(index) for index in set(indices)}
        return [decoded[index] for index in indices]


class Library:
    """Shelves, each drawn from in proportion to its share."""

    def __init__(self, packs: Sequence[Pack], shares: Sequence[float], *, validation: bool) -> None:
        self._shelves = [Shelf(pack, validation=validation) for pack in packs]
        self._chances = np.divide(shares, sum(shares))

    def shelf(self, rng: Generator) -> Shelf:
        return self._shelves[rng.choice(len(self._shelves), p=self._chances)]
