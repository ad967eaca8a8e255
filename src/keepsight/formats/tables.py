"""The one reader of text tables, as people and spreadsheets save them. See docs/formats.md."""

import csv
import math
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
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
_NOT_NAME = re.compile(r"\([^()]*\)|\[[^][]*\]|[\W_]")  # units, spaces and punctuation


class Table:
    """The header and rows of a text file. Titles above them are skipped.

    Args:
        is_header: whether these column names make the header. A name is its title in lower case,
            without units, spaces or punctuation. A file with no header is read as rows of numbers.
        lines: the file's lines, if they are already read.
    """

    def __init__(
        self,
        path: Path,
        is_header: Callable[[list[str]], object] = lambda _: False,
        lines: list[str] | None = None,
    ) -> None:
        self.path, self._lines = path, read_lines(path) if lines is None else lines
        self.titles: list[str] = []
        self.names: list[str] = []
        self._comma = self._point = False  # whether a number so far has had this mark
        self._grouped = ""  # the first of them with three digits after its mark
        for index, line in enumerate(self._lines[:MOST_TITLE_LINES]):
            self._separator = next((mark for mark in "\t;|," if mark in line.strip()), " ")
            titles = self._split([line]) if re.search("[a-zA-Z]", line) else []
            if self._separator == " ":  # where a unit or a `#` stands alone
                titles = [title for title in titles if _NOT_NAME.sub("", title)]
            if is_header(names := [_NOT_NAME.sub("", title).lower() for title in titles]):
                self.titles, self.names, self._start = titles, names, index + 1
                self._check_titles()
                return
        self._separator = ""
        rows = (index for index, line in enumerate(self._lines) if _is_numbers(line))
        self._start = next(rows, len(self._lines))

    def column(self, role: str, *patterns: str) -> int | None:
        """The index of the column that matches the earliest pattern. `role` is for the error."""
        for pattern in patterns or [role]:
            found = [index for index, name in enumerate(self.names) if re.fullmatch(pattern, name)]
            if len(found) > 1:
                raise InputError(f"{self.path} has two columns that could give the {role}")
            if found:
                return found[0]
        return None

    def rows(
        self, *, blanks: bool = False, text_first: bool = True
    ) -> Iterator[tuple[str, list[str]]]:
        """Each row's place, for messages, and its cells. Comments and repeated headers are skipped.

        Args:
            blanks: whether to give blank rows too, with no cells.
            text_first: whether the first column may hold text, so that `#` can start a row.
        """
        header = self._lines[self._start - 1] if self.names else None
        numbered = enumerate(self._lines[self._start :], self._start + 1)
        for number, line in numbered:
            if line == header or self._is_comment(line, text_first):
                continue
            place = f"{self.path}, line {number}"
            cells = self._record(place, line, numbered) if self.names else split_numbers(line)
            if any(cells) or blanks:
                yield place, cells if any(cells) else []

    def fit(self, cells: list[str], place: str, fewest: int = 0) -> list[str]:
        """A cell for each column. A row may end early, but not before `fewest` cells."""
        count = len(self.names)
        if len(cells) < fewest or any(cells[count:]):
            raise InputError(f"{place} has {len(cells)} values; the header has {count}")
        return cells + [""] * (count - len(cells))

    def numbers(self, cells: list[str], place: str) -> list[float]:
        """Coordinates, as `to_numbers` gives them. Refuses what may be a thousands separator."""
        numbers, text = to_numbers(cells, place), "".join(cells)
        self._comma, self._point = self._comma or "," in text, self._point or "." in text
        if not self._grouped and (cell := next(filter(_GROUPED.fullmatch, cells), None)):
            self._grouped = f"{place}: {cell}"
        if self._grouped and self._comma and (self._point or self._separator == ","):
            raise InputError(f"{self._grouped} is ambiguous; save without thousands separators")
        return numbers

    def _check_titles(self) -> None:
        for number, line in enumerate(self._lines[: self._start - 1], 1):
            if _count_numbers(self._split([line])) > 3 and not _COMMENT.match(line):
                raise InputError(f"{self.path}, line {number} is a row above the header")

    def _is_comment(self, line: str, text_first: bool) -> bool:
        if not _COMMENT.match(line):
            return False
        if not (text_first and self.names):
            return True
        rest = " ".join(self._split([line])[1:]).strip()
        prose = re.match(r"\s*#+\s", line) and len(re.findall(r"[\d.]+", rest)) < 4
        return bool(prose or not rest)

    def _split(self, lines: Iterable[str]) -> list[str]:
        """The first record's cells."""
        try:
            cells = next(csv.reader(lines, delimiter=self._separator, skipinitialspace=True))
        except csv.Error:  # a cell of absurd length
            return []
        return [cell.strip() for cell in cells]

    def _record(self, place: str, line: str, later: Iterator[tuple[int, str]]) -> list[str]:
        """The cells of a row under a header. A quoted cell may go on into the `later` lines."""
        if '"' not in line and len(line) < 1000:  # as most are, and many times faster
            cells = list(map(str.strip, line.split(self._separator)))
            if len(cells) == len(self.names) and self._separator != " ":
                return cells
        taken: list[str] = []

        def continuation() -> Iterator[str]:
            for _, text in later:
                taken.append(text)
                yield f"{text}\n"
            raise InputError(f"{place} opens a quote that is not closed")

        cells = self._split(chain([f"{line}\n"], continuation()))
        # A stray quote may be closed by another, with rows between the two.
        swallowed = (c.count(self._separator) >= len(self.names) - 1 for c in cells if "\n" in c)
        if taken and (not cells or any(swallowed)):
            raise InputError(f"{place} opens a quote that is not closed")
        if line.strip() and not cells:
            raise InputError(f"{place} has a cell of over {csv.field_size_limit():,} characters")
        if len(cells) != len(self.names):  # numbers need not have the header's separator
            plain = split_numbers(line)
            if len(plain) == _count_numbers(plain) == len(self.names) > 3:
                return plain
        return cells


