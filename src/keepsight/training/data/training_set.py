"""Drawing tracks at random from several sources."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from keepsight.training.data.pack import Pack, View

_HELD_OUT = 25  # one track in this many is kept for validation
_SEARCH_GAP = 12  # views between a scene's two searches
_REFERENCE_SHARE = 0.2  # of a track's views


class Source:
    """One source's tracks for training, or those held out for validation."""

    def __init__(self, pack: Pack, *, validation: bool) -> None:
        self.pack = pack
        every = range(len(pack.tracks))
        held_out = every[_HELD_OUT - 1 :: _HELD_OUT]
        # A source that is too small to split is validated on new pairs of its training tracks.
        chosen = held_out if validation else [track for track in every if track not in held_out]
        self.tracks = list(chosen or every)
        self._by_kind = defaultdict(list)
        for track in self.tracks:
            self._by_kind[pack.kinds[track]].append(track)
        self._references: dict[int, list[int]] = {}

    def track(self, rng: Generator) -> int:
        return self.tracks[rng.integers(len(self.tracks))]

    def look_alike(self, rng: Generator, track: int) -> int | None:
        """Another track, of the same kind if there is one."""
        kin = self._by_kind[self.pack.kinds[track]]
        other = kin[rng.integers(len(kin))] if len(kin) > 1 else self.track(rng)
        return None if other == track else other

    def view(self, rng: Generator, track: int) -> View:
        span = self.pack.tracks[track]
        return self.pack.view(int(rng.integers(span.start, span.stop)))

    def scene_views(self, rng: Generator, track: int, gap: int, *, reference: bool) -> list[View]:
        """A template's view, then two that are near each other and within `gap` frames of it."""

        def pick(indices: Sequence[int]) -> int:
            return indices[int(rng.integers(len(indices)))]

        span, frames = self.pack.tracks[track], self.pack.frames
        first = pick(self.references(track) if reference else span)
        low = bisect_left(frames, frames[first] - gap, span.start, span.stop)
        high = bisect_right(frames, frames[first] + gap, span.start, span.stop)
        second = pick(range(low, high))
        third = pick(range(max(low, second - _SEARCH_GAP), min(high, second + _SEARCH_GAP + 1)))
        indices = [first, second, third]
        decoded = {index: self.pack.view(index) for index in set(indices)}
        return [decoded[index] for index in indices]

    def references(self, track: int) -> list[int]:
        """The track's reference blocks: its clearest views."""
        if track not in self._references:
            views = list(self.pack.tracks[track])
            if len(views) > 1:
                views.sort(key=lambda index: -self.pack.view(index).clarity)
            self._references[track] = views[: max(1, round(len(views) * _REFERENCE_SHARE))]
        return self._references[track]


class Clip(NamedTuple):
    """A track of several views."""

    source: Source
    track: int

    def view(self, rng: Generator) -> View:
        return self.source.view(rng, self.track)


class TrainingSet:
    """Sources, each drawn from in proportion to its share."""

    def __init__(self, packs: Sequence[Pack], shares: Sequence[float], *, validation: bool) -> None:
        self._sources = [Source(pack, validation=validation) for pack in packs]
        self._chances = np.divide(shares, sum(shares))
        self.videos: list[Clip] = []
        self._video_shares: list[float] = []
        for source, share in zip(self._sources, shares, strict=True):
            moving = [track for track in source.tracks if len(source.pack.tracks[track]) > 1]
            self.videos += [Clip(source, track) for track in moving]
            self._video_shares += [share / len(source.tracks)] * len(moving)

    def source(self, rng: Generator) -> Source:
        return self._sources[rng.choice(len(self._sources), p=self._chances)]

    def video(self, rng: Generator) -> int:
        """A place in `videos`."""
        shares = np.array(self._video_shares)
        return int(rng.choice(len(shares), p=shares / shares.sum()))
