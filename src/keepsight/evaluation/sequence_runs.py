"""Every tracker's runs on each sequence: made here, taken from the cache, or read from results."""

import io
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from tqdm import tqdm

from keepsight.datasets.sequence import Loaded, Sequence
from keepsight.errors import InputError, is_full_disk
from keepsight.evaluation.cache import Cache
from keepsight.evaluation.entrants import Entrant
from keepsight.evaluation.protocols import Initialisation, initialisations
from keepsight.evaluation.results import read_result
from keepsight.evaluation.runs import Runner, Runs, feed_all
from keepsight.formats.box_file import Boxes, read_boxes
from keepsight.jobs.workers import CRASHED, Workers
from keepsight.video.video import VideoFrame

_STRIP_FRAMES, _STRIP_SIZE = 5, (320, 240)

Saved = Mapping[str, Mapping[str, Path]]  # result files, by tracker and then by sequence


@dataclass
class SequenceRuns:
    """The runs on one sequence, and the `faults`, by tracker. "" stands for the sequence itself."""

    source: Sequence
    truth: Boxes = field(default_factory=lambda: np.empty((0, 4)))
    scored: bool = False
    initialisations: list[Initialisation] = field(default_factory=list)
    runs: dict[str, Runs] = field(default_factory=dict)
    faults: dict[str, str] = field(default_factory=dict)
    frame_size: tuple[int, int] | None = None
    strip: dict[int, bytes] = field(default_factory=dict)  # small JPEGs, by frame

    @property
    def name(self) -> str:
        return self.source.name


def run_sequences(
    sequences: list[Sequence],
    entrants: Mapping[str, Entrant],
    saved: Saved,
    protocol: str = "ope",
    cache: Path | None = None,
    workers: int | None = 1,
    scheduler: str | None = None,
) -> list[SequenceRuns]:
    """Run the entrants and read the saved results. Finished runs are kept in the folder `cache`."""
    jobs = [
        (s, entrants, {name: files.get(s.name) for name, files in saved.items()}, protocol, cache)
        for s in sequences
    ]
    pool = Workers(_run_sequence, lambda sequence, *_: SequenceRuns(sequence, faults={"": CRASHED}))
    # With no frames to decode, starting processes would take longer than the work.
    finished = pool.run(jobs, workers if any(s.frames for s in sequences) else 1, scheduler)
    progress = tqdm(finished, total=len(jobs), unit=" sequences", leave=False, disable=None)
    by_name = {each.name: each for each in progress}
    return [by_name[sequence.name] for sequence in sequences]


def _run_sequence(
    source: Sequence,
    entrants: Mapping[str, Entrant],
    saved: Mapping[str, Path | None],
    protocol: str,
    cache: Path | None,
) -> SequenceRuns:
    try:
        loaded = _load(source, [path for path in saved.values() if path])
        firsts = initialisations(loaded.truth, protocol)
        sequence = SequenceRuns(source, loaded.truth, loaded.scored, firsts)
        if loaded.video:
            _track(sequence, loaded, entrants, Cache(cache, loaded))
        else:
            sequence.faults = dict.fromkeys(
                entrants, f"there are no frames for {source.truth_file}"
            )
    except (InputError, OSError) as error:
        unwritable = cache and Path(getattr(error, "filename", None) or "").is_relative_to(cache)
        if unwritable or is_full_disk(error):
            raise  # no fault of the sequence
        return SequenceRuns(source, faults={"": str(error)})
    for name, path in saved.items():
        try:
            if path is None:
                raise InputError(f"there is no {source.name}.txt among the results")
            boxes = read_result(path, loaded)[None]
            boxes[0, firsts[0].frame] = firsts[0].box  # toolkits save all sorts of things there
            sequence.runs[name] = Runs(boxes, np.full(boxes.shape[:2], np.nan))
        except (InputError, OSError) as error:
            sequence.faults[name] = str(error)
    return sequence


def _load(source: Sequence, results: list[Path]) -> Loaded:
    """Load a sequence. With no frames, a result's length shows whether blank rows are frames."""
    if source.frames is None and results:
        with suppress(InputError, OSError):
            return source.load(len(read_boxes(results[0])))
    return source.load()


def _track(
    sequence: SequenceRuns, loaded: Loaded, entrants: Mapping[str, Entrant], cache: Cache
) -> None:
    firsts, length, due = sequence.initialisations, len(loaded.truth), []
    for name, entrant in entrants.items():
        key = entrant.version and (name, entrant.version, firsts)
        if arrays := cache.load(key):
            sequence.runs[name] = Runs(**arrays)
        else:
            due.append((name, key, Runner(entrant.create, firsts, length)))
    strip = cache.load("strip")
    shown = np.unique(np.linspace(0, length - 1, _STRIP_FRAMES).astype(int)).tolist()

    def frames() -> Iterator[VideoFrame]:
        for frame in loaded.frames(only=None if due else shown):
            if frame.number in shown:
                strip["size"] = np.array(frame.pixels.shape[1::-1])
                strip[str(frame.number)] = _thumbnail(frame)
            yield frame

    if due or not strip:
        feed_all([runner for *_, runner in due], frames())
        cache.save("strip", strip)
    for name, key, runner in due:
        if runner.fault:
            sequence.faults[name] = runner.fault
        else:
            sequence.runs[name] = runner.runs
            cache.save(key, vars(runner.runs))
    sequence.frame_size = tuple(strip.pop("size").tolist())
    sequence.strip = {int(number): jpeg.tobytes() for number, jpeg in strip.items()}


def _thumbnail(frame: VideoFrame) -> NDArray[np.uint8]:
    picture, file = Image.fromarray(frame.pixels), io.BytesIO()
    picture.thumbnail(_STRIP_SIZE)
    Image.merge("RGB", picture.split()[::-1]).save(file, "JPEG", quality=70)
    return np.frombuffer(file.getvalue(), np.uint8)
