"""Generated footage for the benchmarks: one encoded stretch, repeated by remuxing."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from keepsight import Box
from keepsight.datasets.synthetic import drifting_fish

RATE = 30
SIZES = {
    "240p": (426, 240),
    "360p": (640, 360),
    "720p": (1280, 720),
    "1080p": (1920, 1080),
    "4K": (3840, 2160),
}
Size = tuple[int, int]


def first_box(size: Size = SIZES["1080p"]) -> Box:
    """Where the fish is at the start of each stretch, and about where it is at the end."""
    return next(drifting_fish(1, size))[1]


def box_text(size: Size = SIZES["1080p"]) -> str:
    return ",".join(map(str, first_box(size)))


def long_video(folder: Path, keyframe_every: int, frames: int, size: Size = SIZES["1080p"]) -> Path:
    """H.264 with B-frames and grain, at 8 Mbit/s for 1080p. Files in `folder` are used again."""
    folder.mkdir(parents=True, exist_ok=True)
    stretch = folder / f"{size[1]}-{keyframe_every}.mp4"
    path = stretch.with_stem(f"{stretch.stem}-{frames}")
    if not stretch.exists():
        _encode(stretch, keyframe_every, size)
    if not path.exists():
        repeat(stretch, path, frames // keyframe_every)
    return path


def _encode(path: Path, frames: int, size: Size) -> None:
    """The fish swims there and back, so that the stretch can follow itself."""
    shots = [pixels for pixels, _ in drifting_fish(frames // 2, size)]
    grain = np.random.default_rng(0).integers(0, 12, (size[1] // 2 + 64, size[0] // 2, 1), np.uint8)
    grain = grain.repeat(2, 0).repeat(2, 1).repeat(3, 2)
    bits = str(round(8e6 * size[0] * size[1] / (1920 * 1080)))
    options = {"preset": "veryfast", "b": bits, "g": str(frames), "sc_threshold": "0"}
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", RATE, options)
        stream.codec_context.width, stream.codec_context.height = size
        for number, pixels in enumerate(shots + shots[::-1]):
            top = number * 37 % 128
            grainy = np.minimum(pixels, 243) + grain[top : top + size[1]]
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
