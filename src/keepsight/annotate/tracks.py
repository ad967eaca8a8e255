"""The page's tracks: saved as they grow, kept for undo, and sent as changes."""

from collections import defaultdict, deque
from collections.abc import Hashable

import numpy as np
from numpy.typing import NDArray

from keepsight.jobs.labels_file import Store, Targets
from keepsight.jobs.merging import PassResult, Track
from keepsight.jobs.pipeline import Pipeline
from keepsight.jobs.planning import Origin
from keepsight.jobs.running import Step

_REMEMBERED_PLANS = 10  # so many changes can be undone without tracking again


class SavedTracks:
    """Saves a pipeline's results, and notes which frames changed when. For one thread at a time."""

    def __init__(self, pipeline: Pipeline, store: Store) -> None:
        self.revision = 0
        self.results: dict[Origin, PassResult] = {}  # the newest last
        self._pipeline, self._store = pipeline, store
        self._plans: deque[set[Origin]] = deque(maxlen=_REMEMBERED_PLANS)
        self._spans: set[Hashable] = set()
        self._changed: dict[int, NDArray[np.int32]] = {}  # each frame's last revision, by target
        self._unsaved: dict[Origin, list[int]] = defaultdict(list)

    def plan(self, targets: Targets, length: int) -> None:
        """Plan these targets over `length` frames. Whatever is tracked and still holds is kept."""
        self.save()
        self.revision += 1
        self._pipeline.plan(targets, range(length), self._result_of)
        tracks = self._pipeline.tracks
        self._changed = {n: self._changed.get(n, np.zeros(length, np.int32)) for n in targets}
        before, self._spans = self._spans, set()
        for number, track in tracks.items():
            for span in track.plan.spans:
                key = (number, span.frames, *((each.origin, each.end) for each in span.passes))
                self._spans.add(key)
                if key not in before:
                    self._changed[number][span.frames.start : span.frames.stop] = self.revision

        self._plans.append({each.origin for track in tracks.values() for each in track.results})
        kept = set().union(*self._plans)
        self.results = {key: result for key, result in self.results.items() if key in kept}
        self._pipeline.runner.keep(kept)
        self._store.keep_results(kept)

    def _result_of(self, origin: Origin) -> PassResult:
        if origin not in self.results:
            self.results[origin] = self._store.load_result(origin)
        return self.results[origin]

    def merge(self, step: Step) -> None:
        """Merge a step, and note the frames that it changes."""
        self._pipeline.merge(step)
        self.revision += 1
        for each in step.estimates:
            frames = [step.number, *step.amended.get(each, ())]
            self._unsaved[each.origin] += frames
            changed = self._changed[each.origin.target]
            changed[frames] = self.revision
            track = self._pipeline.tracks[each.origin.target]
            if track.is_merged(span := track.plan.span_at(each.end)):
                changed[span.frames.start : span.frames.stop] = self.revision

    def save(self) -> None:
        """Write the estimates that are new to the labels file."""
        if self._unsaved:
            self._store.save_results(self.results, self._unsaved)
            self._unsaved.clear()

    def changes(self, since: int) -> dict[int, list[list[object]]]:
        """Each target's frames that changed after that revision, with any estimate."""
        return {
            number: [_row(track, n) for n in np.flatnonzero(self._changed[number] > since).tolist()]
            for number, track in self._pipeline.tracks.items()
        }


def _row(track: Track, frame: int) -> list[object]:
    if (estimate := track.estimate(frame)) is None:
        return [frame]
    box = (round(float(value), 2) for value in estimate.box)
    return [frame, *box, round(float(estimate.confidence), 3), estimate.status]
