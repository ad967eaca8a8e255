"""Tracking targets through a video in one pass, and saving the result."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from keepsight.core.box import Box
from keepsight.core.estimate import Estimate
from keepsight.errors import InputError
from keepsight.jobs.targets import Targets
from keepsight.media.overlay import Overlay
from keepsight.media.pictures import natural_key
from keepsight.media.track_file import Row, TrackWriter
from keepsight.media.video import Video, VideoFrame
from keepsight.tracker import Tracker, check_box

Start = Callable[[NDArray[np.uint8], Box], Tracker]


def follow(
    frames: Iterable[VideoFrame], targets: Targets, start: Start = Tracker
) -> Iterator[tuple[VideoFrame, list[Row]]]:
    """Each frame with its rows. A target has rows from its first box on."""
    trackers: dict[str, Tracker] = {}
    names = sorted(targets, key=natural_key)
    due = sorted({number for boxes in targets.values() for number in boxes}, reverse=True)
    last = None
    for frame in frames:
        if last is None:
            for box in chain.from_iterable(boxes.values() for boxes in targets.values()):
                check_box(box, *frame.pixels.shape[1::-1])
        last = frame.number
        if due and due[-1] <= last and (number := due.pop()) < last:
            raise InputError(f"frame {number} is damaged; give the box on another, such as {last}")
        rows = []
        for name in names:
            if given := targets[name].get(frame.number):
                trackers[name], estimate = start(frame.pixels, given), Estimate.given(given)
            elif name in trackers:
                try:
                    estimate = trackers[name].update(frame.pixels, time=frame.time)
                except InputError as error:
                    raise InputError(f"frame {frame.number}: {error}") from error
            else:
                continue
            rows.append(Row(frame.number, frame.time, name, estimate, given is not None))
        yield frame, rows
    if due:
        raise InputError(f"a box is on frame {due[-1]}, but the video's last frame is {last}")


def track_to_files(
    video: Video, targets: Targets, table: Path | None, render: Path | None, start: Start = Tracker
) -> None:
    """Write the track to `table`, or to standard output, and draw it in the video `render`.

    No file is touched until there is a row to write.
    """
    if render:
        from keepsight.media.encoding import VideoWriter, check_video_name

        check_video_name(render)
    with ExitStack() as stack:
        # Rows on a terminal are their own progress report.
        quiet = (table is None and sys.stdout.isatty()) or None
        frames = tqdm(video.numbered(), total=video.count, unit=" frames", disable=quiet)
        writer, film, overlay = None, None, Overlay()
        for frame, rows in follow(stack.enter_context(frames), targets, start):
            if not rows:
                continue
            time = frame.number / video.rate if frame.time is None else frame.time
            if writer is None:
                file = table and stack.enter_context(table.open("w", encoding="utf-8", newline=""))
                writer, origin = TrackWriter(file or sys.stdout), time
                if render:
                    film = stack.enter_context(VideoWriter(render, video.rate, video.pixel_aspect))
            writer.write(rows)
            if film:
                overlay.draw(frame.pixels, rows)
                film.write(frame.pixels, float(time - origin))
