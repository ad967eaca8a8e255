"""Finding the sequences in a data set's folder. docs/evaluation.md lists the layouts."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from keepsight.datasets.sequence import Sequence, sequence_names
from keepsight.datasets.uav123 import is_uav123, uav123_sequences
from keepsight.errors import InputError
from keepsight.formats.track_boxes import track_targets
from keepsight.video.pictures import is_picture, natural_key

REPORT_MARK = ".runs"  # the folder of finished runs, which shows that its parent is a report

_VIDEOS = frozenset(
    {
        ".mp4",
        ".m4v",
        ".mov",
        ".mkv",
        ".webm",
        ".avi",
        ".mpg",
        ".mpeg",
        ".ts",
        ".mts",
        ".wmv",
        ".flv",
        ".ogv",
    }
)
_FRAME_FOLDERS = ("img", "color", "imgs", "img1", "images", "frames")
_TRUTH = re.compile(r"(ground_?truth(_rect)?|gt|truth|boxes)([._-](?P<target>\d+))?", re.I)
_TRUTH_FOLDER = re.compile(r"ground_?truth|gt|truth|anno(tations)?", re.I)
_NOT_BOXES = re.compile(
    r"readme.*|licen[cs]e.*|notes?|list|classes|nlp|att(rs|ributes)|.*_time|full_occlusion"
    r"|out_of_view|(train|val|test)(val|ing)?(_set)?[0-9]*",
    re.I,
)


def is_table(path: Path) -> bool:
    """Whether a file's name allows it to be a box file."""
    return path.suffix.lower() in (".txt", ".csv", ".tsv") and not _NOT_BOXES.fullmatch(path.stem)


def find_sequences(root: Path, split: str | None = None) -> list[Sequence]:
    """Every sequence at or below `root`, in natural order. Those with no truth have a `fault`."""
    if not root.is_dir():
        raise InputError(f"there is no data set folder at {root}")
    root = root.resolve()
    found = list(_search(root, set()))
    footage = any(sequence.frames for sequence in found)
    found = [s for s in found if s.frames or s.fault or _is_truth(s.truth_file, root, footage)]
    found = [each for sequence in found for each in _by_target(sequence)]
    uses = Counter(sequence.name.casefold() for sequence in found)
    named = [s if uses[s.name.casefold()] == 1 else _named_by_path(s, root) for s in found]
    if split is not None:
        lists = {name: root / f"{name}ing_set.txt" for name in ("test", "train")}
        lists = {name: path for name, path in lists.items() if path.exists()}
        if split not in lists:
            raise InputError(f"{root} has no split {split!r}; it has {', '.join(lists) or 'none'}")
        listed = lists[split].read_text().split()
        named = [replace(each, split=split) for each in named if each.name in listed]
    return sorted(named, key=lambda sequence: natural_key(sequence.name))


def _by_target(sequence: Sequence) -> list[Sequence]:
    """A track CSV holds a sequence for each of its targets."""
    try:
        targets = [] if sequence.fault else track_targets(sequence.truth_file)
    except (InputError, OSError) as error:
        return [replace(sequence, fault=str(error))]
    names = sequence_names(sequence.name, targets)
    return [replace(sequence, name=names[each], target=each) for each in targets] or [sequence]


def _is_truth(table: Path, root: Path, footage: bool) -> bool:
    """Whether a table with no frames is a sequence's truth, and not notes or someone's results."""
    flat = table.parent == root or _TRUTH_FOLDER.fullmatch(table.parent.name)
    return bool(_TRUTH.fullmatch(table.stem) or (flat and not footage))


def _named_by_path(sequence: Sequence, root: Path) -> Sequence:
    *folders, _ = sequence.truth_file.relative_to(root).parts
    parts = folders[:-1] if folders[-1:] == [sequence.name] else folders
    return replace(sequence, name="-".join([*parts, sequence.name]))


