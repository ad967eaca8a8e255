"""Running jobs on all cores, or on a Dask cluster."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

from keepsight.errors import InputError, need_extra, one_line
from keepsight.files import source_digest

Arguments = tuple[Any, ...]

CRASHED = "its worker process died, from a crash or for lack of memory"


class Workers[T]:
    """Calls `work(*job)` for each job. Where that kills its process, `crashed(*job)` answers."""

    def __init__(self, work: Callable[..., T], crashed: Callable[..., T]) -> None:
        self._work, self._crashed = work, crashed

    def run(
        self, jobs: Sequence[Arguments], count: int | None, scheduler: str | None
    ) -> Iterator[T]:
        """The results as they come. With a `count` of one, all stays in this process."""
        if scheduler:
            return self._on_cluster(jobs, scheduler)
        if count == 1 or len(jobs) < 2:
            return (self._work(*job) for job in jobs)
        return self._on_cores(dict(enumerate(jobs)), count)

    def _on_cores(self, due: dict[int, Arguments], count: int | None) -> Iterator[T]:
        from joblib import cpu_count

        count = min(count or cpu_count(), len(due))
        while due:
            with suppress(BrokenExecutor):
                yield from self._pool(due, list(due), count)
            # A death ends the whole pool, so the jobs that were under way each run alone.
            for number in list(islice(due, count)):
                try:
                    yield from self._pool(due, [number], 2)
                except BrokenExecutor:
                    yield self._crashed(*due.pop(number))

    def _pool(self, due: dict[int, Arguments], numbers: list[int], count: int) -> Iterator[T]:
        """Run these jobs, and take each from `due` as it finishes."""
        from joblib import Parallel, delayed

        pool = Parallel(
            count,
            return_as="generator_unordered",
            batch_size=1,
            initializer=_serve,
            initargs=(os.getpid(),),
        )
        for number, result in pool(delayed(_numbered)(n, self._work, due[n]) for n in numbers):
            del due[number]
            yield result

    def _on_cluster(self, jobs: Sequence[Arguments], scheduler: str) -> Iterator[T]:
        import distributed

        try:
            client = distributed.Client(scheduler, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from error
        with client:
            tasks = (partial(_on_same_code, source_digest(), self._work, job) for job in jobs)
            futures = {client.submit(t, pure=False, priority=-n): n for n, t in enumerate(tasks)}
            for future in distributed.as_completed(futures, loop=client.loop):
                try:
                    yield future.result()
                except distributed.KilledWorker:  # only after several workers died of it
                    yield self._crashed(*jobs[futures[future]])
                except distributed.CancelledError as error:
                    raise InputError(
                        f"lost the Dask scheduler at {scheduler}; repeat the command to resume"
                    ) from error
                except (ImportError, RuntimeError) as error:
                    raise InputError(
                        "the cluster cannot load the job; install this Keepsight on its scheduler"
                        f" and workers ({one_line(error)[:200]})"
                    ) from error


def check_workers(count: int | None, scheduler: str | None) -> None:
    """Refuse a number of processes or a scheduler that cannot be used."""
    if count is not None and scheduler:
        raise InputError("a Dask cluster has its own workers, so give workers or a scheduler")
    if count is not None and not (isinstance(count, int) and count >= 1):
        raise InputError(f"workers must be 1 or more, not {count!r}")
    if scheduler:
        need_extra("dask", "a scheduler", "distributed")


def _on_same_code[T](digest: str, work: Callable[..., T], job: Arguments) -> T:
    """Run a job, unless this is other code than sent it, as its result could differ."""
    if source_digest() != digest:
        raise InputError("a Dask worker has another Keepsight; install the same one on all")
    return work(*job)


def _numbered[T](number: int, work: Callable[..., T], job: Arguments) -> tuple[int, T]:
    return number, work(*job)


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive a parent that is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.getppid() == parent:  # on Windows, a launcher may stand between the two
        threading.Thread(target=watch, daemon=True).start()
