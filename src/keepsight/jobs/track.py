"""Tracking targets through a video, with one pass of decoding in each direction."""

import os
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

from keepsight.errors import DamagedVideoError, InputError
from keepsight.formats.track_file import LAST_FRAME, Row
from keepsight.jobs.legs import Start, stretches, sweep
from keepsight.jobs.spans import Track
from keepsight.jobs.targets import Target, check_count, check_frames
from keepsight.tracker import Tracker, TrackerConfig, check_box
from keepsight.video.opening import read_video
from keepsight.video.pictures import natural_key
from keepsight.video.video import Video, VideoFrame


class Finished(NamedTuple):
    """One frame's final rows."""

    rows: list[Row]
    frame: VideoFrame | None  # if it is still at hand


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

    `frames` limits the job to a range. The other keywords are those of `Tracker`.

    Raises:
        InputError: when the video or a target cannot be used.
        DamagedVideoError: after the last row, if some frames did not decode.
    """
    start = TrackerConfig.of(
        method=method, threads=threads, device=device, weights=weights, settings=settings
    )
    job = Job(video if isinstance(video, Video) else read_video(video), targets, frames, start)
    return (row for finished in job.run() for row in finished.rows)


class Job:
    def __init__(
        self, video: Video, targets: Iterable[Target], frames: range | None, start: Start = Tracker
    ) -> None:
        self.video, self._start = video, start
        self.size: tuple[int, int] | None = None
        targets = _checked(targets)
        frames = range(LAST_FRAME + 1) if frames is None else check_frames(frames)
        marked = sorted({frame for target in targets for frame in target.boxes})
        if outside := [frame for frame in marked if frame not in frames]:
            raise InputError(
                f"a box is on frame {outside[0]}, outside the chosen frames"
                f" {frames.start}-{frames[-1]}; say which frame it is on"
            )
        # Otherwise the video is read straight through, and needs no index.
        self._seeks = marked != [0] or any(target.absent for target in targets)
        if self._seeks:
            if video.live:
                raise InputError(
                    "a live source takes boxes on its first frame only, and no absences"
                )
            if marked[-1] >= (length := video.length()):
                raise InputError(
                    f"a box is on frame {marked[-1]}, but the video's last frame is {length - 1}"
                )
            frames = range(frames.start, min(frames.stop, length))
        self._frames = frames
        self._tracks = [Track(target, frames) for target in targets]
        self._legs = [leg for each in self._tracks for leg in each.legs]
        self._stretches = [*stretches(self._legs, -1), *stretches(self._legs, 1)]
        self._times: dict[int, float | None] = {}  # of frames that decoded and have no rows yet
        self._next = frames.start

    @property
    def work(self) -> int | None:
        """About how many frames will be decoded."""
        total = sum(map(len, self._stretches))
        if self._seeks:
            return total
        return min(total, self.video.count or total) if total <= LAST_FRAME else self.video.count

    def run(self, on_frame: Callable[[], object] = bool) -> Iterator[Finished]:
        """Backwards first, so that rows can then be given in order while tracking forwards."""
        faults: list[str] = []
        for stretch in self._stretches:
            if self._seeks and stretch == range(self.video.length()):
                stretch = range(LAST_FRAME + 1)  # on to the end, to learn whether it is cut short
            swept = sweep(self.video, stretch, self._legs, self._start, faults)
            for frame in chain.from_iterable(progress.frames for progress in swept):
                if self.size is None:
                    self._check_boxes(frame)
                self._times[frame.number] = frame.time
                on_frame()
                if stretch.step > 0:
                    settled = min(each.settled(frame.number) for each in self._tracks)
                    yield from self._release(settled, frame)
        yield from self._release(self._frames[-1]) if self._seeks else self.unfinished()
        if faults:
            raise DamagedVideoError("; ".join(dict.fromkeys(faults)))

    def unfinished(self) -> Iterator[Finished]:
        """After a failure, the rows that were waiting for earlier frames or for another side."""
        return self._release(max(self._times, default=-1))

    def _check_boxes(self, frame: VideoFrame) -> None:
        self.size = size = frame.pixels.shape[1], frame.pixels.shape[0]
        for each in self._tracks:
            for box in each.target.boxes.values():
                check_box(box, *size)

    def _release(self, last: int, frame: VideoFrame | None = None) -> Iterator[Finished]:
        while (number := self._next) <= last:
            self._next += 1
            if number in self._times:
                time = self._times.pop(number)
            elif all(each.target.is_absent(number) for each in self._tracks):  # so never decoded
                time = self.video.outline().times[number]
            else:
                continue
            rows = [row for each in self._tracks if (row := each.row(number, time))]
            for each in self._tracks:
                each.span_at(number).forget(number)
            if rows:
                yield Finished(rows, frame if frame and frame.number == number else None)


def _checked(targets: Iterable[Target]) -> list[Target]:
    by_name: dict[str, Target] = {}
    for target in targets:
        if not isinstance(target, Target):
            raise InputError(f"each target must be a keepsight.Target, not {target!r}")
        if target.name in by_name:
            raise InputError(f"two targets are called {target.name!r}")
        by_name[target.name] = target
    check_count(len(by_name))
    return [by_name[name] for name in sorted(by_name, key=natural_key)]