def read_text(path: Path) -> str:
    """A UTF-8 file of labels."""
    check_size(path, LARGEST_BYTES)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from error


def read_lines(path: Path) -> list[str]:
    return read_text(path).removesuffix("\n").split("\n")


def read_numbers(path: Path) -> Iterator[tuple[str, list[float]]]:
    """The place and values of each row in a file of numbers. A blank row has no values."""
    table = Table(path)
    return ((place, table.numbers(cells, place)) for place, cells in table.rows(blanks=True))


def split_numbers(line: str) -> list[str]:
    """A row of numbers, less any empty end cells. Beside other separators, commas are decimal."""
    line = line.replace('"', "").strip(" \t,;|[]()\xa0")
    for separator in (";", "|"):
        if separator in line:
            return [cell.strip() for cell in line.split(separator)]
    spaced = line.split()
    if len(spaced) > 2 and all(map(_NUMBER.fullmatch, spaced)):
        return spaced
    return re.split(r"\s*,\s*|\s+", line) if line else []


def to_number(cell: str) -> float | None:
    """NaN for a cell with no value, and None for one that is not a number."""
    try:
        return float(cell)
    except ValueError:
        if cell.lower() in _NO_VALUE:
            return math.nan
    plain = cell.translate(_PLAIN)
    return to_number(plain) if plain != cell else None


def to_numbers(cells: list[str], place: str) -> list[float]:
    """The cells as numbers, with NaN for those that have no value."""
    try:
        return [float(cell) if cell else math.nan for cell in cells]
    except ValueError:
        numbers = []
    for cell in cells:
        if (number := to_number(cell)) is None:
            raise InputError(f"{place}: expected numbers, not {cell[:40]!r}")
        numbers.append(number)
    return numbers


def _count_numbers(cells: list[str]) -> int:
    return sum(to_number(cell) is not None for cell in cells if cell)


def _is_numbers(line: str) -> bool:
    """Whether a line is a row of numbers. One with a typing error is, so that it is reported."""
    cells = list(filter(None, split_numbers(line)))
    return 0 < min(len(cells), 3) <= _count_numbers(cells) and not _COMMENT.match(line)
