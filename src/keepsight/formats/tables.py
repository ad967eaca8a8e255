"""Text files of numbers, as people and spreadsheets save them."""

import csv
import math
import re
from collections.abc import Iterator
from pathlib import Path

from keepsight.errors import InputError
from keepsight.files import check_size

LARGEST_BYTES = 256 << 20
MOST_TITLE_LINES = 50

_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)(e[-+]?\d+)?", re.I)
_NO_VALUE = frozenset({"", "nan", "na", "n/a", "#n/a", "null", "none"})
_COMMENT = re.compile(r"\s*#(?!N/A|[A-Z/0]+[!?])")  # not a spreadsheet's #DIV/0! and its kin
_PLAIN = str.maketrans(",\u2212", ".-")  # a decimal comma, and the minus sign of Nordic locales
_GROUPED = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")


def read_lines(path: Path) -> list[str]:
    check_size(path, LARGEST_BYTES)
    try:
        return path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from error


def split_cells(line: str) -> list[str]:
    """A row of numbers, less any empty end cells. Beside other separators, commas are decimal."""
    line = line.replace('"', "").strip(" \t,;|[]()\xa0")
    for separator in (";", "|"):
        if separator in line:
            return [cell.strip() for cell in line.split(separator)]
    spaced = line.split()
    if len(spaced) > 2 and all(map(_NUMBER.fullmatch, spaced)):
        return spaced
    return re.split(r"\s*,\s*|\s+", line) if line else []


def separator_of(header: str) -> str | None:
    return next((mark for mark in "\t;|," if mark in header.strip()), None)


def split_like(header: str, line: str) -> list[str]:
    """A row that may hold text, split at the separator that `header` uses."""
    separator = separator_of(header)
    try:
        cells = next(csv.reader([line], delimiter=separator)) if separator else line.split()
    except csv.Error:  # a cell of absurd length
        cells = [line]
    return [cell.strip().strip('"') for cell in cells]


def records(path: Path, lines: list[str], header: int) -> Iterator[tuple[str, list[str]]]:
    """The place and cells of each row that is not blank, a comment or the header again."""
    separator = separator_of(lines[header]) or " "
    reader = csv.reader(lines[header + 1 :], delimiter=separator, skipinitialspace=True)
    try:
        for record in reader:
            cells, line = [cell.strip() for cell in record], header + reader.line_num
            comment = cells and cells[0].startswith("#") and not any(cells[3:])
            if any(cells) and not comment and lines[line] != lines[header]:
                yield f"{path}, line {line + 1}", cells
    except csv.Error as error:
        raise InputError(f"{path}, line {header + reader.line_num + 1}: {error}") from error


def _to_number(cell: str) -> float | None:
    try:
        return math.nan if cell.lower() in _NO_VALUE else float(cell.translate(_PLAIN))
    except ValueError:
        return None


def to_numbers(cells: list[str], place: str, *, comma_separated: bool = False) -> list[float]:
    """The cells as numbers, with NaN for those that have no value."""
    text = "".join(cells)
    mixed = "," in text and (comma_separated or "." in text)
    numbers = []
    for cell in cells:
        if (number := _to_number(cell)) is None:
            raise InputError(f"{place}: expected numbers, not {cell[:40]!r}")
        if mixed and _GROUPED.fullmatch(cell):
            raise InputError(f"{place}: {cell} is ambiguous; save without thousands separators")
        numbers.append(number)
    return numbers


def read_table(path: Path, lines: list[str]) -> tuple[str, Iterator[tuple[str, str]]]:
    """The last title or header above the rows, and each row's place, for messages, and text."""
    header, start = "", 0
    for index, line in enumerate(lines):
        if not (cells := split_cells(line)):
            continue
        values = [cell for cell in cells if _to_number(cell) is not None]
        # A row with a typing error is still a row, and will be reported as one.
        if (len(values) == len(cells) or len(values) > 2) and not _COMMENT.match(line):
            break
        header, start = line, index + 1
    rows = enumerate(lines[start:], start + 1)
    return header, ((f"{path}, line {n}", line) for n, line in rows if not _COMMENT.match(line))


def read_numbers(path: Path) -> Iterator[tuple[str, list[float]]]:
    """Each row's place and values. A blank row has none."""
    _, rows = read_table(path, read_lines(path))
    return ((place, to_numbers(split_cells(line), place)) for place, line in rows)
