"""What every label format is given, what it gives back, and its helpers for text."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePath
from typing import NamedTuple, Self
from xml.etree import ElementTree

from keepsight.core.box import Box
from keepsight.core.estimate import Status
from keepsight.errors import InputError
from keepsight.files import safe_name
from keepsight.formats.track_file import Row, check_name
from keepsight.video.pictures import natural_key
from keepsight.video.video import Video

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_GAP = "\0"  # which no name can hold

type TextFile = tuple[str, Iterable[str]]  # its path in the export, and its text in pieces


class Contents(NamedTuple):
    """What one export holds."""

    files: Iterable[TextFile]
    pictures: Mapping[int, str]  # where each frame goes, if frames are wanted
    left_out: int = 0  # frames that have rows, but that the format cannot use


class VideoInfo(NamedTuple):
    """What an export says about the video."""

    name: str
    width: int
    height: int
    length: int
    rate: float
    duration: float  # seconds
    times: Sequence[float | None] = ()  # of each frame, if the video is at hand
    file: Path | None = None  # None for pictures

    @classmethod
    def of(cls, video: Video | None, size: tuple[int, int] | None, rows: list[Row]) -> Self:
        last, file = rows[-1], None
        times: Sequence[float | None] = ()
        if video and not video.live:
            times, size = (outline := video.outline()).times, outline.size
            if last.frame >= len(times):
                raise InputError(
                    f"there is a row for frame {last.frame},"
                    f" but the last frame of {video.name} is {len(times) - 1}"
                )
            length, rate, end = len(times), float(video.rate), times[-1]
            file = None if end is None else next(iter(video.files), None)
        elif size is None or min(size) < 1:
            raise InputError("this format needs the video, or its width and height")
        else:
            length, end = last.frame + 1, last.time
            rate = round(last.frame / end, 3) if end and end > 0 and last.frame else 30.0
        name = video.name if video and not video.live else "video"
        return cls(name, *size, length, rate, (end or (length - 1) / rate) + 1 / rate, times, file)

    @property
    def stem(self) -> str:
        """The video's name, made safe for the names of files."""
        return safe_name(PurePath(self.name).stem)[:60]

    def frame_stem(self, frame: int) -> str:
        """A frame's file name. It has the video's, so that sets of several videos can be merged."""
        return f"{self.stem}_{frame:06}"

    def clip(self, box: Box) -> Box | None:
        """The part of a box that is in the picture, if any."""
        left, top = max(box.x, 0), max(box.y, 0)
        right, bottom = min(box.x + box.width, self.width), min(box.y + box.height, self.height)
        return Box(left, top, right - left, bottom - top) if left < right and top < bottom else None


class LabelledTarget(NamedTuple):
    """One target."""

    number: int  # from 1
    name: str
    category: str
    visible: dict[int, Row]  # by frame, where it is in the picture and not lost


class Labels:
    """A track's rows, by target and by frame, and whether its `images` are saved too."""

    def __init__(
        self, rows: list[Row], video: VideoInfo, classes: Mapping[str, str], images: bool
    ) -> None:
        self.video, self.images = video, images
        categories = {row.target: row.category for row in rows}
        if unknown := classes.keys() - categories.keys():
            raise InputError(f"a class is given for {min(unknown)!r}, but there is no such target")
        self.targets = {
            name: LabelledTarget(
                number, name, check_name(classes.get(name, categories[name]), "class"), {}
            )
            for number, name in enumerate(sorted(categories, key=natural_key), 1)
        }
        self.categories = sorted({t.category for t in self.targets.values()}, key=natural_key)
        self.frames: dict[int, list[Row]] = {}
        for row in map(_as_saved, rows):
            self.frames.setdefault(row.frame, []).append(row)
            if row.estimate.status != Status.LOST and video.clip(row.estimate.box):
                self.targets[row.target].visible[row.frame] = row

    def complete_frames(self) -> dict[int, list[tuple[LabelledTarget, Box]]]:
        """The clipped boxes of each frame on which every target is tracked, or is marked absent.

        A detector takes whatever has no box for background, so only these frames can train one.
        """
        frames = {
            frame: [
                (self.targets[row.target], box)
                for row in rows
                if not row.absent and (box := self.video.clip(row.estimate.box))
            ]
            for frame, rows in self.frames.items()
            if len(rows) == len(self.targets)
            and all(row.absent or row.estimate.status == Status.TRACKING for row in rows)
        }
        if not frames:
            raise InputError("there is no frame on which every target is tracked or marked absent")
        return frames

    def detector_set(self, files: Iterable[TextFile], frames: Collection[int]) -> Contents:
        """These files, with the pictures of these frames as a training split."""
        pictures = {n: f"images/train/{self.video.frame_stem(n)}.jpg" for n in frames}
        return Contents(files, pictures, len(self.frames) - len(frames))

    def target_list(self) -> TextFile:
        """A file of names and classes, for formats that have only numbers."""
        listed = [
            {"id": t.number, "name": t.name, "class": t.category} for t in self.targets.values()
        ]
        return "targets.json", json_text(listed)


def _as_saved(row: Row) -> Row:
    """The row at the CSV's precision, so that an export is the same with a CSV between."""
    box = row.estimate.box if row.given else Box(*(round(value, 2) for value in row.estimate.box))
    estimate = replace(row.estimate, box=box, confidence=round(row.estimate.confidence, 3))
    saved = row._replace(estimate=estimate, time=row.time and round(row.time, 6))
    return row if saved == row else saved  # no second copy of a row that was read from a CSV


def decimal(value: float, places: int = 4) -> str:
    """A number with no exponent and no needless zeros.

    >>> decimal(12.5), decimal(30.0), decimal(-1e-9)
    ('12.5', '30', '0')
    """
    return f"{value:z.{places}f}".rstrip("0").rstrip(".")


def json_text(content: object) -> Iterator[str]:
    """JSON in pieces, in ASCII, which a reader gets right whatever encoding it assumes.

    An iterator stands for a long list, which is never held whole.

    >>> "".join(json_text({"a": iter([1, {"b": 2}])}))
    '{"a": [1, {"b": 2}]}\\n'
    """
    lists: list[Iterator[object]] = []

    def set_aside(items: Iterator[object]) -> str:
        lists.append(items)
        return _GAP

    *pieces, last = json.dumps(content, default=set_aside).split(json.dumps(_GAP))
    for piece, items in zip(pieces, lists, strict=True):
        yield f"{piece}["
        yield from (", " * bool(index) + json.dumps(item) for index, item in enumerate(items))
        yield "]"
    yield f"{last}\n"


def xml_text(element: ElementTree.Element, depth: int = 0) -> str:
    """An element as XML, indented to this depth."""
    ElementTree.indent(element, level=depth)
    return "  " * depth + _NOT_XML.sub("\ufffd", ElementTree.tostring(element, "unicode")) + "\n"
