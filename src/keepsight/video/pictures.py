"""Picture files and folders of them."""

import io
import re
import struct
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, ImageOps

from keepsight.core.frame import FrameConverter, Picture
from keepsight.errors import InputError

SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm"})

_PAGED_FORMATS = ("TIFF", "GIF", "PNG", "WEBP")  # a JPEG's further pictures are previews
_DEFAULT_DELAY = 100  # milliseconds, for a page of an animation that states none
_THUMBNAIL_OR_MASK = 0b101  # bits of a TIFF page's NewSubfileType
_DEEP_COLOUR = re.compile(r"RGB[AX]?;16[BLN]")  # Pillow's names for such stored pixels


def natural_key(name: str) -> tuple[list[int | str], str]:
    """A sort key that puts `2.jpg` before `10.jpg`."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".")


def list_pictures(folder: Path) -> list[Path]:
    """The pictures directly in a folder, in natural order."""
    return sorted(filter(is_picture, folder.iterdir()), key=lambda path: natural_key(path.name))


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (
        OSError,
        EOFError,
        SyntaxError,
        ValueError,
        TypeError,
        LookupError,
        struct.error,
        Image.DecompressionBombError,
    ) as error:
        raise InputError(f"cannot read the picture {path}: {error}") from error


def open_picture(path: Path) -> Image.Image:
    """A decoded picture, turned upright by its EXIF tag."""
    with _reading(path), Image.open(path) as picture:
        picture.load()
        ImageOps.exif_transpose(picture, in_place=True)
        return picture


class PictureFile:
    """An open picture file, whose pages are read upright and at their full depth."""

    def __init__(self, path: Path) -> None:
        with _reading(path):
            self._path, self._file = path, Image.open(path)
        self._low_bytes: ImageFile.ImageFile | None = None

    @property
    def is_animation(self) -> bool:
        return self._file.format != "TIFF"

    @property
    def delay(self) -> float:
        """For how many milliseconds the page that was read last is shown."""
        return self._file.info.get("duration") or _DEFAULT_DELAY

    def pages(self) -> tuple[list[int], str | None]:
        """The indices of the pages that are frames, and the fault if the list broke off."""
        file = self._file
        if file.format not in _PAGED_FORMATS:
            return [0], None
        if file.format in ("PNG", "WEBP"):  # whose headers have the count
            poster = bool(file.info.get("default_image"))
            return list(range(poster, getattr(file, "n_frames", 1))), None
        indices = []
        try:
            with _reading(self._path), suppress(EOFError):
                for index in count():
                    file.seek(index)
                    kind = getattr(file, "tag_v2", {}).get(ExifTags.Base.NewSubfileType, 0)
                    indices += [] if kind & _THUMBNAIL_OR_MASK else [index]
        except InputError as error:
            return indices or [0], str(error)
        return indices or [0], None

    def read(self, index: int) -> Picture:
        """A page, which is valid until the next is read. Deep colour gives a 16-bit RGB array."""
        with _reading(self._path):
            self._file.seek(index)
            composed = self.is_animation and getattr(self._file, "is_animated", False)
            deep = not composed and any(_DEEP_COLOUR.search(str(t.args)) for t in self._file.tile)
            picture = _upright(self._file)
            if not deep:
                return picture
            # Pillow keeps only each sample's high byte. The other byte order gives the low one.
            self._low_bytes = again = self._low_bytes or Image.open(self._path)
            again.seek(index)
            again.tile = [tile._replace(args=_swapped(tile.args)) for tile in again.tile]
            return np.asarray(picture, np.uint16) << 8 | np.asarray(_upright(again))

    def close(self) -> None:
        for file in filter(None, (self._file, self._low_bytes)):
            file.__exit__()  # `close` would also free the last page


def _upright(file: Image.Image) -> Image.Image:
    file.load()
    turned = file.getexif().get(ExifTags.Base.Orientation, 1) != 1
    return ImageOps.exif_transpose(file) if turned else file


def _swapped(arguments: Any) -> Any:
    """A Pillow decoder's arguments, with the other byte order."""
    if not isinstance(arguments, str):
        return (_swapped(arguments[0]), *arguments[1:])
    little = arguments[-1] == "L" or (arguments[-1] == "N" and sys.byteorder == "little")
    return arguments[:-1] + ("B" if little else "L")


def read_single(path: Path) -> Picture:
    """The only page of a picture file."""
    with closing(PictureFile(path)) as file:
        indices, _ = file.pages()
        if len(indices) > 1:
            raise InputError(f"{path} has {len(indices)} pages, so give it as a video of its own")
        return file.read(indices[0])


def colour_pixels(picture: Picture, convert: FrameConverter, order: str) -> NDArray[np.uint8]:
    """A writable array of 8-bit "RGB" or "BGR"."""
    if not isinstance(picture, Image.Image) or picture.mode != "RGB":
        picture = Image.fromarray(convert(picture).as_rgb())
    pixels = np.frombuffer(bytearray(picture.tobytes("raw", order)), np.uint8)
    return pixels.reshape(picture.height, picture.width, 3)


def read_picture(path: Path) -> NDArray[np.uint8]:
    """A picture, or its first page, as 8-bit RGB."""
    with closing(PictureFile(path)) as file:
        return colour_pixels(file.read(0), FrameConverter("rgb"), "RGB")


def picture_file(pixels: NDArray[np.uint8], form: str, quality: int) -> bytes:
    """A BGR frame as a "JPEG" of this quality, or as a "PNG"."""
    content, size = io.BytesIO(), (pixels.shape[1], pixels.shape[0])
    picture = Image.frombytes("RGB", size, pixels.data, "raw", "BGR")
    picture.save(content, form, quality=quality, compress_level=1)
    return content.getvalue()
