"""Picture files and folders of them."""

import io
import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from keepsight.core.frame import FrameConverter
from keepsight.errors import InputError

SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm"})


def natural_key(name: str) -> tuple[list[int | str], str]:
    """A sort key that puts `2.jpg` before `10.jpg`."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".")


def list_pictures(folder: Path) -> list[Path]:
    """The pictures directly in a folder, in natural order."""
    return sorted(filter(is_picture, folder.iterdir()), key=lambda path: natural_key(path.name))


def open_picture(path: Path) -> Image.Image:
    """A decoded picture, turned upright by its EXIF tag."""
    try:
        with Image.open(path) as picture:
            picture.load()
            ImageOps.exif_transpose(picture, in_place=True)
            return picture
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"cannot read the picture {path}: {error}") from error


def colour_pixels(picture: Image.Image, convert: FrameConverter, order: str) -> NDArray[np.uint8]:
    """A writable array of 8-bit "RGB" or "BGR"."""
    if picture.mode != "RGB":
        picture = Image.fromarray(convert(picture).as_rgb())
    pixels = np.frombuffer(bytearray(picture.tobytes("raw", order)), np.uint8)
    return pixels.reshape(picture.height, picture.width, 3)


def read_picture(path: Path) -> NDArray[np.uint8]:
    """A picture as 8-bit RGB."""
    return colour_pixels(open_picture(path), FrameConverter("rgb"), "RGB")


def picture_file(pixels: NDArray[np.uint8], form: str, quality: int) -> bytes:
    """A BGR frame as a "JPEG" of this quality, or as a "PNG"."""
    content, size = io.BytesIO(), (pixels.shape[1], pixels.shape[0])
    picture = Image.frombytes("RGB", size, pixels.data, "raw", "BGR")
    picture.save(content, form, quality=quality, compress_level=1)
    return content.getvalue()
