"""One video being labelled: edits, the thread that tracks, and exports."""

import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from threading import Condition, Thread
from typing import Any, Self

from keepsight.annotate.edits import NEEDING_TRACKS, Edit
from keepsight.annotate.frames import Frames
from keepsight.annotate.starting import start_from
from keepsight.annotate.tracks import SavedTracks
from keepsight.errors import InputError
from keepsight.files import safe_name, unused_path
from keepsight.formats import FORMATS
from keepsight.formats.track_file import DEFAULT_CATEGORY
from keepsight.jobs.importing import TargetList
from keepsight.jobs.labels_file import Store, Targets, described, rows_of
from keepsight.jobs.pipeline import Pipeline
from keepsight.jobs.running import Step
from keepsight.tracker import TrackerConfig
from keepsight.video.video import Video

_SAVE_EVERY = 0.5  # seconds between saves of tracked frames; the user's edits are saved at once


class Session:
    """A video and its labels file. Any thread may call it; only its own plans and runs passes.

    Args:
        start: labels to begin with.
        classes: the only classes allowed, with their numbers. They replace the stored ones.
        warning: what the page says when it opens.
    """

    def __init__(
        self,
        video: Video,
        path: Path,
        config: TrackerConfig,
        start: TargetList | None = None,
        classes: Mapping[str, int] | None = None,
        warning: str | None = None,
    ) -> None:
        self.video, self.frames, self._listed = video, Frames(video), dict(classes or {})
        self._warning = warning
        self._store = store = Store(path, video)
        try:
            if start:
                start_from(start, store, video.length())
            self._class_numbers = self._listed or store.settings().get("class_numbers", {})
            method = getattr(config, "method", None)
            store.save_settings(class_numbers=self._class_numbers, method=method)
        except BaseException:
            store.close()
            raise
        self._targets = self._store.targets()
        self._planned: Targets | None = None  # what the thread last began to work on
        self._pipeline = Pipeline(video, config)
        self._tracks = SavedTracks(self._pipeline, self._store)
        self._lock, self._closed, self._working = Condition(), False, False
        self._edits, self._problem = 0, ""
        self._thread = Thread(target=self._work, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._closed = True
            self._lock.notify_all()
        self._thread.join()
        self.frames.close()
        with self._lock:
            self._store.close()

    def facts(self) -> dict[str, object]:
        times, _, (width, height), fault = self.frames.outline()
        return {
            "name": self.video.name,
            "width": width,
            "height": height,
            "pixelAspect": float(self.video.pixel_aspect),
            "rate": float(self.video.rate),
            "times": [time and round(time, 4) for time in times],
            "fault": self._warning or fault,
            "classes": list(self._class_numbers),
            "formats": FORMATS,
            "labels": str(self._store.path),
        }

    def state(self, revision: int = 0, edits: int = -1, doubts: bool = False) -> dict[str, object]:
        """What has changed since the state that had these two counts.

        While tracking goes on, the doubtful ranges are left out unless `doubts` asks for them.
        """
        with self._lock:
            pipeline, shown = self._pipeline, self._tracks.shown
            pending = pipeline.pending(1) + pipeline.pending(-1) if self._busy else []
            return {
                "edits": self._edits,
                "targets": None if edits == self._edits else described(self._targets),
                "rows": shown.changes(revision),
                "revision": shown.revision,
                "doubts": self._doubts() if doubts or not self._busy else None,
                "busy": self._busy,
                "left": sum(abs(each.end - pipeline.runner.due(each)) + 1 for each in pending),
                "problem": self._problem,
                "undo": self._store.can_move(-1),
                "redo": self._store.can_move(1),
            }

    def _doubts(self) -> list[tuple[int, int, int]]:
        """The first frame, target and last frame of each doubtful range that is not accepted."""
        return sorted(
            (each.frames[0], number, each.frames[-1])
            for number in self._targets.keys() & self._pipeline.tracks.keys()
            for each in self._tracks.shown.doubts(number)
            if (each.frames, each.confidence) not in self._targets[number].accepted
        )

    @property
    def _busy(self) -> bool:
        return self._working or self._stale

    @property
    def _stale(self) -> bool:
        return self._planned is not self._targets and bool(self._targets or self._planned)

    def edit(self, request: Mapping[str, Any]) -> int | None:
        """Make a change that the page asks for, and give the id of any target that it adds.

        The change is on disk before it takes effect.
        """
        outline, action, frame = self.frames.outline(), request.get("action"), request.get("frame")
        if action in ("add", "box") and type(frame) is int and self.frames.get(frame) is None:
            raise InputError(f"there is no picture for frame {frame}; draw on another")
        with self._lock:
            if action in NEEDING_TRACKS:
                self._lock.wait_for(lambda: self._closed or not self._stale)
            before = self._targets
            if action in ("undo", "redo"):
                self._store.move(1 if action == "redo" else -1)
                self._targets = self._store.targets()
            else:
                category = next(iter(self._class_numbers), DEFAULT_CATEGORY)
                targets = Edit(request, before, outline, self._tracks.shown, category).result()
                if "class" in request:
                    self._check_listed(_classes(targets) - _classes(before))
                if described(targets) != described(before):
                    self._store.save(targets)
                self._targets = targets
            self._edits += 1
            self._lock.notify_all()
            return max(self._targets.keys() - before.keys(), default=None)

    def _check_listed(self, classes: set[str]) -> None:
        if self._listed and (unlisted := classes - self._listed.keys()):
            raise InputError(f"the class {min(unlisted)!r} is not in --classes; choose one that is")

    def export(self, form: str, images: bool) -> str:
        """Export beside the labels file, under a name that is not taken, and say what was done."""
        from keepsight.formats.export import export

        times = self.frames.outline().times
        with self._lock:
            if self._busy or self._problem:
                raise InputError(self._problem or "wait until the tracking has finished")
            self._check_listed(_classes(self._targets))
            rows, targets = rows_of(self._pipeline, times), self._targets.values()
        ids = {each.name: each.export_id for each in targets if each.export_id is not None}
        stem = safe_name(Path(self.video.name).stem)
        stem, suffix = (stem, ".csv") if form == "csv" else (f"{stem}-{safe_name(form)}", "")
        path = unused_path(self._store.path.absolute().parent, stem, suffix)
        return str(
            export(
                rows,
                form,
                path,
                video=self.video,
                images=images,
                ids=ids,
                class_numbers=self._class_numbers,
            )
        )

    def _work(self) -> None:
        while True:
            with self._lock:
                self._working = False
                self._lock.wait_for(lambda: self._closed or self._stale)
                if self._closed:
                    return
                self._working, self._problem = True, ""
            try:
                self._track()
            except Exception as error:  # the page must say so, and the next edit tries again
                self._pipeline.runner.keep(())  # a tracker may be ahead of what was merged
                self._problem = f"Tracking stopped: {error}"

    def _track(self) -> None:
        """Fill in both directions by turns, until all is done or the targets change."""
        with self._lock:
            self._planned = self._targets
            self._lock.notify_all()
            self._tracks.plan(self._planned, len(self.frames.outline().times))
        directions, saved = [self._steps(1), self._steps(-1)], time.monotonic()
        try:
            while directions and not (self._closed or self._stale):
                if (step := next(direction := directions.pop(0), None)) is None:
                    continue
                directions.append(direction)
                with self._lock:
                    self._tracks.merge(step)
                    if time.monotonic() - saved > _SAVE_EVERY:
                        self._tracks.save()
                        saved = time.monotonic()
        finally:
            with self._lock:
                self._tracks.save()

    def _steps(self, step: int) -> Iterator[Step]:
        """Run the pending passes of one direction, the newest first, sharing one decoder."""
        while pending := {each.origin: each for each in self._pipeline.pending(step)}:
            newest = next(pending[key] for key in reversed(self._tracks.results) if key in pending)
            due = self._pipeline.runner.due(newest)
            frames = next(each for each in self._pipeline.ranges(step) if due in each)
            yield from self._pipeline.run(range(due, frames.stop, step))


def _classes(targets: Targets) -> set[str]:
    return {target.category for target in targets.values()}
