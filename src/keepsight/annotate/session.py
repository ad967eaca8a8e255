"""One video being labelled: edits, the thread that tracks, and exports."""

import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from threading import Condition, Thread
from typing import Any, Self

from keepsight.annotate.board import Board
from keepsight.annotate.edits import edited
from keepsight.annotate.frames import Frames
from keepsight.annotate.store import Store, Targets, described
from keepsight.errors import InputError
from keepsight.files import safe_name, unused_path
from keepsight.jobs.legs import Progress, Start, stretches, sweep
from keepsight.jobs.spans import Track
from keepsight.video.video import Video

_SAVE_EVERY = 0.5  # seconds between saves of tracked frames; the user's edits are saved at once


class Session:
    """Any thread may call it. Only its own thread lays out legs and moves them on."""

    def __init__(self, video: Video, path: Path, start: Start) -> None:
        self.video, self.frames, self._start = video, Frames(video), start
        self._store = Store(path, video)
        self._targets = self._store.targets()
        self._planned: Targets | None = None  # what the thread last began to work on
        self._board: Board | None = None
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
            "fault": fault,
            "labels": str(self._store.path),
        }

    def state(self, revision: int = 0, edits: int = -1) -> dict[str, object]:
        """What has changed since the state that had these two counts."""
        with self._lock:
            board, busy = self._board, self._busy
            return {
                "edits": self._edits,
                "targets": None if edits == self._edits else described(self._targets),
                "revision": board.revision if board else 0,
                "rows": board.changes(revision) if board else {},
                "busy": busy,
                "left": sum(abs(leg.end - leg.due) + 1 for leg in board.pending()) if board else 0,
                "problem": self._problem,
                "undo": self._store.can_move(-1),
                "redo": self._store.can_move(1),
            }

    @property
    def _busy(self) -> bool:
        return self._working or self._stale

    @property
    def _stale(self) -> bool:
        return self._planned is not self._targets and bool(self._targets or self._board)

    def edit(self, edit: Mapping[str, Any]) -> None:
        """The change is on disk before it takes effect."""
        outline, action, frame = self.frames.outline(), edit.get("action"), edit.get("frame")
        if action in ("add", "box") and type(frame) is int and self.frames.get(frame) is None:
            raise InputError(f"there is no picture for frame {frame}; draw on another")
        with self._lock:
            if action in ("undo", "redo"):
                self._store.move(1 if action == "redo" else -1)
                self._targets = self._store.targets()
            else:
                targets = edited(self._targets, edit, outline)
                if described(targets) != described(self._targets):
                    self._store.save(targets)
                self._targets = targets
            self._edits += 1
            self._lock.notify_all()

    def export(self, form: str, images: bool) -> str:
        """Write beside the labels file, under a name that is not taken, and say what was done."""
        from keepsight.formats.export import FORMATS, export

        if form not in FORMATS:
            raise InputError(f"choose a format from {', '.join(FORMATS)}")
        times = self.frames.outline().times
        with self._lock:
            if self._busy or self._problem:
                raise InputError(self._problem or "wait until the tracking has finished")
            tracks: list[Track] = list(self._board.tracks.values()) if self._board else []
            rows = [row for t in tracks for n, time in enumerate(times) if (row := t.row(n, time))]
        stem = safe_name(Path(self.video.name).stem)
        stem, suffix = (stem, ".csv") if form == "csv" else (f"{stem}-{form}", "")
        path = unused_path(self._store.path.absolute().parent, stem, suffix)
        return str(export(rows, form, path, video=self.video, images=images))

    def _work(self) -> None:
        while True:
            with self._lock:
                self._working = False
                self._lock.wait_for(lambda: self._closed or self._stale)
                if self._closed:
                    return
                self._planned, self._working, self._problem = self._targets, True, ""
            try:
                self._track(self._planned)
            except Exception as error:  # the page must say so, and the next edit tries again
                self._problem = f"Tracking stopped: {error}"

    def _track(self, targets: Targets) -> None:
        """Fill in both directions by turns, until all is done or the targets change."""
        length = len(self.frames.outline().times)
        with self._lock:
            self._board = board = self._board or Board(self._store, length)
            board.plan(targets)
        ways, saved = [self._way(board, 1), self._way(board, -1)], time.monotonic()
        try:
            while ways and not (self._closed or self._stale):
                ways.append(way := ways.pop(0))
                if (progress := next(way, None)) is None:
                    ways.pop()
                    continue
                with self._lock:
                    board.note(progress.taken)
                    if time.monotonic() - saved > _SAVE_EVERY:
                        board.save()
                        saved = time.monotonic()
        finally:
            with self._lock:
                board.save()

    def _way(self, board: Board, step: int) -> Iterator[Progress]:
        """Begins where the newest leg is due; others join as it reaches them."""
        while legs := [leg for leg in board.pending() if leg.origin.step == step]:
            due = legs[0].due
            frames = next(each for each in stretches(legs, step) if due in each)
            yield from sweep(self.video, range(due, frames.stop, step), legs, self._start, [])
