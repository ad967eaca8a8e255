"""`track`: a job from Python."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

from keepsight.formats.track_file import Row
from keepsight.jobs.pipeline import Job
from keepsight.jobs.targets import Target
from keepsight.tracker import TrackerConfig
from keepsight.video.opening import read_video
from keepsight.video.video import Video


def track(
    video: Video | str | os.PathLike[str],
    targets: Iterable[Target],
    *,
    frames: range | None = None,
    method: str = "default",
    threads: int = 1,
    device: str = "cpu",
    weights: str | os.PathLike[str] | None = None,
    settings: Any = None,
) -> Iterator[Row]:
    """The targets' rows, by frame and then by name. Tracking goes on as they are taken.

    Args:
        video: the path of a video file or a folder of pictures, or an open `Video`.
        targets: the objects to follow.
        frames: the only frames to track, counted from 0. They must hold every box.

    The other keywords are those of `Tracker`.

    Raises:
        InputError: when the video or a target cannot be used.
        DamagedVideoError: after the last row, if some frames did not decode.
    """
    config = TrackerConfig.of(
        method=method, threads=threads, device=device, weights=weights, settings=settings
    )
    job = Job(video if isinstance(video, Video) else read_video(video), targets, frames, config)
    return (row for rows, _ in job.run() for row in rows)
