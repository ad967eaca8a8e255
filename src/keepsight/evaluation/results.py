"""Other trackers' saved boxes, and tables that go by a sequence's name."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from keepsight.datasets.finding import is_table
from keepsight.datasets.sequence import Loaded, name_key, sequence_names
from keepsight.errors import InputError
from keepsight.formats.box_file import Boxes, read_boxes
from keepsight.formats.tables import read_lines, split_like
from keepsight.formats.track_boxes import track_boxes, track_targets

_NAME_COLUMN = "sequence|seq|name|video"
_OTB_ALIASES = {"human4": "human4-2", "human4-2": "human4"}  # its first target has no truth


def look_up[T](table: Mapping[str, T], name: str) -> T | None:
    """The entry for a sequence, in a table whose keys have been through `name_key`."""
    key = name_key(name)
    return table.get(key, table.get(_OTB_ALIASES.get(key, key)))


def result_files(folder: Path, names: Iterable[str] = ()) -> dict[str, Path]:
    """`SEQUENCE.txt`, or `SEQUENCE/SEQUENCE_001.txt` as for GOT-10k, by `name_key`."""
    if not folder.is_dir():
        raise InputError(f"there is no results folder at {folder}")
    nested = {name_key(path.parent.name): path for path in sorted(folder.glob("*/*_001.txt"))}
    files = {name_key(path.stem): path for path in sorted(folder.iterdir()) if is_table(path)}
    parts: dict[str, Path] = {}
    for path in files.values():
        with suppress(InputError, OSError):  # reported when the file is read for its sequence
            parts |= dict.fromkeys(_targets(path), path)
    return _by_name(nested | parts | files, names)


def _by_name[T](table: dict[str, T], names: Iterable[str]) -> dict[str, T]:
    found = {name: entry for name in names if (entry := look_up(table, name)) is not None}
    return found if names else table


def _targets(path: Path) -> dict[str, str]:
    """The targets of a track CSV, by the `name_key` of their sequences."""
    names = sequence_names(path.stem, track_targets(path))
    return {name_key(name): target for target, name in names.items()}


def read_result(path: Path, loaded: Loaded) -> Boxes:
    """A box for each scored frame. Some toolkits also save the frames that others skip."""
    length = len(loaded.truth)
    if targets := _targets(path):
        target = look_up(targets, loaded.name) if len(targets) > 1 else min(targets.values())
        if target is None:
            raise InputError(f"{path} has {len(targets)} targets, but the truth has one")
        return track_boxes(path, target, length + loaded.skipped)[loaded.skipped :]
    if loaded.skipped and len(boxes := read_boxes(path)) == length + loaded.skipped:
        return boxes[loaded.skipped :]
    return read_boxes(path, length)


def read_attributes(path: Path, sequences: Iterable[str] = ()) -> dict[str, tuple[str, ...]]:
    """Each sequence's attributes, by `name_key`. See docs/formats.md."""
    rows = iter(read_lines(path))
    for header in rows:
        titles = split_like(header, header)
        if len(titles) > 1 and (names := _matching(_NAME_COLUMN, titles)):
            break
    else:
        raise InputError(f"{path} needs a header with the columns `sequence` and `attributes`")
    lists, table = _matching("attributes?", titles), {}
    for line in rows:
        cells = split_like(header, line)
        cells += [""] * (len(titles) - len(cells))
        if lists:
            listed = ",".join([cells[lists[0]], *cells[len(titles) :]])
            found = [each.strip() for each in re.split("[,;]", listed)]
        else:
            found = [title for title, cell in zip(titles, cells, strict=False) if cell == "1"]
        table[name_key(cells[names[0]])] = tuple(filter(None, found))
    return _by_name(table, sequences)


def _matching(pattern: str, titles: list[str]) -> list[int]:
    return [index for index, title in enumerate(titles) if re.fullmatch(pattern, title, re.I)]
