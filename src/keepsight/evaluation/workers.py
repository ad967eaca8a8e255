"""Running jobs on all cores."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from typing import Any, TypeVar

from keepsight.errors import InputError

T = TypeVar("T")


def run_jobs(
    work: Callable[..., T], jobs: Sequence[tuple[Any, ...]], workers: int | None
) -> Iterator[T]:
    """`work(*job)` for each job, as each finishes. With one worker, all stays in this process."""
    if workers == 1 or len(jobs) == 1:
        yield from (work(*job) for job in jobs)
        return
    from joblib import Parallel, delayed

    pool = Parallel(
        workers or -1,
        return_as="generator_unordered",
        batch_size=1,
        initializer=_serve,
        initargs=(os.getpid(),),
    )
    try:
        yield from pool(delayed(work)(*job) for job in jobs)
    except BrokenExecutor as error:
        raise InputError(
            "a worker process died, from a crash or for lack of memory; repeat the run to resume it"
        ) from error


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive a parent that is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.getppid() == parent:  # on Windows, a launcher may stand between the two
        threading.Thread(target=watch, daemon=True).start()
