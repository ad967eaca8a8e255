"""What every writer of labels is given, what it gives back, and its helpers for text."""

import hashlib
import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count, pairwise
from pathlib import Path, PurePath
from typing import NamedTuple, Self
from xml.etree import ElementTree

from keepsight.core.box import Box
from keepsight.core.estimate import Status
from keepsight.errors import InputError
from keepsight.files import fingerprint, safe_name
from keepsight.formats.classes import completed
from keepsight.formats.track_file import Row, check_name
from keepsight.video.pictures import natural_key
from keepsight.video.video import Pictures, Video

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_GAP = "\0"  # which no name can hold

type TextFile = tuple[str, Iterable[str]]  # its path in the export, and its text in pieces


class Contents(NamedTuple):
    """What one export holds."""

    files: Iterable[TextFile]
    pictures: Mapping[int, str]  # where each frame goes, if frames are wanted
    left_out: int = 0  # frames that have rows, but that the format cannot use


class VideoInfo(NamedTuple):
    """What labels need to know of the video."""

    name: str
    width: int
    height: int
    length: int
    rate: float
    duration: float  # seconds
    times: Sequence[float | None] = ()  # of each frame, if the video is at hand
    file: Path | None = None  # None for pictures
    pictures: Sequence[Path] = ()  # if each frame is a file
    key: str = "video"  # in the names of its frames, so that the sets of several can be merged

    @classmethod
    def of_video(cls, video: Video) -> Self:
        (times, _, size, _), rate = video.outline(), float(video.rate)
        duration = (times[-1] or (len(times) - 1) / rate) + 1 / rate
        info = cls(video.name, *size, len(times), rate, duration, times)
        if not video.files:
            return info
        pictures = video.files if isinstance(video, Pictures) else ()
        folder = video.files[0].resolve().parents[len(pictures) > 1 :]
        digest = hashlib.sha256(fingerprint(video.files).encode()).hexdigest()[:8]
        return info._replace(
            file=None if times[-1] is None else video.files[0],
            pictures=pictures,
            key=f"{safe_name(folder[0].name)[:40] if folder else ''}_{info.stem}_{digest}",
        )

    @classmethod
    def of(cls, video: Video | None, size: tuple[int, int] | None, rows: list[Row]) -> Self:
        last = rows[-1]
        if video and not video.live:
            if last.frame >= (info := cls.of_video(video)).length:
                raise InputError(
                    f"there is a row for frame {last.frame},"
                    f" but the last frame of {video.name} is {info.length - 1}"
                )
            return info
        if size is None or min(size) < 1:
            raise InputError("this format needs the video, or its width and height")
        end = last.time
        rate = round(last.frame / end, 3) if end and end > 0 and last.frame else 30.0
        return cls("video", *size, last.frame + 1, rate, (end or last.frame / rate) + 1 / rate)

    @property
    def stem(self) -> str:
        """The video's name, made safe for the names of files."""
        return safe_name(PurePath(self.name).stem)[:60]

    def picture(self, frame: int) -> str:
        """A frame's path in a detector's set. The user's own pictures keep their names."""
        if self.pictures:
            return f"{self.key}/{self.pictures[frame].name}"
        return f"{self.key}_{frame:06}.jpg"

    def clip(self, box: Box) -> Box | None:
        """The part of a box that is in the picture, if any."""
        left, top = max(box.x, 0), max(box.y, 0)
        right, bottom = min(box.x + box.width, self.width), min(box.y + box.height, self.height)
        return Box(left, top, right - left, bottom - top) if left < right and top < bottom else None


class LabelledTarget(NamedTuple):
    """One target."""

    number: int  # its id
    name: str
    category: str
    visible: dict[int, Row]  # by frame, where it is in the picture and not lost
    ends: dict[int, int]  # for the last box before it disappears, the first frame with none


class Labels:
    """A track's rows, by target and by frame, and whether its `images` are saved too.

    The other arguments are those of `export`.
    """

    def __init__(
        self,
        rows: list[Row],
        video: VideoInfo,
        images: bool,
        ids: Mapping[str, int],
        class_numbers: Mapping[str, int],
        keyframed: Collection[str],
    ) -> None:
        self.video, self.images, self.given_numbers = video, images, class_numbers
        categories = {row.target: row.category for row in rows}
        self.targets = {
            name: LabelledTarget(number, name, check_name(categories[name], "class"), {}, {})
            for name, number in _numbered(sorted(categories, key=natural_key), ids).items()
        }
        self.class_numbers = completed(class_numbers, (t.category for t in self.targets.values()))
        self.frames: dict[int, list[Row]] = {}
        for row in map(_as_saved, rows):
            self.frames.setdefault(row.frame, []).append(row)
            target = self.targets[row.target]
            if row.estimate.status != Status.LOST and video.clip(row.estimate.box):
                target.visible[row.frame] = row
            elif target.visible:
                target.ends.setdefault(next(reversed(target.visible)), row.frame)
        for target in (t for t in self.targets.values() if t.name not in keyframed):
            steps = pairwise([*target.visible, -1])
            target.ends.update({frame: frame + 1 for frame, next_ in steps if next_ != frame + 1})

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
        pictures = {n: f"images/train/{self.video.picture(n)}" for n in frames}
        return Contents(files, pictures, len(self.frames) - len(frames))

    def target_list(self) -> TextFile:
        """A file of names and classes, for formats that have only numbers."""
        listed = [
            {"id": t.number, "name": t.name, "class": t.category} for t in self.targets.values()
        ]
        return "targets.json", json_text(listed)


def _numbered(names: list[str], ids: Mapping[str, int]) -> dict[str, int]:
    """Each target's id: the given one, its name if that is a number, or else a free one."""
    owners = {ids[name]: name for name in reversed(names) if ids.get(name, -1) >= 0}
    for name in names:
        if name not in ids and re.fullmatch("0|[1-9][0-9]{0,8}", name):
            owners.setdefault(int(name), name)
    numbers, free = (
        {name: n for n, name in owners.items()},
        (n for n in count(1) if n not in owners),
    )
    return {name: numbers[name] if name in numbers else next(free) for name in names}


def _as_saved(row: Row) -> Row:
    """The row at the CSV's precision, so that an export is the same with a CSV between."""
    if row.absent:
        return row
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
