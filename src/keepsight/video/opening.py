"""Opening a video by its path or URL."""

import os
import re
from pathlib import Path

from keepsight.errors import InputError
from keepsight.video.pages import Pages
from keepsight.video.pictures import is_picture, list_pictures
from keepsight.video.video import Pictures, Video

_LIVE = re.compile(r"[a-zA-Z][a-zA-Z0-9+]+://.+|camera:.+")
_SUPPORTED = re.compile(r"(https?|rtsps?|rtmps?|rtp|tcp|udp)://.+|camera:.+")


def read_video(path: str | os.PathLike[str]) -> Video:
    """Open the video file, picture or folder of pictures at `path`.

    Raises:
        InputError: when there is no such video, or it cannot be read.
    """
    path = Path(path)
    if path.is_dir():
        if not (files := list_pictures(path)):
            raise InputError(f"the folder {path} holds no pictures")
        return Pictures(files)
    if not path.is_file():
        raise InputError(f"there is no video file or folder at {path}")
    if is_picture(path):
        pages = Pages(path)
        return pages if pages.count > 1 or pages.fault else Pictures([path])
    with path.open("rb") as file:  # by content, as many a ".gif" on the web is an MP4
        if file.read(4) == b"GIF8":  # FFmpeg misses the pages that state no delay
            return Pages(path)
    from keepsight.video.decoding import VideoFile  # pictures need not load PyAV

    return VideoFile(path)


def is_live(source: str) -> bool:
    """Whether the text names a camera or a stream, and no file."""
    return bool(_LIVE.fullmatch(source)) and not os.path.exists(source)  # noqa: PTH110


def read_stream(source: str) -> Video:
    """Open `source`: a stream's URL, or a camera as `camera:0`. Each iteration connects anew.

    Frames are skipped, and keep their numbers, when the reader would otherwise fall behind.
    """
    if not _SUPPORTED.fullmatch(source):
        raise InputError("a stream is camera:N, or an http, rtsp, rtmp, rtp, tcp or udp URL")
    from keepsight.video.live import LiveVideo

    return LiveVideo(source)
