"""Saving a job's rows as they come: the CSV, and a video with the boxes drawn on it."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from tqdm import tqdm

from keepsight.errors import InputError
from keepsight.jobs.track import Finished, Job
from keepsight.media.overlay import Overlay
from keepsight.media.seeking import FrameCache
from keepsight.media.track_file import Row, TrackWriter
from keepsight.media.video import Video


def track_to_files(
    job: Job, table: Path | None, render: Path | None, keep: Callable[[list[Row]], object] = len
) -> None:
    """Write the track to `table`, or to standard output, and draw it in the video `render`.

    No file is touched until there is a row to write. `keep` is also given each frame's rows.
    """
    with ExitStack() as stack:
        film = render and _Film(job.video, render, stack)
        # Rows on a terminal are their own progress report.
        quiet = (table is None and sys.stdout.isatty()) or None
        progress = stack.enter_context(tqdm(total=job.work, unit=" frames", disable=quiet))
        writer = None

        def write(rows: list[Row]) -> None:
            nonlocal writer
            if writer is None:
                file = table and stack.enter_context(table.open("w", encoding="utf-8", newline=""))
                writer = TrackWriter(file or sys.stdout)
            writer.write(rows)
            keep(rows)

        try:
            for finished in job.run(progress.update):
                write(finished.rows)
                if film:
                    film.add(finished)
        except (InputError, KeyboardInterrupt):
            for finished in job.unfinished():
                write(finished.rows)
            raise


class _Film:
    def __init__(self, video: Video, path: Path, stack: ExitStack) -> None:
        from keepsight.media.encoding import VideoWriter, check_video_name

        check_video_name(path)
        self._video, self._stack, self._overlay = video, stack, Overlay()
        self._open = lambda: stack.enter_context(VideoWriter(path, video.rate, video.pixel_aspect))
        self._writer: VideoWriter | None = None
        self._again: FrameCache | None = None
        self._origin = 0.0

    def add(self, finished: Finished) -> None:
        (rows, frame), video = finished, self._video
        if frame is None:  # its rows had to wait, so it is decoded again
            self._again = self._again or FrameCache(
                video.outline(), self._stack.enter_context(video.seeker()), most=2
            )
            if (frame := self._again.get(rows[0].frame)) is None:
                return
        time = float(frame.number / video.rate) if frame.time is None else frame.time
        if self._writer is None:
            self._writer, self._origin = self._open(), time
        self._overlay.draw(frame.pixels, [row for row in rows if not row.absent])
        self._writer.write(frame.pixels, time - self._origin)
