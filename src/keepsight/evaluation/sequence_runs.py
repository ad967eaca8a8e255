"""Every tracker's runs on each sequence: made here, taken from the cache, or read from results."""

import io
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import batched, chain, product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from keepsight.core.estimate import Status
from keepsight.datasets.sequence import Loaded, Sequence
from keepsight.errors import InputError, is_full_disk
from keepsight.evaluation.cache import Cache
from keepsight.evaluation.entrants import Entrant
from keepsight.evaluation.protocols import Initialisation, initialisations
from keepsight.evaluation.results import read_result
from keepsight.evaluation.runs import STATUS_TYPE, Runner, Runs, feed_all
from keepsight.evaluation.value_files import read_values
from keepsight.formats.box_file import Boxes, read_boxes
from keepsight.jobs.workers import CRASHED, Workers
from keepsight.video.video import VideoFrame

_STRIP_FRAMES, _STRIP_SIZE = 5, (320, 240)
# In one pass of decoding. More would take memory, and leave other workers idle.
_MOST_TARGETS = 20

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
        (group, entrants, _files_for(group, saved), protocol, cache) for group in _groups(sequences)
    ]
    pool = Workers(_run_group, lambda group, *_: [_broken(source, CRASHED) for source in group])
    # With no frames to decode, processes and a progress bar would take longer than the work.
    decoding = any(sequence.frames for sequence in sequences)
    done: Iterable[SequenceRuns]
    done = chain.from_iterable(pool.run(jobs, workers if decoding else 1, scheduler))
    if decoding:
        from tqdm import tqdm

        done = tqdm(done, total=len(sequences), unit=" sequences", leave=False, disable=None)
    by_name = {each.name: each for each in done}
    return [by_name[sequence.name] for sequence in sequences]


def _groups(sequences: list[Sequence]) -> list[tuple[Sequence, ...]]:
    """The sequences that share a pass of decoding: targets of one truth file and one video."""
    videos: dict[object, list[Sequence]] = {}
    for each in sequences:
        key = each.name if each.target is None else (each.truth_file, each.frames)
        videos.setdefault(key, []).append(each)
    # With no video, each target has a length of its own, and there is nothing to share.
    return [
        group
        for targets in videos.values()
        for group in batched(targets, _MOST_TARGETS if targets[0].frames else 1, strict=False)
    ]


def _files_for(group: tuple[Sequence, ...], saved: Saved) -> Saved:
    return {n: {s.name: f[s.name] for s in group if s.name in f} for n, f in saved.items()}


def _broken(source: Sequence, cause: str) -> SequenceRuns:
    return SequenceRuns(source, faults={"": cause})


def _run_group(
    group: tuple[Sequence, ...],
    entrants: Mapping[str, Entrant],
    saved: Saved,
    protocol: str,
    cache: Path | None,
) -> list[SequenceRuns]:
    sequences, broken = [], []
    for source in group:
        try:
            loaded = _load(source, [f[source.name] for f in saved.values() if source.name in f])
        except (InputError, OSError) as error:
            broken.append(_broken(source, str(error)))
            continue
        firsts = initialisations(loaded.truth, protocol)
        sequences.append(sequence := SequenceRuns(source, loaded.truth, loaded.scored, firsts))
        if not loaded.video:
            cause = f"there are no frames for {source.truth_file}"
            sequence.faults = dict.fromkeys(entrants, cause)
        _read_results(sequence, loaded, saved)
    try:
        if sequences and loaded.video:
            _track(sequences, loaded, entrants, Cache(cache, loaded))
    except (InputError, OSError) as error:
        unwritable = cache and Path(getattr(error, "filename", None) or "").is_relative_to(cache)
        if unwritable or is_full_disk(error):
            raise  # no fault of the video
        return [_broken(source, str(error)) for source in group]
    return sequences + broken


def _read_results(sequence: SequenceRuns, loaded: Loaded, saved: Saved) -> None:
    first = sequence.initialisations[0]
    for name, files in saved.items():
        try:
            if sequence.name not in files:
                raise InputError(f"there is no {sequence.name}.txt among the results")
            boxes, confidence, status = read_result(files[sequence.name], loaded)
            # Toolkits save all sorts of things for the first frame.
            boxes[first.frame], status[first.frame] = first.box, Status.TRACKING
            seconds = np.full((1, len(boxes)), np.nan)
            runs = Runs(boxes[None], seconds, confidence[None], status[None].astype(STATUS_TYPE))
            read_values(runs, files[sequence.name], loaded)
            sequence.runs[name] = runs
        except (InputError, OSError) as error:
            sequence.faults[name] = str(error)


def _load(source: Sequence, results: list[Path]) -> Loaded:
    """Load a sequence. With no frames, a result's length shows whether blank rows are frames."""
    if source.frames is None and source.target is None and results:
        with suppress(InputError, OSError):
            return source.load(len(read_boxes(results[0])))
    return source.load()


def _track(
    sequences: list[SequenceRuns], loaded: Loaded, entrants: Mapping[str, Entrant], cache: Cache
) -> None:
    """Add the entrants' runs and a strip of frames to these sequences, which share their frames."""
    length, due = len(loaded.truth), []
    for sequence, (name, entrant) in product(sequences, entrants.items()):
        firsts = sequence.initialisations
        key = entrant.version and (name, entrant.version, firsts)
        if arrays := cache.load(key):
            sequence.runs[name] = Runs(**arrays)
        else:
            due.append((sequence, name, key, Runner(entrant.create, firsts, length)))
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
    for sequence, name, key, runner in due:
        if runner.fault:
            sequence.faults[name] = runner.fault
        else:
            sequence.runs[name] = runner.runs
            cache.save(key, vars(runner.runs))
    size = tuple(strip.pop("size").tolist())
    jpegs = {int(number): jpeg.tobytes() for number, jpeg in strip.items()}
    for sequence in sequences:
        sequence.frame_size, sequence.strip = size, jpegs


def _thumbnail(frame: VideoFrame) -> NDArray[np.uint8]:
    picture, file = Image.fromarray(frame.pixels), io.BytesIO()
    picture.thumbnail(_STRIP_SIZE)
    Image.merge("RGB", picture.split()[::-1]).save(file, "JPEG", quality=70)
    return np.frombuffer(file.getvalue(), np.uint8)
