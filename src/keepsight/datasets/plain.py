"""Sequences in an ordinary folder: frames with a box file beside them, or box files alone."""

import re
from collections.abc import Iterator
from pathlib import Path

from keepsight.datasets.sequence import Sequence
from keepsight.formats.box_file import SUFFIXES, holds_boxes
from keepsight.video.pictures import is_picture

TRUTH_NAME = re.compile(r"(ground_?truth(_rect)?|gt|truth|boxes)([._-](?P<target>\d+))?", re.I)

_VIDEO = re.compile(r"\.(mp4|m4v|mov|mkv|webm|avi|mpe?g|m?ts|wmv|flv|ogv)", re.I)
_FRAME_FOLDERS = ("img", "color", "imgs", "img1", "images", "frames")


def is_video(path: Path) -> bool:
    return bool(_VIDEO.fullmatch(path.suffix)) and not path.name.startswith(".")


def sequences_in(folder: Path, entries: list[Path]) -> Iterator[Sequence]:
    """The sequences whose truth is among a folder's `entries`."""
    texts = [path for path in entries if path.suffix.lower() in SUFFIXES and path.is_file()]
    videos = {path.stem: path for path in entries if is_video(path)}
    pictures = {path.stem for path in entries if is_picture(path)}
    inner = [path for path in entries if path.name.lower() in _FRAME_FOLDERS and path.is_dir()]
    footage = inner[:1] or ([folder] if len(pictures) > 1 else list(videos.values()))

    if truths := [path for path in texts if TRUTH_NAME.fullmatch(path.stem)]:
        yield from _one_video(folder, footage, truths)
        return
    if footage and not pictures.isdisjoint(path.stem for path in texts if path.stem not in videos):
        return  # they label stills
    # A file that is named for a video is its truth, whatever it holds.
    tables = [path for path in texts if path.stem in videos or holds_boxes(path)]
    clips = videos | {p.name: p for p in entries if tables and not is_picture(p) and p.is_dir()}
    if any(path.stem in clips for path in tables):  # clip.mp4 beside clip.txt
        named = {path.stem: path for path in tables}
        for name, path in named.items():
            fault = None if name in clips else f"there is no video for {path}"
            yield Sequence(name, path, clips.get(name), fault=fault)
        yield from (_lacking(name, path) for name, path in videos.items() if name not in named)
    elif not footage:
        empty = [path for path in texts if tables and not path.stat().st_size]  # to be reported
        yield from (Sequence(path.stem, path) for path in tables + empty)
    elif tables:
        yield from _one_video(folder, footage, tables)
    elif footage != [folder] or len(entries) > 9:  # a few loose pictures are figures
        yield _lacking(folder.name, footage[0])


def _one_video(folder: Path, footage: list[Path], tables: list[Path]) -> Iterator[Sequence]:
    """A folder with one video, and a box file for each of its targets."""
    # OTB's Human4 has an empty file for its first target.
    tables = [path for path in tables if path.stat().st_size > 2] or tables
    targets = [(mark := TRUTH_NAME.fullmatch(path.stem)) and mark["target"] for path in tables]
    frames = footage[0] if footage else None
    if len(unclear := footage if len(footage) > 1 or all(targets) else tables) > 1:
        fault = f"{folder} has both {unclear[0].name} and {unclear[1].name}; keep only one"
        yield Sequence(folder.name, tables[0], frames, fault=fault)
        return
    for table, target in zip(tables, targets, strict=True):
        yield Sequence(f"{folder.name}.{target}" if len(tables) > 1 else folder.name, table, frames)


def _lacking(name: str, footage: Path) -> Sequence:
    return Sequence(name, footage, fault=f"there is no box file for {footage}")
