"""Other trackers' saved boxes, and tables that go by a sequence's name."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

from keepsight.errors import InputError
from keepsight.evaluation.datasets import is_table
from keepsight.evaluation.sequence import Loaded, name_key
from keepsight.media.box_file import Boxes, read_boxes
from keepsight.media.tables import read_lines

T = TypeVar("T")

_OTB_ALIASES = {"human4": "human4-2", "human4-2": "human4"}  # its first target has no truth


def look_up(table: Mapping[str, T], name: str) -> T | None:
    """The entry for a sequence, in a table whose keys have been through `name_key`."""
    key = name_key(name)
    return table.get(key, table.get(_OTB_ALIASES.get(key, key)))


def result_files(folder: Path) -> dict[str, Path]:
    """`SEQUENCE.txt`, or `SEQUENCE/SEQUENCE_001.txt` as for GOT-10k, by `name_key`."""
    if not folder.is_dir():
        raise InputError(f"there is no results folder at {folder}")
    nested = {name_key(path.parent.name): path for path in sorted(folder.glob("*/*_001.txt"))}
    return nested | {
        name_key(path.stem): path for path in sorted(folder.iterdir()) if is_table(path)
    }


def read_result(path: Path, loaded: Loaded) -> Boxes:
    """A box for each scored frame. Some toolkits also save the frames that others skip."""
    length = len(loaded.truth)
    if loaded.skipped and len(boxes := read_boxes(path)) == length + loaded.skipped:
        return boxes[loaded.skipped :]
    return read_boxes(path, length)


def read_attributes(path: Path) -> dict[str, tuple[str, ...]]:
    """A table with a sequence's name and then its attributes on each line, by `name_key`."""
    rows = [
        re.split(r"[,;|\t]", line.replace('"', "").strip(" ,;|\t")) for line in read_lines(path)
    ]
    cells = [[cell.strip() for cell in row if cell.strip()] for row in rows]
    cells = [row[0].split() if len(row) == 1 else row for row in cells]
    return {name_key(row[0]): tuple(row[1:]) for row in cells if row}
