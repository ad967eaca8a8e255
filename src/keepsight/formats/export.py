"""Tracks in other tools' formats. See docs/formats.md."""

import io
import os
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from keepsight.errors import DamagedVideoError, InputError
from keepsight.files import (
    begins_with,
    check_new_folder,
    check_outputs,
    check_replaceable,
    new_folder,
    write_atomically,
)
from keepsight.formats import FORMATS, module_of
from keepsight.formats.classes import ClassNumbers, as_numbers
from keepsight.formats.labels import Contents, Labels, VideoInfo
from keepsight.formats.track_file import HEADER, Row, TrackWriter, check_name, in_order
from keepsight.video.opening import read_video
from keepsight.video.pictures import picture_file
from keepsight.video.seeking import read_range
from keepsight.video.video import Video

_JPEG_QUALITY = 95


class Exported(NamedTuple):
    """What `export` wrote."""

    path: Path
    frames: int
    left_out: int  # frames that a detector's set omits, as a target's place on them is unsure

    def __str__(self) -> str:
        unsure = f" Left out {self.left_out} on which a target was occluded, lost or not tracked."
        return f"Wrote {self.frames} frames to {self.path}.{unsure if self.left_out else ''}"


class _Undecoded(Exception):
    def __init__(self, frames: Iterable[int]) -> None:
        self.frames = set(frames)


def check_export(format: str, path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse what `export` would, before any work is done for it."""
    if format not in FORMATS:
        raise InputError(f"unknown format {format!r}; choose from {', '.join(FORMATS)}")
    if format == "csv":
        check_outputs([path], inputs)
        check_replaceable(path, "a track CSV", begins_with(HEADER.encode()))
    else:
        check_new_folder(path)


def _accepting_form[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Let `format` also be passed as `form`, its name in the first release."""

    @wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> R:
        if "form" in keywords and "format" not in keywords:
            keywords["format"] = keywords.pop("form")
        return function(*arguments, **keywords)

    return call


@_accepting_form
def export(
    rows: Iterable[Row],
    format: str,
    path: str | os.PathLike[str],
    *,
    video: Video | str | os.PathLike[str] | None = None,
    size: tuple[int, int] | None = None,
    classes: Mapping[str, str] | None = None,
    images: bool = False,
    ids: Mapping[str, int] | None = None,
    class_numbers: ClassNumbers | None = None,
    keyframed: Collection[str] = (),
) -> Exported:
    """Write rows in another tool's format. `path` appears only once it is complete.

    Args:
        rows: from `track` or `read_track`, in any order.
        format: one that docs/formats.md lists, such as "coco", or "csv" for a track CSV.
        path: a new or empty folder or, for "csv", a file.
        video: the footage that was tracked.
        size: its width and height in pixels, when there is no video to read them from.
        classes: targets' classes by their names, in place of those in the rows.
        images: whether to save the frames too, for a training set.
        ids: targets' ids by their names. Any other has its name, if a number, or a free one.
        class_numbers: the classes in order, or their numbers from 0. Any other gets the next.
        keyframed: the targets whose boxes are keyframes, with frames between still to be filled.
    """
    path = Path(path)
    video = video if video is None or isinstance(video, Video) else read_video(video)
    check_export(format, path, video.files if video else ())
    if not (ordered := in_order(rows)):
        raise InputError("there are no rows to export")
    if classes:
        if unknown := classes.keys() - {row.target for row in ordered}:
            raise InputError(f"a class is given for {min(unknown)!r}, but there is no such target")
        classes = {name: check_name(category, "class") for name, category in classes.items()}
        ordered = [
            row._replace(category=new)
            if (new := classes.get(row.target, row.category)) != row.category
            else row
            for row in ordered
        ]
    if format == "csv":
        TrackWriter(text := io.StringIO()).write(ordered)
        write_atomically(path, text.getvalue().encode())
        return Exported(path, len({row.frame for row in ordered}), 0)

    if images and (video is None or video.live):
        raise InputError("the frames can be saved only from a video file or a folder of pictures")
    if keyframed and not getattr(module_of(format), "HAS_KEYFRAMES", False):
        raise InputError(
            f"{format} needs a box on every frame, but the target {min(keyframed)!r} has frames"
            f" left to track; use `keepsight track --boxes FILE VIDEO --export {format}=FOLDER`"
        )
    info, numbers = VideoInfo.of(video, size, ordered), as_numbers(class_numbers or ())
    labels = Labels(ordered, info, images, ids or {}, numbers, keyframed)
    contents: Contents = module_of(format).encode(labels)
    try:
        with new_folder(path) as folder:
            for name, content in contents.files:
                _write(folder / name, map(str.encode, content))
            if images and video and contents.pictures:
                _write_pictures(video, contents.pictures, folder)
    except _Undecoded as undecoded:
        # An absence may run over damaged frames, but a box needs its picture.
        if boxed := [r.frame for r in ordered if r.frame in undecoded.frames and not r.absent]:
            raise InputError(f"frame {boxed[0]} has a box, but does not decode") from None
        rows = (row for row in ordered if row.frame not in undecoded.frames)
        return export(
            rows,
            format,
            path,
            video=video,
            images=True,
            ids=ids,
            class_numbers=numbers,
            keyframed=keyframed,
        )
    return Exported(path, len(labels.frames) - contents.left_out, contents.left_out)


def _write(path: Path, pieces: Iterable[bytes]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.writelines(pieces)


def _write_pictures(video: Video, names: Mapping[int, str], folder: Path) -> None:
    due = dict(names)
    with suppress(DamagedVideoError):
        for frame in read_range(video, range(min(due), max(due) + 1)):
            if name := due.pop(frame.number, None):
                form = Image.registered_extensions()[Path(name).suffix.lower()]
                _write(folder / name, [picture_file(frame.pixels, form, _JPEG_QUALITY)])
    if due:
        raise _Undecoded(due.keys())
