"""Tracking many videos, each into its own CSV. See docs/batches.md."""

import hashlib
import json
import os
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from keepsight.errors import DamagedVideoError, InputError, is_full_disk, one_line
from keepsight.files import file_stamps, fingerprint, normalised, unused_path, write_atomically
from keepsight.jobs.outputs import track_to_files
from keepsight.jobs.pipeline import Job
from keepsight.jobs.table import read_batch_table
from keepsight.jobs.targets import Target
from keepsight.jobs.workers import CRASHED, Workers, check_workers
from keepsight.tracker import TrackerConfig
from keepsight.video.opening import read_video

PathName = str | os.PathLike[str]

_RECORDS = ".batch"  # in the output folder


class Outcome(NamedTuple):
    """The result of one video in a batch."""

    video: Path
    track: Path | None  # its CSV; a damaged video has both this and a fault
    fault: str | None = None
    reused: bool = False  # whether an earlier run had finished it


def batch(
    videos: PathName | Mapping[Any, Iterable[Target]],
    output: PathName,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    method: str = "default",
    threads: int = 1,
    device: str = "cpu",
    weights: PathName | None = None,
    settings: Any = None,
) -> list[Outcome]:
    """Track each video's targets into a CSV in the folder `output`, or resume doing so.

    Args:
        videos: a table of videos and boxes, or the targets by each video's path.
        output: the folder. A finished CSV there is reused if its inputs are unchanged.
        workers: how many processes track; by default, one for each core.
        scheduler: the address of a Dask scheduler, whose workers track instead.

    The other keywords are those of `Tracker`. A bad video gives a fault, and raises nothing.
    """
    check_workers(workers, scheduler)
    if isinstance(videos, Mapping):
        due = {normalised(Path(video)): list(targets) for video, targets in videos.items()}
        if not due or len(due) < len(videos):
            raise InputError("a batch needs one video or more, and each only once")
    else:
        due = read_batch_table(Path(videos))
    config = TrackerConfig.of(
        method=method, threads=threads, device=device, weights=weights, settings=settings
    )
    if not scheduler:  # with one, this machine may lack the workers' GPU
        config.check()
    folder, version = Path(output).resolve(), config.version()
    (folder / _RECORDS).mkdir(parents=True, exist_ok=True)
    names = _result_names(list(due))
    jobs = [
        (video, due[video], config, version, _Result(folder, names[video]))
        # The largest go first, so that no worker is left alone with one at the end.
        for video in sorted(due, key=_bytes, reverse=True)
    ]
    running = Workers(_track_video, lambda video, *_: Outcome(video, None, CRASHED))
    finished = running.run(jobs, workers, scheduler)
    outcomes = tqdm(finished, total=len(jobs), unit=" videos", leave=False, disable=None)
    by_video = {outcome.video: outcome for outcome in outcomes}
    return [by_video[video] for video in due]


def _bytes(video: Path) -> int:
    """The file's size: 0 for a folder, and -1 where there is nothing to read."""
    try:
        return 0 if video.is_dir() else video.stat().st_size
    except OSError:
        return -1


def _result_names(videos: list[Path]) -> dict[Path, Path]:
    """Each video's path from the folder that holds them all, as a CSV that no other video gets."""
    try:
        top = os.path.commonpath([video.parent for video in videos])
    except ValueError:
        raise InputError("a batch's videos must all be on one drive") from None
    paths = {video: str(video.relative_to(top)) for video in videos}
    stems = {v: path.removesuffix(v.suffix) if _bytes(v) else path for v, path in paths.items()}
    users = Counter(stem.casefold() for stem in stems.values())
    names = {v: stem if users[stem.casefold()] == 1 else paths[v] for v, stem in stems.items()}
    if twice := [n for n, count in Counter(map(str.casefold, names.values())).items() if count > 1]:
        raise InputError(f"two videos would be tracked into {twice[0]}.csv; rename one")
    return {video: Path(f"{name}.csv") for video, name in names.items()}


class _Result:
    """A video's CSV, and the record of what it was made from.

    A record is named for the CSV's content and is written first. So at any moment a CSV has one
    if a batch wrote it, and none if somebody else wrote or changed it.
    """

    def __init__(self, folder: Path, name: Path) -> None:
        self.path, self.records = folder / name, folder / _RECORDS
        self._key = hashlib.sha256(os.fsencode(name.as_posix())).hexdigest()[:24]

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """A file to track into. Any other process that wants this result waits meanwhile."""
        from filelock import FileLock

        (drafts := self.records / self._key).mkdir(exist_ok=True)
        with FileLock(drafts / "lock"):
            for abandoned in drafts.glob("*.csv"):
                abandoned.unlink()
            # A new name, as a lock may not reach all the machines of a cluster.
            draft = drafts / f"{uuid.uuid4().hex}.csv"
            try:
                yield draft
            finally:
                draft.unlink(missing_ok=True)

    def record(self, video: Path, footage: str) -> dict[str, str]:
        """The CSV's record, if there is a CSV. It must be the track of this video."""
        if not self.path.exists():
            return {}
        try:
            record: dict[str, str] = json.loads(self._record_of(self.path).read_bytes())
        except FileNotFoundError, IsADirectoryError, ValueError:
            raise InputError(
                f"{self.path} was not written by a batch, or was edited; move it away"
            ) from None
        earlier = Path(record.get("video", video))
        moved = not earlier.exists() and record.get("footage") == footage
        if earlier.resolve() != video.resolve() and not moved:
            raise InputError(
                f"{self.path} holds the track of {earlier}; move it away, or use another folder"
            )
        return record

    def keep(self, draft: Path, record: dict[str, str | None], *, keep_old: bool) -> None:
        """Make the draft the CSV. With `keep_old`, a CSV that differs stays under another name."""
        write_atomically(self._record_of(draft), json.dumps(record).encode())
        self.path.parent.mkdir(parents=True, exist_ok=True)
        if keep_old and self._record_of(self.path) != self._record_of(draft):
            self.path.rename(unused_path(self.path.parent, self.path.name, ".old"))
        draft.replace(self.path)

    def _record_of(self, content: Path) -> Path:
        with content.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()[:24]
        return self.records / f"{self._key}-{digest}"


def _track_video(
    path: Path, targets: list[Target], config: TrackerConfig, version: str, result: _Result
) -> Outcome:
    if not result.records.is_dir():
        raise InputError(f"a worker cannot see {result.records.parent}; it must be a shared folder")
    try:
        with result.draft() as draft:
            video = read_video(path)
            footage = fingerprint(video.files)
            earlier = result.record(path, footage)
            facts = repr((file_stamps(video.files), targets, version))
            inputs, fault = hashlib.sha256(facts.encode()).hexdigest(), None
            if earlier.get("inputs") == inputs:
                return Outcome(path, result.path, earlier.get("fault"), reused=True)
            try:
                track_to_files(Job(video, targets, None, config), draft, None, quiet=True)
            except DamagedVideoError as error:
                if not draft.exists():
                    raise
                fault = str(error)
            record = {"inputs": inputs, "fault": fault, "video": str(path), "footage": footage}
            # Older records do not name their video, so the CSV may be another's track.
            result.keep(draft, record, keep_old=bool(earlier) and "video" not in earlier)
    except Exception as error:  # whatever a video does, the others go on
        if is_full_disk(error):
            raise
        return Outcome(path, None, one_line(error))
    return Outcome(path, result.path, fault)
