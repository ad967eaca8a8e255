"""Generated 1080p footage for the benchmarks: one encoded stretch, repeated by remuxing."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from keepsight import Box
from keepsight.evaluation.synthetic import drifting_fish

RATE, SIZE = 30, (1920, 1080)


def first_box() -> Box:
    """Where the fish is at the start of each stretch, and about where it is at the end."""
    return next(drifting_fish(1, SIZE))[1]


def long_video(folder: Path, keyframe_every: int, frames: int) -> Path:
    """H.264 with B-frames and grain, at 8 Mbit/s. Files already in `folder` are used again."""
    folder.mkdir(parents=True, exist_ok=True)
    stretch, path = folder / f"{keyframe_every}.mp4", folder / f"{keyframe_every}-{frames}.mp4"
    if not stretch.exists():
        _encode(stretch, keyframe_every)
    if not path.exists():
        repeat(stretch, path, frames // keyframe_every)
    return path


def _encode(path: Path, frames: int) -> None:
    """The fish swims there and back, so that the stretch can follow itself."""
    shots = [pixels for pixels, _ in drifting_fish(frames // 2, SIZE)]
    grain = np.random.default_rng(0).integers(0, 12, (SIZE[1] // 2 + 64, SIZE[0] // 2, 1), np.uint8)
    grain = grain.repeat(2, 0).repeat(2, 1).repeat(3, 2)
    options = {"preset": "veryfast", "b": "8M", "g": str(frames), "sc_threshold": "0"}
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", RATE, options)
        stream.width, stream.height = SIZE
        for number, pixels in enumerate(shots + shots[::-1]):
            top = number * 37 % 128
            grainy = np.minimum(pixels, 243) + grain[top : top + SIZE[1]]
            frame = av.VideoFrame.from_ndarray(grainy, "bgr24")
            frame.pts, frame.time_base = number, Fraction(1, RATE)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def repeat(stretch: Path, path: Path, turns: int) -> None:
    with av.open(stretch) as template, av.open(path, "w") as video:
        original = template.streams.video[0]
        stream = video.add_stream_from_template(original)
        for turn in range(turns):
            with av.open(stretch) as source:
                for packet in filter(lambda packet: packet.size, source.demux()):
                    packet.pts += turn * original.duration
                    packet.dts += turn * original.duration
                    packet.stream = stream
                    video.mux(packet)
