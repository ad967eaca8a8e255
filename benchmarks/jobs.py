"""What `keepsight track` costs on 1080p: beyond its parts, backwards, and for each further target.

All times are of the CPU. Needs Linux.
"""

import argparse
import io
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from statistics import median

from footage import box_text, first_box, long_video
from processes import Cost, measure

import keepsight
from keepsight.formats.track_file import TrackWriter
from keepsight.jobs.track import Job

_KEYFRAME_EVERY, _TARGETS, _TURN = 250, 5, 25


def job(video: Path, targets: int, box: keepsight.Box) -> Iterator[None]:
    """What the command does for each frame."""
    chosen = [keepsight.Target(str(number), {0: box}) for number in range(targets)]
    writer = TrackWriter(io.StringIO())
    for finished in Job(keepsight.read_video(video), chosen, None).run():
        yield writer.write(finished.rows)


def by_turns(video: Path, frames: int) -> dict[str, float]:
    """Each part takes a few frames in turn, so that a drift in the machine's speed hits all."""
    box, ahead = first_box(), keepsight.read_video(video).timed()
    tracker = keepsight.Tracker(next(ahead)[1], box)
    parts = {
        "decoding": iter(keepsight.read_video(video)),
        "one target": job(video, 1, box),
        "several": job(video, _TARGETS, box),
    }
    seconds: dict[str, float] = defaultdict(float)
    for _ in range(frames // _TURN):
        decoded = list(islice(ahead, _TURN))
        parts["updates"] = (tracker.update(frame, time=stamp) for stamp, frame in decoded)
        for name, part in parts.items():
            began = time.process_time()
            for _ in islice(part, _TURN):
                pass
            seconds[name] += time.process_time() - began
    return seconds


def command(video: Path, frame: int, *options: str) -> Cost:
    return measure("track", video, f"--box={box_text()}@{frame}", *options)


def parts(video: Path, frames: int) -> dict[str, float]:
    seconds, start_up = by_turns(video, frames), command(video, 0, "--frames=0-1").cpu_seconds
    apart = seconds["decoding"] + seconds["updates"]
    further = (seconds["several"] - seconds["one target"]) / (_TARGETS - 1)
    return {
        "decoding, ms a frame": 1000 * seconds["decoding"] / frames,
        "an update, ms": 1000 * seconds["updates"] / frames,
        "start-up, s": start_up,
        "track, over decoding plus updates": seconds["one target"] / apart,
        "the same with start-up": (seconds["one target"] + start_up) / apart,
        "a further target, over an update": further / seconds["updates"],
    }


def directions(video: Path, frames: int) -> dict[str, float]:
    (_, forwards, _), (_, backwards, peak) = command(video, 0), command(video, frames - 1)
    return {"backwards, over forwards": backwards / forwards, "backwards, MB at peak": peak}


def main() -> None:
    measures = {"parts": parts, "directions": directions}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--footage", type=Path, help="a folder in which to keep the video")
    parser.add_argument(
        "--keyframes", type=int, default=2, help=f"each has {_KEYFRAME_EVERY} frames"
    )
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        frames = options.keyframes * _KEYFRAME_EVERY
        video = long_video(options.footage or Path(scratch), _KEYFRAME_EVERY, frames)
        rounds = [measures[options.measure](video, frames) for _ in range(options.rounds)]
    for name in rounds[0]:
        each = [figures[name] for figures in rounds]
        print(f"{name:34} median {median(each):.2f}, from {min(each):.2f} to {max(each):.2f}")


if __name__ == "__main__":
    main()
