"""Frames as methods see them, and the checks that get them there."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from keepsight.core.contrast import Contrast
from keepsight.errors import InputError

LONGEST_SIDE = 32_768

Picture = NDArray[Any] | Image.Image


class Frame(NamedTuple):
    """8-bit pixels, (height, width, channels), and which channels hold red, green and blue."""

    pixels: NDArray[np.uint8]
    rgb: tuple[int, int, int]

    @property
    def width(self) -> int:
        return int(self.pixels.shape[1])

    @property
    def height(self) -> int:
        return int(self.pixels.shape[0])

    def as_rgb(self) -> NDArray[np.uint8]:
        return self.pixels[..., list(self.rgb)]


class FrameConverter:
    """Turns one video's pictures into frames, without copying those that are 8-bit arrays.

    The first picture sets the contrast of 16-bit ones. No later picture changes the converter.
    """

    def __init__(self, channels: str) -> None:
        if channels not in ("bgr", "rgb"):
            raise InputError(f'channels must be "bgr" or "rgb", not {channels!r}')
        self._rgb = (0, 1, 2) if channels == "rgb" else (2, 1, 0)
        self._contrast: Contrast | None = None

    def __call__(self, picture: Picture) -> Frame:
        rgb = self._rgb
        if isinstance(picture, Image.Image):
            if picture.mode == "I":  # how Pillow opens 16-bit PGM files
                picture = picture.convert("I;16")
            plain = picture.mode in ("RGB", "L", "F") or picture.mode.startswith("I")
            picture, rgb = np.asarray(picture if plain else picture.convert("RGB")), (0, 1, 2)
        if not isinstance(picture, np.ndarray):
            kind = "None" if picture is None else f"a {type(picture).__name__}"
            raise InputError(f"a frame must be a NumPy array or a PIL image, not {kind}")
        pixels = picture[..., None] if picture.ndim == 2 else picture
        if pixels.ndim != 3 or pixels.shape[2] not in (1, 3, 4) or pixels.size == 0:
            raise InputError(
                "a frame's shape must be (height, width), or (height, width, channels) with"
                f" 1, 3 or 4 channels, not {picture.shape}"
            )
        if max(pixels.shape) > LONGEST_SIDE:
            raise InputError(f"a frame's sides must be {LONGEST_SIDE} or less, not {picture.shape}")
        if pixels.dtype.kind != "u" or pixels.itemsize > 2:
            raise InputError(
                f"a frame must be uint8 or uint16, not {pixels.dtype}, whose range is unknown;"
                " scale it to 0-255 and call .astype('uint8')"
            )
        if self._contrast is None:
            self._contrast = Contrast.of(pixels[..., :3]) if pixels.itemsize == 2 else Contrast()
        if pixels.itemsize == 2:
            pixels = self._contrast(pixels[..., :3])
        return Frame(pixels, (0, 0, 0) if pixels.shape[2] == 1 else rgb)
