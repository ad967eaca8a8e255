"""Text files of numbers, as people and spreadsheets save them."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

from keepsight.errors import InputError

LARGEST_BYTES = 256 << 20

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)(e[-+]?\d+)?", re.I)
_NO_VALUE = frozenset({"", "nan", "na", "n/a", "#n/a", "null", "none"})


def read_lines(path: Path) -> list[str]:
    if path.stat().st_size > LARGEST_BYTES:
        raise InputError(f"{path} is larger than {LARGEST_BYTES >> 20} MiB, the limit for labels")
    try:
        return path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from error


def split_cells(line: str) -> list[str]:
    """A line's cells, less empty ones at its ends. Beside another separator, commas are decimal."""
    line = line.replace('"', "").strip(" \t,;|[]()\xa0")
    for separator in (";", "|"):
        if separator in line:
            return [cell.strip() for cell in line.split(separator)]
    spaced = line.split()
    if len(spaced) > 2 and all(map(_NUMBER.fullmatch, spaced)):
        return spaced
    return re.split(r"\s*,\s*|\s+", line) if line else []


def to_numbers(cells: list[str]) -> list[float] | None:
    """The cells as numbers, with NaN for those that have no value. None if any is text."""
    try:
        return [math.nan if c.lower() in _NO_VALUE else float(c.replace(",", ".")) for c in cells]
    except ValueError:
        return None


def split_heading(lines: list[str]) -> tuple[list[str], list[str]]:
    """The titles and header above a table, and the lines from there on."""
    start = 0
    for index, line in enumerate(lines):
        cells = split_cells(line)
        values = [cell for cell in cells if to_numbers([cell])]
        # A row with a typing error is still a row, and will be reported as one.
        if cells and (len(values) == len(cells) or len(values) > 2) and line.lstrip()[0] != "#":
            break
        if cells:
            start = index + 1
    return lines[:start], lines[start:]


def number_rows(path: Path, lines: list[str], first: int) -> Iterator[tuple[int, list[float]]]:
    """Each line's number, counted from `first`, and its values. A blank line has none."""
    for number, line in enumerate(lines, first):
        if line.lstrip().startswith("#") and not line.upper().startswith("#N/A"):
            continue
        if (row := to_numbers(split_cells(line))) is None:
            raise InputError(f"{path}, line {number}: expected numbers, not {line.strip()[:60]!r}")
        yield number, row


def read_numbers(path: Path) -> Iterator[tuple[int, list[float]]]:
    heading, body = split_heading(read_lines(path))
    return number_rows(path, body, len(heading) + 1)
