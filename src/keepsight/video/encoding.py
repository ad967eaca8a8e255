"""Writing a video that browsers play."""

from fractions import Fraction
from pathlib import Path
from typing import Self

import av
import numpy as np
from av.video.reformatter import Colorspace, VideoReformatter
from av.video.stream import VideoStream
from numpy.typing import NDArray

from keepsight.errors import InputError
from keepsight.video.colour import BT709
from keepsight.video.decoding import file_url

# Without look-ahead an encoder holds few frames, which keeps memory small.
_H264 = ("libx264", {"preset": "veryfast", "tune": "zerolatency", "crf": "21"})
_VP9 = (
    "libvpx-vp9",
    {"deadline": "realtime", "cpu-used": "8", "lag-in-frames": "0", "crf": "30", "b": "0"},
)
_CODECS = {".mp4": _H264, ".mov": _H264, ".mkv": _H264, ".webm": _VP9}
_TICK = Fraction(1, 90_000)


def check_video_name(path: Path) -> None:
    if path.suffix.lower() not in _CODECS:
        raise InputError(f"the name of the video {path} must end in one of {', '.join(_CODECS)}")


class VideoWriter:
    """Encodes BGR frames. Leaving its `with` block, for any reason, finishes a file that plays."""

    def __init__(self, path: Path, rate: Fraction, pixel_aspect: Fraction = Fraction(1)) -> None:
        check_video_name(path)
        self._rate, self._pixel_aspect = rate, pixel_aspect
        self._codec = _CODECS[path.suffix.lower()]
        # An index at the front lets a browser play before it has the whole file.
        options = {"movflags": "+faststart"} if path.suffix.lower() in (".mp4", ".mov") else {}
        self._container = av.open(file_url(path), "w", options=options)
        self._container.metadata["comment"] = "Rendered by Keepsight"  # so it may be replaced
        self._stream: VideoStream | None = None
        self._reformatter, self._stamp = VideoReformatter(), -1

    def write(self, pixels: NDArray[np.uint8], time: float) -> None:
        """Add a BGR frame that is shown `time` seconds in."""
        height, width = pixels.shape[:2]
        if height % 2 or width % 2:  # 4:2:0 needs even sides
            pixels = np.pad(pixels, ((0, height % 2), (0, width % 2), (0, 0)), "edge")
        self._stream = stream = self._stream or self._add_stream(*pixels.shape[1::-1])
        frame = self._reformatter.reformat(
            av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(pixels), "bgr24"),
            format="yuv420p",
            dst_colorspace=Colorspace.ITU709,
            dst_color_range="MPEG",
        )
        frame.pts = self._stamp = max(self._stamp + 1, round(time / _TICK))
        frame.time_base = _TICK
        try:
            packets = stream.encode(frame)
        except av.FFmpegError as error:
            self._stream = None
            raise InputError(f"cannot encode a {width}x{height} video: {error.strerror}") from error
        self._container.mux(packets)

    def _add_stream(self, width: int, height: int) -> VideoStream:
        stream = self._container.add_stream(self._codec[0], self._rate, self._codec[1])
        assert isinstance(stream, VideoStream)
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt, codec.time_base = width, height, "yuv420p", _TICK
        codec.sample_aspect_ratio = self._pixel_aspect
        codec.colorspace = codec.color_primaries = codec.color_trc = BT709
        return stream

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._container:
            if self._stream:
                self._container.mux(self._stream.encode())
