"""Fixtures' files, written without the product's own writers."""

import csv
from fractions import Fraction

import av
import numpy as np
from av.stream import Disposition
from PIL import Image


def write_video(
    path,
    frames,
    *,
    codec="libx264",
    form="yuv420p",
    stamps=None,
    prepare=None,
    options=None,
    given="bgr24",
):
    """`stamps` are in milliseconds. `given` is the frames' pixel format, and `form` the file's."""
    path.parent.mkdir(parents=True, exist_ok=True)
    faststart = {"movflags": "+faststart"} if path.suffix == ".mp4" else {}
    with av.open(f"file:{path}", "w", options=faststart) as container:
        stream = container.add_stream(codec, 25, options or {"crf": "14"})
        context = stream.codec_context
        first = av.VideoFrame.from_ndarray(frames[0], given)
        context.height, context.width = first.height, first.width
        context.pix_fmt, context.time_base = form, Fraction(1, 1000)
        if prepare:
            prepare(stream)
        for number, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(pixels, given)
            frame.pts, frame.time_base = (
                stamps[number] if stamps else 40 * number,
                Fraction(1, 1000),
            )
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def write_with_still(
    path, moving, *, still_first=True, sound=False, cover=False, lasts=1, **options
):
    """A file whose default stream is one large picture. `moving` has 64x48 frames, or none."""
    with av.open(path, "w", options=options) as container:
        streams = {}
        for name in ("still", "moving")[:: 1 if still_first else -1]:
            if name == "still" or moving:
                streams[name] = stream = container.add_stream("mjpeg", 25)
                side = 128 if name == "still" else 64
                stream.cctx.width, stream.cctx.height, stream.cctx.pix_fmt = side, 48, "yuvj420p"
        streams["still"].disposition = Disposition.attached_pic if cover else Disposition.default
        audio = sound and container.add_stream("mp3", 44100)
        for name, stream in streams.items():
            for pixels in [np.zeros((48, 128, 3), np.uint8)] if name == "still" else moving:
                for packet in stream.encode(av.VideoFrame.from_ndarray(pixels, "bgr24")):
                    packet.duration = lasts if name == "still" else 1
                    container.mux(packet)
            container.mux(stream.encode())
        if audio:
            silence = av.AudioFrame.from_ndarray(np.zeros((2, 44100), np.float32), "fltp", "stereo")
            silence.sample_rate = 44100
            container.mux([*audio.encode(silence), *audio.encode()])
    return path


def write_pictures(folder, frames, name="{:04}.jpg", first=1):
    folder.mkdir(parents=True, exist_ok=True)
    for number, pixels in enumerate(frames, first):
        Image.fromarray(pixels[..., ::-1]).save(folder / name.format(number), quality=95)
    return folder


def write_pages(path, frames, **options):
    """One picture file of BGR or gray frames."""
    first, *rest = (Image.fromarray(f[..., ::-1] if f.ndim == 3 else f) for f in frames)
    first.save(path, save_all=True, append_images=rest, **options)
    return path


def write_deep(path, frames):
    """16-bit gray frames as a lossless `.mkv` video, a `.tif` stack or a folder."""
    if path.suffix == ".mkv":
        return write_video(
            path, frames, codec="ffv1", form="gray16le", given="gray16le", options={"g": "12"}
        )
    if path.suffix == ".tif":
        return write_pages(path, frames)
    path.mkdir()
    for number, pixels in enumerate(frames):
        Image.fromarray(pixels).save(path / f"{number}.png")
    return path


def write_boxes(path, boxes, separator=","):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(separator.join(map(str, box)) + "\n" for box in boxes))
    return path


def read_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))
