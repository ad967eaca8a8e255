"""What every reader is given: the user's file, folder or archive, and the video that it labels."""

import json
import os
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from typing import Any
from xml.etree import ElementTree

from keepsight.errors import InputError
from keepsight.formats.labels import VideoInfo
from keepsight.formats.tables import read_text

MOST_FILES = 1_000_000
LARGEST_UNPACKED = 1 << 30  # bytes of label files in an archive

_SUFFIXES = (".txt", ".csv", ".tsv", ".xml", ".json", ".yaml", ".yml", ".names", ".ini")
_NUMBERED = re.compile(r"(.*?)([0-9]{1,9})")
_ROBOFLOW = re.compile(r"_(jpe?g|png)\.rf\.\w+$")  # added to each picture's name


class Source:
    """Label files. A reader counts what it does not carry over in `left_out`.

    Args:
        path: a file or a folder.
        size: the width and height in pixels, if there is no `video`.
        class_numbers: the user's, for a file that has numbers and no names.
    """

    def __init__(
        self,
        path: Path,
        video: VideoInfo | None,
        size: tuple[int, int] | None,
        class_numbers: Mapping[str, int],
    ) -> None:
        self.path, self.video, self.class_numbers = path, video, class_numbers
        self.size = (video.width, video.height) if video else size
        self.length = video.length if video else None
        self.files = label_files(path) if path.is_dir() else [path]
        self.left_out = Counter[str]()
        self._parsed: dict[Path, Any] = {}

    def ending(self, *suffixes: str) -> list[Path]:
        return [file for file in self.files if file.name.lower().endswith(suffixes)]

    def json(self, file: Path) -> Any:
        if file not in self._parsed:
            try:
                self._parsed[file] = json.loads(read_text(file))
            except json.JSONDecodeError as error:
                raise InputError(f"{file} is not valid JSON: {error}") from error
        return self._parsed[file]

    def xml(self, file: Path) -> ElementTree.Element:
        if "<!ENTITY" in (text := read_text(file)):
            raise InputError(f"{file} declares XML entities, which are not read")
        try:
            return ElementTree.fromstring(text)
        except ElementTree.ParseError as error:
            raise InputError(f"{file} is not valid XML: {error}") from error

    def only(self, files: Collection[Path]) -> Path:
        """The one file of a format that has a file for each video."""
        first, *others = files
        if others:
            raise InputError(f"both {first} and {others[0]} hold labels; name one of them")
        return first

    def listed_targets(self, folder: Path) -> dict[int, dict[str, Any]]:
        """Each id's `name` and `class`, if one of our exports has its list in this folder."""
        file = folder / "targets.json"
        return {each["id"]: each for each in self.json(file)} if file.is_file() else {}

    def need_size(self) -> tuple[int, int]:
        if not self.size:
            raise InputError("its boxes are shares of the picture, so the video is needed too")
        return self.size

    def check_size(self, width: int, height: int) -> None:
        """Note the size that a file states, which is 0 if it states none."""
        if width and height and (size := self.size or (width, height)) != (width, height):
            raise InputError(
                f"the labels are for pictures of {width}x{height}, not {size[0]}x{size[1]}"
            )

    def check_length(self, length: int) -> None:
        """Note the number of frames that a file states."""
        if self.length not in (None, length):
            raise InputError(f"the labels are for {length} frames, not {self.length}")
        self.length = length

    def frames_of(self, paths: Collection[str]) -> dict[str, int]:
        """The frame of each picture, by its path. Pictures of other videos are left out."""
        video = self.video
        keys = (video.key, video.key.rpartition("_")[2]) if video else ()
        ours = next(filter(None, ([path for path in paths if key in path] for key in keys)), paths)
        self.left_out["pictures of other videos"] += len(paths) - len(ours)
        stems = {path: _ROBOFLOW.sub("", PureWindowsPath(path).stem) for path in ours}
        named = {file.stem: frame for frame, file in enumerate(video.pictures if video else ())}
        if not named or named.keys().isdisjoint(stems.values()):
            named = self._by_number(set(stems.values()))
        if missing := [path for path, stem in stems.items() if stem not in named]:
            raise InputError(f"the picture {missing[0]!r} is labelled, but is not in the folder")
        frames = {path: named[stem] for path, stem in stems.items()}
        if len(set(frames.values())) < len(frames):
            ((frame, _),) = Counter(frames.values()).most_common(1)
            first, second, *_ = (path for path in frames if frames[path] == frame)
            raise InputError(f"{first!r} and {second!r} would both be frame {frame}")
        return frames

    def _by_number(self, stems: Collection[str]) -> dict[str, int]:
        """Frames from the numbers that end the names of pictures."""
        parts = {stem: found for stem in stems if (found := _NUMBERED.fullmatch(stem))}
        if odd := [stem for stem in stems if stem not in parts]:
            raise InputError(f"the picture {min(odd)!r} has no frame number in its name")
        if len(starts := sorted({found[1] for found in parts.values()})) > 1:
            raise InputError(f"the labels are for several videos: {starts[0]!r} and {starts[1]!r}")
        numbers = {stem: int(found[2]) for stem, found in parts.items()}
        if not numbers or 0 in numbers.values():
            return numbers
        if max(numbers.values()) != self.length:
            if all(re.search(r"_[0-9]{6}$", stem) for stem in stems):  # as we and CVAT name them
                return numbers
            # Ultralytics names each frame's labels for the video, and counts from 1.
            if not (self.video and starts == [f"{Path(self.video.name).stem}_"]):
                raise InputError(
                    f"pictures such as {min(stems)!r} may count frames from 0 or from 1;"
                    " give their folder as the video, or label the first or the last frame"
                )
        return {stem: number - 1 for stem, number in numbers.items()}


def label_files(folder: Path) -> list[Path]:
    """The files below a folder that may hold labels."""
    found: list[Path] = []
    for place, folders, names in folder.walk():
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        found += (place / name for name in sorted(names) if _may_hold_labels(name))
        if len(found) > MOST_FILES:
            raise InputError(f"{folder} has over {MOST_FILES:,} label files")
    return found


def _may_hold_labels(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES) and not name.startswith(".")


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """The path or, for a zip archive, a temporary folder with its label files."""
    if path.suffix.lower() != ".zip" or path.is_dir():
        yield path
        return
    with TemporaryDirectory() as folder:
        try:
            with zipfile.ZipFile(path) as archive:
                members = archive.infolist()
                members = [m for m in members if _may_hold_labels(m.filename.rpartition("/")[2])]
                # No member is unpacked past the size that it states, or outside the folder.
                if (
                    len(members) > MOST_FILES
                    or sum(m.file_size for m in members) > LARGEST_UNPACKED
                ):
                    raise InputError(
                        f"{path} holds over {MOST_FILES:,} label files or"
                        f" {LARGEST_UNPACKED >> 20} MiB of them, the limit for an archive"
                    )
                archive.extractall(inner := Path(folder, "content"), members)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise InputError(f"cannot unpack {path}: {error}") from error
        inner.mkdir(exist_ok=True)
        try:
            yield inner
        except InputError as error:
            raise InputError(str(error).replace(os.fspath(inner), os.fspath(path))) from error
