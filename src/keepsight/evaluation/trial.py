"""The work on one sequence: read it, run what is not yet saved, and gather all the boxes."""

import hashlib
import io
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from keepsight.datasets.sequence import Loaded, Sequence
from keepsight.errors import InputError, is_full_disk
from keepsight.evaluation.entrants import Entrant
from keepsight.evaluation.protocols import Start, starts
from keepsight.evaluation.results import read_result
from keepsight.evaluation.runs import Runs, run_trackers, scored_frames
from keepsight.files import file_stamps, source_digest, write_atomically
from keepsight.formats.box_file import Boxes, read_boxes
from keepsight.video.video import VideoFrame

_STRIP_FRAMES, _STRIP_SIZE = 5, (320, 240)

Arrays = dict[str, NDArray[Any]]


@dataclass
class Trial:
    """What came of one sequence. `faults` go by tracker, and "" stands for the sequence itself."""

    sequence: Sequence
    truth: Boxes = field(default_factory=lambda: np.empty((0, 4)))
    scored: bool = False
    starts: list[Start] = field(default_factory=list)
    runs: dict[str, Runs] = field(default_factory=dict)
    faults: dict[str, str] = field(default_factory=dict)
    frame_size: tuple[int, int] | None = None
    strip: dict[int, bytes] = field(default_factory=dict)  # small JPEGs, by frame


def hold_trial(
    sequence: Sequence,
    entrants: Mapping[str, Entrant],
    saved: Mapping[str, Path | None],
    protocol: str,
    cache: Path | None,
) -> Trial:
    """`saved` has each other tracker's box file for this sequence, if it has one."""
    trial = Trial(sequence)
    try:
        loaded = _load(sequence, [path for path in saved.values() if path])
        trial.truth, trial.scored = loaded.truth, loaded.scored
        trial.starts = starts(loaded.truth, protocol)
        if loaded.video:
            _run(trial, loaded, entrants, _Cache(cache, loaded, trial.starts))
        else:
            trial.faults = dict.fromkeys(entrants, f"there are no frames for {sequence.truth_file}")
    except (InputError, OSError) as error:
        unwritable = cache and Path(getattr(error, "filename", None) or "").is_relative_to(cache)
        if unwritable or is_full_disk(error):
            raise  # no fault of the sequence
        return Trial(sequence, faults={"": str(error)})
    for name, path in saved.items():
        try:
            if path is None:
                raise InputError(f"there is no {sequence.name}.txt among the results")
            boxes = read_result(path, loaded)[None]
            first = trial.starts[0]
            boxes[0, first.frame] = first.box  # toolkits save all sorts of things for this frame
            trial.runs[name] = Runs(boxes, np.full(boxes.shape[:2], np.nan))
        except (InputError, OSError) as error:
            trial.faults[name] = str(error)
    return trial


def _load(sequence: Sequence, results: list[Path]) -> Loaded:
    """With no frames to count, a result's length shows whether blank rows stand for frames."""
    if sequence.frames is None and results:
        with suppress(InputError, OSError):
            return sequence.load(len(read_boxes(results[0])))
    return sequence.load()


class _Cache:
    """Finished work on one sequence, under names that change whenever its inputs do."""

    def __init__(self, folder: Path | None, loaded: Loaded, begun: list[Start]) -> None:
        stamps = file_stamps(loaded.video.files if loaded.video else [])
        self._folder = folder
        self._inputs = repr((stamps, begun, len(loaded.truth), source_digest()))

    def _path(self, version: str | None) -> Path | None:
        digest = hashlib.sha256(f"{self._inputs}{version}".encode()).hexdigest()[:32]
        return self._folder / f"{digest}.npz" if self._folder and version else None

    def load(self, version: str | None) -> Arrays | None:
        if path := self._path(version):
            with (
                suppress(OSError, ValueError, EOFError, zipfile.BadZipFile),
                path.open("rb") as file,
            ):
                return dict(np.load(file, allow_pickle=False))
        return None

    def save(self, version: str | None, arrays: Arrays) -> None:
        if path := self._path(version):
            content = io.BytesIO()
            np.savez(content, **arrays)  # type: ignore[arg-type]
            write_atomically(path, content.getvalue())


def _run(trial: Trial, loaded: Loaded, entrants: Mapping[str, Entrant], cache: _Cache) -> None:
    versions = {name: e.version and f"{name} {e.version}" for name, e in entrants.items()}
    for name in entrants:
        if arrays := cache.load(versions[name]):
            trial.runs[name] = Runs(**arrays)
    due = {name: entrant.create for name, entrant in entrants.items() if name not in trial.runs}
    strip = cache.load("strip") or {}
    shown = np.unique(np.linspace(0, len(loaded.truth) - 1, _STRIP_FRAMES).astype(int)).tolist()

    def keeping_strip(frames: Iterator[VideoFrame]) -> Iterator[VideoFrame]:
        for frame in frames:
            if frame.number in shown:
                strip["size"] = np.array(frame.pixels.shape[1::-1])
                strip[str(frame.number)] = _thumbnail(frame)
            yield frame

    if due or not strip:
        frames = scored_frames(loaded, only=None if due else shown)
        runs, trial.faults = run_trackers(
            due, keeping_strip(frames), trial.starts, len(trial.truth)
        )
        trial.runs |= runs
        cache.save("strip", strip)
        for name, result in runs.items():
            cache.save(versions[name], vars(result))
    width, height = strip.pop("size").tolist()
    trial.frame_size = width, height
    trial.strip = {int(number): jpeg.tobytes() for number, jpeg in strip.items()}


def _thumbnail(frame: VideoFrame) -> NDArray[np.uint8]:
    picture, file = Image.fromarray(frame.pixels), io.BytesIO()
    picture.thumbnail(_STRIP_SIZE)
    Image.merge("RGB", picture.split()[::-1]).save(file, "JPEG", quality=70)
    return np.frombuffer(file.getvalue(), np.uint8)
