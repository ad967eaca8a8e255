"""The page's tracks: saved as they grow, and kept for undo."""

from collections import defaultdict, deque

from keepsight.annotate.shown import ShownTracks
from keepsight.jobs.labels_file import Store, Targets
from keepsight.jobs.merging import PassResult
from keepsight.jobs.pipeline import Pipeline
from keepsight.jobs.planning import Origin
from keepsight.jobs.running import Step

_REMEMBERED_PLANS = 10  # so many changes can be undone without tracking again


class SavedTracks:
    """Saves a pipeline's results, and keeps `shown` in step. For one thread at a time."""

    def __init__(self, pipeline: Pipeline, store: Store) -> None:
        self.shown = ShownTracks(pipeline)
        self.results: dict[Origin, PassResult] = {}  # the newest last
        self._pipeline, self._store = pipeline, store
        self._plans: deque[set[Origin]] = deque(maxlen=_REMEMBERED_PLANS)
        self._unsaved: dict[Origin, list[int]] = defaultdict(list)

    def plan(self, targets: Targets, length: int) -> None:
        """Plan these targets over `length` frames. Whatever is tracked and still holds is kept."""
        self.save()
        self._pipeline.plan(targets, range(length), self._result_of)
        tracks = self._pipeline.tracks
        self.shown.note_plan(length)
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
        self.shown.note_step(step)
        for each in step.estimates:
            self._unsaved[each.origin] += [step.number, *step.amended.get(each, ())]

    def save(self) -> None:
        """Write the estimates that are new to the labels file."""
        if self._unsaved:
            self._store.save_results(self.results, self._unsaved)
            self._unsaved.clear()
