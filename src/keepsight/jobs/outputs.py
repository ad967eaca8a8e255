"""The last stage of a job: writing its rows as they come, to a CSV and to a render."""

import io
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TextIO

from tqdm import tqdm

from keepsight.errors import DamagedVideoError, InputError, is_full_disk
from keepsight.files import Drafts, begins_with, check_replaceable
from keepsight.formats.track_file import HEADER, Row, TrackWriter
from keepsight.jobs.pipeline import FrameRows, Job
from keepsight.video.seeking import FrameCache
from keepsight.video.video import Video

# A render has our comment. In one that is older or was cut short, x264 has noted our settings.
_RENDER = re.compile(
    rb"Rendered by Keepsight|x264 - core [ -~]* subme=2 [ -~]* mbtree=0 crf=21\.0 "
)
_RENDER_HEAD = 32 << 20  # bytes; these signs follow the file's index


def check_files(table: Path | None, render: Path | None) -> None:
    """Refuse to replace anything but an older track or render."""
    if table:
        check_replaceable(table, "a track CSV", begins_with(HEADER.encode()))
    if render:
        check_replaceable(render, "a render", _is_render)


def _is_render(path: Path) -> bool:
    import av

    from keepsight.video.decoding import file_url

    with (
        suppress(av.FFmpegError),
        av.open(file_url(path), options={"protocol_whitelist": "file"}) as video,
    ):
        if len(video.streams) > 1:  # the user has added sound or subtitles
            return False
    with path.open("rb") as file:
        head = file.read(_RENDER_HEAD)
    killed_at_once = len(head) < 64 and head.endswith(b"mdat")
    return killed_at_once or _RENDER.search(head) is not None


def track_to_files(
    job: Job,
    table: Path | None,
    render: Path | None,
    keep: Callable[[list[Row]], object] = len,
    *,
    quiet: bool = False,
    distractors: bool = False,
) -> None:
    """Write the track to `table`, or to standard output, and draw it in the video `render`.

    No file is made until there is a row to write, and none is replaced until the job has ended.
    `keep` is also given each frame's rows. With `distractors`, the render shows them too.
    """
    check_files(table, render)
    if table is None and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    drafts = Drafts()
    try:
        with ExitStack() as stack:
            renderer = render and _Render(job.video, render, drafts, stack, distractors)
            # Rows on a terminal are their own progress report.
            hidden = quiet or (table is None and sys.stdout.isatty()) or None
            bar = stack.enter_context(tqdm(total=job.work, unit=" frames", disable=hidden))
            writer = None

            def write(rows: list[Row]) -> None:
                nonlocal writer
                if writer is None:
                    file = table and stack.enter_context(_whole_rows(drafts.place_for(table)))
                    writer = TrackWriter(file or sys.stdout)
                writer.write(rows)
                keep(rows)

            try:
                for final in job.run(bar.update):
                    write(final.rows)
                    if renderer:
                        renderer.add(final)
            except InputError, KeyboardInterrupt:
                for final in job.unfinished():
                    write(final.rows)
                raise
    except BaseException as error:
        if ends_job(job, error):
            drafts.finish()
        for draft, path in drafts.waiting.items():
            error.add_note(f"{path.name} is unchanged, and the new part is in {draft}")
        raise
    drafts.finish()


def ends_job(job: Job, error: BaseException) -> bool:
    """Whether the job is complete in spite of the error: a live one's Ctrl-C, or damage."""
    return isinstance(error, DamagedVideoError) or (
        job.video.live and isinstance(error, KeyboardInterrupt)
    )


@contextmanager
def _whole_rows(path: Path) -> Iterator[TextIO]:
    """A file that a full disk does not leave with half a row."""
    try:
        with path.open("w", encoding="utf-8", newline="") as file:
            yield file
    except OSError as error:
        if is_full_disk(error) and path.is_file():
            os.truncate(path, path.read_bytes().rfind(b"\n") + 1)
        raise


class _Render:
    """A video with the rows drawn on it. Its file is made at the first frame."""

    def __init__(
        self, video: Video, path: Path, drafts: Drafts, stack: ExitStack, distractors: bool
    ) -> None:
        from keepsight.rendering.overlay import Overlay
        from keepsight.video.encoding import VideoWriter, check_video_name

        check_video_name(path)
        self._video, self._stack, self._overlay = video, stack, Overlay(distractors=distractors)
        self._open = lambda: stack.enter_context(
            VideoWriter(drafts.place_for(path), video.rate, video.pixel_aspect)
        )
        self._writer: VideoWriter | None = None
        self._again: FrameCache | None = None
        self._origin = 0.0

    def add(self, final: FrameRows) -> None:
        (rows, frame), video = final, self._video
        if frame is None:  # its rows had to wait, so it is decoded again
            self._again = self._again or FrameCache(
                video.outline(), self._stack.enter_context(video.seeker()), most=2
            )
            if (frame := self._again.get(rows[0].frame)) is None:
                return
        time = float(frame.number / video.rate) if frame.time is None else frame.time
        if self._writer is None:
            self._writer, self._origin = self._open(), time
        pixels = frame.pixels.copy()  # as a backward check may yet need the frame
        self._overlay.draw(pixels, [row for row in rows if not row.absent])
        self._writer.write(pixels, time - self._origin)
