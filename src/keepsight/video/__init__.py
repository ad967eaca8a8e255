"""Reading video files, pictures and streams, and writing video."""

import ctypes
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path


def _preload_opencv_x11() -> None:
    """Load the X11 libraries of OpenCV's GUI wheel, if it is there, before PyAV loads its own.

    The two wheels' copies have the same names, so a process gets only the first. PyAV's belong to
    its private libxcb, and with them `cv2.imshow` hangs.
    """
    with suppress(ValueError, OSError):  # `cv2` is a stand-in, or the system has no X11
        if (opencv := find_spec("cv2")) and opencv.origin:
            for library in Path(opencv.origin).parents[1].glob("opencv*python.libs/libxcb-*"):
                ctypes.CDLL(str(library))


_preload_opencv_x11()
