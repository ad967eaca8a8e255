"""The way that a job's data takes: plan the passes, run them, merge them, and write the rows.

    targets -> `Plan` -> passes -> `Runner` -> steps -> `Track` -> rows -> `track_to_files`

Each stage reads what the one before gave, and changes none of it. `Pipeline` joins the first three,
for a job and for the labelling page alike. `Job` drives it through a video, and gives final rows.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from keepsight.core.box import Box, overlap
from keepsight.core.estimate import Status
from keepsight.core.taken import Taken
from keepsight.errors import DamagedVideoError, InputError
from keepsight.exclusion import SAME_OBJECT
from keepsight.formats.track_file import LAST_FRAME, Row
from keepsight.jobs.merging import PassResult, Track
from keepsight.jobs.planning import Origin, Pass, Plan
from keepsight.jobs.running import Held, Runner, Step
from keepsight.jobs.targets import Target, check_frames, checked_targets
from keepsight.tracker import TrackerConfig, check_box
from keepsight.video.video import Video, VideoFrame


class Pipeline:
    """The stages from targets to tracks. The caller merges each step before it takes the next."""

    def __init__(self, video: Video, config: TrackerConfig) -> None:
        self.runner = Runner(video, config)
        self.tracks: dict[int, Track] = {}
        self._exclusive = getattr(config, "method", None) == "default"

    def plan(
        self,
        targets: Mapping[int, Target],
        frames: range,
        result_of: Callable[[Origin], PassResult] = PassResult.empty,
    ) -> None:
        """Plan the targets, which are by id. `result_of` gives what is known of a pass already."""
        self.tracks = {n: Track(Plan(n, each, frames), result_of) for n, each in targets.items()}

    def pending(self, step: int) -> list[Pass]:
        """The unfinished passes forwards (1) or backwards (-1)."""
        passes = (each for track in self.tracks.values() for each in track.pending())
        return [each for each in passes if each.origin.step == step]

    def ranges(self, step: int) -> list[range]:
        """The frames to `run` for those passes, in order."""
        return self.runner.ranges(self.pending(step), step)

    def run(self, frames: range) -> Iterator[Step]:
        """Run the unfinished passes that go the way of these frames, and are due on one."""
        return self.runner.run(self.pending(frames.step), frames, self._held)

    def merge(self, step: Step) -> None:
        """Add a step's estimates to the tracks."""
        for each, estimate in step.estimates.items():
            self.tracks[each.origin.target].add(each, step.number, estimate)
        for each, amended in step.amended.items():
            self.tracks[each.origin.target].amend(each, amended)

    def exclusive(self, rows: list[Row]) -> list[Row]:
        """One frame's rows, with no two trusted on one object unless they were given so.

        Passes keep off each other, but those of two directions can still meet. The target whose
        given box is nearer in time then keeps the object.
        """
        sure = [row for row in rows if row.estimate.trusted]
        if len(sure) < 2 or not self._exclusive:
            return rows
        boxes = np.array([row.estimate.box for row in sure])
        plans = {track.plan.target.name: track.plan for track in self.tracks.values()}
        beaten = set()
        for one, other in np.argwhere(np.triu(overlap(boxes[:, None], boxes), 1) > SAME_OBJECT):
            pair = plans[sure[one].target], plans[sure[other].target]
            if not _given_together(pair[0].target, pair[1].target):
                beaten.add(max(pair, key=lambda p: p.frames_from_box(sure[0].frame)).target.name)
        return [_occluded(row) if row.target in beaten and not row.given else row for row in rows]

    def _held(self, frame: int, running: Mapping[int, Box | None]) -> Held:
        """The given and the trusted boxes in this frame, of the targets that are not running.

        One does not count if a running target is on its object, and is nearer to a given box.
        """
        if len(running) == len(self.tracks):
            return Held({}, {})
        last, held = Taken({n: box for n, box in running.items() if box}), Held({}, {})
        for n, track in self.tracks.items():
            if n not in running and (box := track.trusted_box(frame)):
                rivals = (r for r in last.holders(box) if last.boxes[r].overlap(box) > 0.4)
                own = track.plan.frames_from_box(frame)
                if all(own <= self.tracks[r].plan.frames_from_box(frame) for r in rivals):
                    held.known[n] = box
                if not own:
                    held.given[n] = box
        return held


def _given_together(one: Target, other: Target) -> bool:
    return any(box.shared_area(other.boxes[n]) for n, box in one.boxes.items() if n in other.boxes)


