"""Other trackers' saved boxes, and tables that go by a sequence's name. See docs/datasets.md."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from functools import lru_cache
from pathlib import Path

from keepsight.datasets.sequence import Loaded, name_key, sequence_names
from keepsight.errors import InputError
from keepsight.files import safe_name
from keepsight.formats.box_file import SUFFIXES, Track, read_box_file, several_targets
from keepsight.formats.tables import Table, to_number

_NAME_COLUMNS = ("seq(uence)?(name)?", "name", "video(name)?")


def _alias(name: str) -> str:
    """Some toolkits put `uav_` before UAV123's names, and call OTB's `Human4` its second target."""
    return re.sub(r"^uav-|(?<=^human4)-2$", "", name_key(name))


def _match[T](entries: Mapping[str, T], names: Collection[str]) -> dict[str, T]:
    """The entry for each sequence that has one.

    An exact name wins. Another spelling counts only where no other name or entry is left with it.
    """
    found: dict[str, T] = {}
    left = dict(entries)
    spellings: list[Callable[[str], str]] = [str, safe_name, str.casefold, name_key, _alias]
    for spell in spellings:
        groups: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
        for side, members in enumerate(([name for name in names if name not in found], left)):
            for member in members:
                groups[spell(member)][side].append(member)
        for group in groups.values():
            match group:
                case [name], [key]:
                    found[name] = left.pop(key)
    return found


def result_files(folder: Path, names: Collection[str]) -> dict[str, Path]:
    """The file in a folder of results for each sequence, of these names, that has one."""
    if not folder.is_dir():
        raise InputError(f"there is no results folder at {folder}")
    files = {path.parent.name: path for path in sorted(folder.glob("*/*_001.txt"))}
    files |= {p.stem: p for p in sorted(folder.iterdir()) if p.suffix.lower() in SUFFIXES}
    found = _match(files, names)
    missing = [name for name in names if name not in found]
    # `clip.csv` may hold the targets of `clip.1` and `clip.2`, or `clip.1` alone.
    stems = {
        key[: dash.start()] for key in map(name_key, missing) for dash in re.finditer("-", key)
    }
    parts = {
        name: path
        for stem, path in files.items()
        if name_key(stem) in stems
        for name in _targets(stem, tuple(several_targets(path, least=1)))
    }
    return found | _match(parts, missing)


@lru_cache(maxsize=64)
def _targets(stem: str, targets: tuple[str, ...]) -> dict[str, str]:
    """The targets of a file, by the names of their sequences."""
    if len(targets) == 1:
        return {f"{stem}.{targets[0]}": targets[0]}
    return {name: target for target, name in sequence_names(stem, targets).items()}


def read_result(path: Path, loaded: Loaded) -> Track:
    """A result for each scored frame. Some toolkits also save the frames that others skip."""
    file, target = read_box_file(path), None
    if len(file.targets) > 1:
        stem = path.parent.name if path.name == f"{path.parent.name}_001.txt" else path.stem
        targets = _targets(stem, tuple(file.targets))
        target = targets.get(loaded.name) or _match(targets, [loaded.name]).get(loaded.name)
    length, skipped = len(loaded.truth), loaded.skipped
    if skipped and not file.numbered and len(file.track().boxes) != length + skipped:
        skipped = 0
    boxes, confidence, status = file.track(length + skipped, target, cut=loaded.cut_results)
    return Track(boxes[skipped:], confidence[skipped:], status[skipped:])


def read_attributes(path: Path, names: Collection[str]) -> dict[str, tuple[str, ...]]:
    """The attributes of each sequence, of these names, that the table at `path` has."""
    table = Table(path, _is_attribute_header)
    if (name := table.column("sequence", *_NAME_COLUMNS)) is None:
        raise InputError(f"{path} needs a header with the columns `sequence` and `attributes`")
    listed, count = table.column("attributes", "attributes?"), len(table.names)
    found: dict[str, dict[str, None]] = defaultdict(dict)
    for place, cells in table.rows():
        row = table.fit(cells if listed is None else cells[:count], place)
        if listed is None:
            flags = zip(table.titles, row, strict=True)
            each = [title for n, (title, cell) in enumerate(flags) if n != name and _is_set(cell)]
        else:  # a list with no quotes around it runs on into further cells
            each = re.split("[,;]", ",".join([row[listed], *cells[count:]]))
        found[row[name]] |= dict.fromkeys(filter(None, map(str.strip, each)))
    attributes = {sequence: tuple(each) for sequence, each in found.items()}
    return _match(attributes, names)


def _is_set(flag: str) -> bool:
    return to_number(flag) == 1 or flag.lower() in ("true", "yes", "x")


def _is_attribute_header(names: list[str]) -> bool:
    return len(names) > 1 and any(re.fullmatch("|".join(_NAME_COLUMNS), name) for name in names)
