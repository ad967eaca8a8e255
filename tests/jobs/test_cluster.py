"""A real Dask scheduler and two workers, on loopback."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import dask
import pytest
from distributed import Client, LocalCluster
from helpers import write_boxes, write_video

import keepsight

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--no-nanny", "--nthreads", "1"]


@pytest.fixture
def cluster():
    """The scheduler's client, and the workers' processes."""
    with ExitStack() as stack:
        scheduler = stack.enter_context(
            LocalCluster(
                n_workers=0,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
            )
        )
        command = [sys.executable, "-m", "dask", "worker", scheduler.scheduler_address, *LOOPBACK]
        workers = {}
        for name in "ab":
            process = subprocess.Popen([*command, "--name", name], stderr=subprocess.DEVNULL)
            workers[name] = stack.enter_context(process)
            stack.callback(process.kill)
        client = stack.enter_context(Client(scheduler, set_as_default=False))
        client.wait_for_workers(2, timeout=120)
        yield client, workers


@pytest.fixture
def clips(clip, tmp_path, monkeypatch):
    """By a relative path, which the workers must not take from their own folder."""
    for number in range(4):
        frames, boxes = (part[number:] * 2 for part in clip)
        write_video(tmp_path / f"set/{number}.mp4", frames, options={"preset": "ultrafast"})
        write_boxes(tmp_path / f"set/{number}.txt", boxes)
    rows = (f"set/{n}.mp4,{','.join(map(str, clip[1][n]))}" for n in range(4))
    (tmp_path / "table.csv").write_text("\n".join(["video,x,y,w,h", *rows]))
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("command", "results"),
    [(["batch", "table.csv"], "*.csv"), (["evaluate", "set"], "results/default/*.txt")],
)
def test_results_equal_a_local_runs_though_a_worker_is_killed(
    cluster, clips, run, command, results
):
    client, workers = cluster

    def under_way(dask_worker):
        return dask_worker.state.executing_count

    def kill_a_busy_worker():
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline:
            if any(client.run(under_way, workers=[first]).values()):
                workers["a"].kill()
                return True
            time.sleep(0.005)
        return False

    first = next(k for k, v in client.scheduler_info()["workers"].items() if v["name"] == "a")
    with ThreadPoolExecutor(1) as thread:
        killed = thread.submit(kill_a_busy_worker)
        assert run(*command, "-o", "far", "--scheduler", client.scheduler.address)[0] == 0
    assert killed.result()
    assert run(*command, "-o", "near", "--workers", 1)[0] == 0
    far, near = (
        {path.name: path.read_bytes() for path in (clips / name).glob(results)}
        for name in ("far", "near")
    )
    assert (far, len(far)) == (near, 4)


def test_workers_with_other_code_are_refused(clips, monkeypatch):
    digests = iter(range(100))
    monkeypatch.setattr("keepsight.jobs.workers.source_digest", lambda: next(digests))
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp://"}
    with (
        LocalCluster(n_workers=1, processes=False, **options) as cluster,
        pytest.raises(keepsight.InputError, match="another Keepsight"),
    ):
        keepsight.batch("table.csv", "out", scheduler=cluster.scheduler_address)


def test_a_missing_scheduler_is_one_line(clips, fails):
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        address = cluster.scheduler_address  # ours, and closed again
    with dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        fails("cannot reach a Dask", "batch", "table.csv", "-o", "out", "--scheduler", address)
    fails("its own workers", "evaluate", "set", "-o", "out", "--scheduler", address, "--workers", 2)