def _occluded(row: Row) -> Row:
    return row._replace(estimate=replace(row.estimate, confidence=0.0, status=Status.OCCLUDED))


class FrameRows(NamedTuple):
    """One frame's final rows."""

    rows: list[Row]
    frame: VideoFrame | None  # if it is still at hand


class Job:
    """Tracks targets through a video's `frames`, or all of them, decoding once each way."""

    def __init__(
        self,
        video: Video,
        targets: Iterable[Target],
        frames: range | None,
        config: TrackerConfig | None = None,
    ) -> None:
        self.video, self._targets = video, checked_targets(targets)
        self.size: tuple[int, int] | None = None  # width and height, once a frame has decoded
        # Otherwise the video is read straight through, and needs no index.
        self._seeks = any(list(each.boxes) != [0] or each.absent for each in self._targets)
        self._frames = self._checked(range(LAST_FRAME + 1) if frames is None else frames)
        self._pipeline = Pipeline(video, config or TrackerConfig.of())
        self._pipeline.plan(dict(enumerate(self._targets)), self._frames)
        self._tracks = self._pipeline.tracks.values()
        # Backwards first, so that rows can then be given in order while tracking forwards.
        self._ranges = [*self._pipeline.ranges(-1), *self._pipeline.ranges(1)]
        self._times: dict[int, float | None] = {}  # of frames that decoded and have no rows yet
        self._next = self._frames.start

    @property
    def work(self) -> int | None:
        """About how many frames will be decoded."""
        total = sum(map(len, self._ranges))
        if self._seeks:
            return total
        return min(total, self.video.count or total) if total <= LAST_FRAME else self.video.count

    def run(self, on_frame: Callable[[], object] = bool) -> Iterator[FrameRows]:
        """Give each frame's rows as soon as they are final, and call `on_frame` for progress."""
        damage = []
        for frames in self._ranges:
            if self._seeks and frames == range(self.video.length()):
                frames = range(LAST_FRAME + 1)  # on to the end, to learn whether it is cut short
            for step in self._pipeline.run(frames):
                self._pipeline.merge(step)
                if step.damage:
                    damage.append(step.damage)
                if frame := step.frame:
                    self.size = self.size or self._checked_size(frame)
                    self._times[frame.number] = frame.time
                    on_frame()
                    if frames.step > 0:
                        settled = frame.number if step.unsettled is None else step.unsettled - 1
                        final = min(track.last_final(settled) for track in self._tracks)
                        yield from self._rows_up_to(final, frame)
        yield from self._rows_up_to(self._frames[-1]) if self._seeks else self.unfinished()
        if damage:
            raise DamagedVideoError("; ".join(dict.fromkeys(damage)))

    def unfinished(self) -> Iterator[FrameRows]:
        """After a failure, the rows that were waiting for earlier frames or for another pass."""
        return self._rows_up_to(max(self._times, default=-1))

    def _rows_up_to(self, last: int, frame: VideoFrame | None = None) -> Iterator[FrameRows]:
        while (number := self._next) <= last:
            self._next += 1
            if number in self._times:
                time = self._times.pop(number)
            elif all(target.is_absent(number) for target in self._targets):  # so never decoded
                time = self.video.outline().times[number]
            else:
                continue
            if rows := [row for track in self._tracks if (row := track.pop_row(number, time))]:
                yield FrameRows(
                    self._pipeline.exclusive(rows),
                    frame if frame and frame.number == number else None,
                )

    def _checked(self, frames: range) -> range:
        """The frames, cut to the video's length where it is known. They must hold every box."""
        check_frames(frames)
        boxed = sorted({frame for target in self._targets for frame in target.boxes})
        if outside := [frame for frame in boxed if frame not in frames]:
            raise InputError(
                f"a box is on frame {outside[0]}, outside the chosen frames"
                f" {frames.start}-{frames[-1]}; say which frame it is on"
            )
        if not self._seeks:
            return frames
        if self.video.live:
            raise InputError("a live source takes boxes on its first frame only, and no absences")
        if boxed[-1] >= (length := self.video.length()):
            raise InputError(
                f"a box is on frame {boxed[-1]}, but the video's last frame is {length - 1}"
            )
        return range(frames.start, min(frames.stop, length))

    def _checked_size(self, frame: VideoFrame) -> tuple[int, int]:
        height, width = frame.pixels.shape[:2]
        for target in self._targets:
            for box in target.boxes.values():
                check_box(box, width, height)
        return width, height
