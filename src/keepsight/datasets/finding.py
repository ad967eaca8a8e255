"""Finding the sequences in a data set's folder. See docs/datasets.md."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from keepsight.core.estimate import Status
from keepsight.datasets.layouts import LAYOUTS
from keepsight.datasets.plain import TRUTH_NAME, sequences_in
from keepsight.datasets.sequence import Sequence, sequence_names
from keepsight.errors import InputError
from keepsight.formats.box_file import several_targets
from keepsight.formats.tables import read_lines
from keepsight.video.pictures import is_picture, natural_key

REPORT_MARK = ".runs"  # the folder of finished runs, which shows that its parent holds a report

_TRUTH_FOLDER = re.compile(r"ground_?truth|gt|truth|anno(tations|s)?", re.I)
_MODULES = [import_module(f"keepsight.datasets.layouts.{name}") for name in LAYOUTS]
_FINDERS = [module.find for module in _MODULES if hasattr(module, "find")]
_ADAPTERS = [module.adapt for module in _MODULES if hasattr(module, "adapt")]


def find_sequences(root: Path, split: str | None = None) -> list[Sequence]:
    """The sequences at or below a folder, in natural order. Those with no truth have a `fault`.

    Args:
        root: the data set's folder.
        split: such as "test", for only the sequences of that split.
    """
    if not root.is_dir():
        raise InputError(f"there is no data set folder at {root}")
    root = root.resolve()
    found = list(_search(root, set()))
    footage = any(sequence.frames for sequence in found)
    found = [s for s in found if s.frames or s.fault or _is_truth(s.truth_file, root, footage)]
    found = found if split is None else _in_split(found, split, root)
    found = [each for sequence in found for each in _by_target(sequence)]
    uses = Counter(sequence.name.casefold() for sequence in found)
    named = [s if uses[s.name.casefold()] == 1 else _named_by_path(s, root) for s in found]
    return sorted(named, key=lambda sequence: natural_key(sequence.name))


def _search(folder: Path, visited: set[Path]) -> Iterator[Sequence]:
    if (real := folder.resolve()) in visited:
        return
    for find in _FINDERS:
        if found := list(find(folder)):
            yield from found
            return
    entries = sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__MAC")))
    if (folder / REPORT_MARK).exists():
        entries = [path for path in entries if path.name not in ("results", "plots")]
    here = list(sequences_in(folder, entries))
    for sequence in here:
        for adapt in _ADAPTERS:
            sequence = adapt(sequence)
        yield sequence
    if not any(TRUTH_NAME.fullmatch(each.truth_file.stem) and each.frames for each in here):
        taken = {each.frames for each in here} | {each.truth_file for each in here}
        for path in entries:
            if not is_picture(path) and path not in taken and path.is_dir():
                yield from _search(path, visited | {real})


def _is_truth(table: Path, root: Path, footage: bool) -> bool:
    """Whether a box file with no frames is a sequence's truth, and not someone's results."""
    flat = table.parent == root or _TRUTH_FOLDER.fullmatch(table.parent.name)
    return bool(TRUTH_NAME.fullmatch(table.stem) or (flat and not footage))


def _in_split(found: list[Sequence], split: str, root: Path) -> list[Sequence]:
    """With a faulty sequence for each that the split lists and the folder lacks."""
    if not (chosen := [each for each in found if each.split == split.lower()]):
        splits = ", ".join(sorted({each.split for each in found if each.split})) or "none"
        raise InputError(f"{root} has no split {split!r}; it has {splits}")
    names = {"", *(each.name for each in chosen)}
    for path in {each.split_list for each in chosen}:
        if path and path.is_relative_to(root):
            for name in set(map(str.strip, read_lines(path))) - names:
                chosen.append(Sequence(name, path, fault=f"{path} lists it, but it is not there"))
    return chosen


def _by_target(sequence: Sequence) -> list[Sequence]:
    """A file of several targets holds a sequence for each that has any truth."""
    targets = {} if sequence.fault else several_targets(sequence.truth_file)
    names = sequence_names(sequence.name, targets)
    seen = [name for name, (_, rows) in targets.items() if Status.TRACKING in rows.status]
    return [replace(sequence, name=names[each], target=each) for each in seen] or [sequence]


def _named_by_path(sequence: Sequence, root: Path) -> Sequence:
    *folders, _ = sequence.truth_file.relative_to(root).parts
    parts = folders[:-1] if folders[-1:] == [sequence.name] else folders
    return replace(sequence, name="-".join([*parts, sequence.name]))