def _search(folder: Path, visited: set[Path]) -> Iterator[Sequence]:
    if (real := folder.resolve()) in visited or (folder / REPORT_MARK).exists():
        return
    visited = visited | {real}
    if is_uav123(folder):
        yield from uav123_sequences(folder)
    elif (folder / "anno").is_dir() and any((folder / n).is_dir() for n in ("frames", "zips")):
        yield from _tracking_net(folder)
    else:
        entries = sorted(
            path for path in folder.iterdir() if not path.name.startswith((".", "__MAC"))
        )
        here = list(_sequences_in(folder, entries))
        yield from here
        taken = {path for sequence in here for path in (sequence.frames, sequence.truth_file)}
        if not any(
            _TRUTH.fullmatch(sequence.truth_file.stem) and sequence.frames for sequence in here
        ):
            for path in entries:
                if not is_picture(path) and path not in taken and path.is_dir():
                    yield from _search(path, visited)


def _tracking_net(chunk: Path) -> Iterator[Sequence]:
    for truth in (chunk / "anno").glob("[!.]*.txt"):
        frames = chunk / "frames" / truth.stem
        fault = None if frames.is_dir() else f"{frames} is missing; unpack its zip file there"
        yield Sequence(truth.stem, truth, frames, first_box_only=True, fault=fault)


def _sequences_in(folder: Path, entries: list[Path]) -> Iterator[Sequence]:
    """Those whose truth is directly in this folder."""
    tables = [path for path in entries if is_table(path)]
    videos = {path.stem: path for path in entries if path.suffix.lower() in _VIDEOS}
    pictures = {path.stem for path in entries if is_picture(path)}
    inner = [path for path in entries if path.name.lower() in _FRAME_FOLDERS and path.is_dir()]
    footage = inner[:1] or ([folder] if len(pictures) > 1 else list(videos.values()))

    truths = [path for path in tables if _TRUTH.fullmatch(path.stem)]
    clips = videos | {p.name: p for p in entries if tables and not is_picture(p) and p.is_dir()}
    if not truths and any(path.stem in clips for path in tables):  # clip.mp4 beside clip.txt
        named = {path.stem: path for path in tables}
        for name, path in named.items():
            fault = None if name in clips else f"there is no video for {path}"
            yield Sequence(name, path, clips.get(name), fault=fault)
        yield from (_lacking(name, path) for name, path in videos.items() if name not in named)
    elif not truths and not footage:
        yield from (Sequence(path.stem, path) for path in tables)
    elif pictures.isdisjoint(path.stem for path in tables):  # or they label stills
        yield from _one_video(folder, footage, truths or tables, entries)


def _one_video(
    folder: Path, footage: list[Path], tables: list[Path], entries: list[Path]
) -> Iterator[Sequence]:
    """A folder with one video, and a box file for each of its targets."""
    # OTB's Human4 has an empty file for its first target.
    tables = [path for path in tables if path.stat().st_size > 2] or tables
    if not tables:
        if footage != [folder] or len(entries) > 9:  # a few loose pictures are figures
            yield _lacking(folder.name, footage[0])
        return
    marks = [_TRUTH.fullmatch(path.stem) for path in tables]
    targets = [mark and mark["target"] for mark in marks]
    unclear = (
        footage if len(footage) > 1 else tables if len(tables) > 1 and not all(targets) else []
    )
    if unclear:
        fault = f"{folder} has both {unclear[0].name} and {unclear[1].name}; keep only one"
        yield Sequence(folder.name, tables[0], footage[0] if footage else None, fault=fault)
        return
    tags = [path for path in entries if path.suffix == ".tag"]
    for table, target in zip(tables, targets, strict=True):
        yield Sequence(
            name=f"{folder.name}.{target}" if len(tables) > 1 else folder.name,
            truth_file=table,
            frames=footage[0] if footage else None,
            first_box_only=folder.name.startswith("GOT-10k")
            or (folder.parent / "list.txt").exists(),
            attributes=tuple(path.stem for path in tags if b"1" in path.read_bytes()),
        )


def _lacking(name: str, footage: Path) -> Sequence:
    return Sequence(name, footage, fault=f"there is no box file for {footage}")
