"""Kills, full disks, closed pipes, inputs past the limits, and second runs."""

import hashlib
import os
import signal
import struct
import subprocess
import sys
import time
import zlib
from fractions import Fraction

import pytest
from helpers import read_rows, write_video
from squares import OLD_TRACK, squares

import keepsight
from keepsight.formats import FORMATS
from keepsight.video.encoding import VideoWriter

resource = pytest.importorskip("resource")
KEEPSIGHT = [sys.executable, "-m", "keepsight"]


def limited(*arguments, file_bytes=None, seed=0, **options):
    """A command with 2 GiB of memory and 20 s of CPU. To it, `file_bytes` is a full disk."""

    def limit():
        for kind, most in {"DATA": 2 << 30, "CPU": 20, "FSIZE": file_bytes}.items():
            if most:
                resource.setrlimit(getattr(resource, f"RLIMIT_{kind}"), (most, most))

    environment = os.environ | {"PYTHONHASHSEED": str(seed), "OPENBLAS_NUM_THREADS": "1"}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "env": environment} | options
    return subprocess.run(
        [*KEEPSIGHT, *map(str, arguments)], preexec_fn=limit, text=True, **options
    )


def assert_one_line(done, cause):
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1), done.stderr
    assert cause in done.stderr


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(p.relative_to(folder)): hashlib.sha256(p.read_bytes()).hexdigest() for p in files}


@pytest.fixture
def earlier(tmp_path):
    """A track and a video that a command is told to replace."""
    (folder := tmp_path / "out").mkdir()
    (folder / "t.csv").write_text(OLD_TRACK)
    with VideoWriter(folder / "t.mp4", Fraction(25)) as writer:
        writer.write(squares(1)[0], 0)
    return folder / "t.csv", folder / "t.mp4"


def test_a_finished_job_replaces_files_and_keeps_their_links_and_modes(
    run, video, box_text, earlier, tmp_path
):
    table, render = earlier
    table.chmod(0o600)
    (link := tmp_path / "link.csv").symlink_to(table)
    assert run("track", video, "--box", box_text, "-o", link, "--render", render)[0] == 0
    assert (len(read_rows(table)), len(list(keepsight.read_video(render)))) == (30, 30)
    assert (link.is_symlink(), table.stat().st_mode & 0o777) == (True, 0o600)
    assert contents(table.parent).keys() == {"t.csv", "t.mp4"}


def test_a_kill_keeps_both_the_old_files_and_the_new_rows(clip, box_text, earlier, tmp_path):
    source = write_video(tmp_path / "long.mp4", clip[0] * 20, options={"preset": "ultrafast"})
    (table, render), draft = earlier, earlier[0].with_name("t.partial.csv")
    command = ["track", source, "--box", box_text, "-o", table, "--render", render]
    before = [path.read_bytes() for path in earlier]
    with subprocess.Popen([*KEEPSIGHT, *command]) as process:
        while process.poll() is None and not (draft.exists() and len(read_rows(draft)) > 5):
            time.sleep(0.005)
        process.send_signal(signal.SIGKILL)
    assert [path.read_bytes() for path in earlier] == before
    assert 5 < len(keepsight.read_track(draft)) < 600


def test_a_full_disk_leaves_whole_rows(video, box_text, earlier):
    done = limited("track", video, "--box", box_text, "-o", earlier[0], file_bytes=1000)
    assert_one_line(done, "t.csv is unchanged, and the new part is in")
    assert earlier[0].read_text() == OLD_TRACK
    assert 10 < len(keepsight.read_track(earlier[0].with_name("t.partial.csv"))) < 30


@pytest.mark.parametrize("name", ["render", "convert", "export", "batch", "evaluate", "demo"])
def test_a_full_disk_damages_no_file(run, data, box_text, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "table.csv").write_text(f"video,x,y,w,h\ndata/fish.mp4,{box_text}")
    track = ["track", "data/fish.mp4", "--box", box_text]
    run(*track, "-o", "t.csv")
    command, change = {
        "render": ([*track, "--render", "t.mp4"], []),
        "convert": (["convert", "t.csv", "--to", "csv", "-o", "u.csv"], []),
        "export": (
            ["convert", "t.csv", "--to", "cvat", "--size", "320x180", "-o", "a"],
            ["-o", "b"],
        ),
        "batch": (["batch", "table.csv", "-o", "out"], ["--set", "window=0.6"]),
        "evaluate": (["evaluate", "data", "-o", "report"], ["--set", "window=0.6"]),
        "demo": (["demo"], []),
    }[name]
    assert run(*command)[0] == 0
    before = contents(tmp_path)
    assert_one_line(limited(*command, *change, file_bytes=1000), "too large")
    after = contents(tmp_path)
    assert before.items() <= after.items()
    assert all(".partial." in name for name in after.keys() - before.keys())


def test_a_closed_pipe_ends_a_command_quietly_and_keeps_its_files(data, box_text, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    for command in (
        ["track", data / "fish.mp4", "--box", box_text],
        ["evaluate", data, "-o", tmp_path / "report"],
    ):
        done = limited(*command, stdout=writer)
        assert (done.returncode, done.stderr) == (141, "")
    os.close(writer)
    assert (tmp_path / "report/index.html").stat().st_size > 1000


def test_a_second_run_gives_the_same_bytes(video, box_text, tmp_path):
    for seed in (1, 2):
        (folder := tmp_path / str(seed)).mkdir()
        exports = [f"--export={form}={form}" for form in FORMATS]
        boxes = [f"--box={box}" for box in (f"a={box_text}", "a=90,90,40,30@20", "b=9,9,30,30@7")]
        outputs = ["-o", "t.csv", "--render", "t.mp4", "--images", *exports]
        assert limited("track", video, *boxes, *outputs, seed=seed, cwd=folder).returncode == 0
    first, second = (contents(tmp_path / name) for name in "12")
    assert (first, len(first) > 100) == (second, True)


def huge_picture(path, side):
    """A PNG file that states this size, and holds hardly anything."""
    header = struct.pack(">2I5B", side, side, 8, 2, 0, 0, 0)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(bytes(1000)), b"IEND"]
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))
    return path


def test_inputs_past_the_limits_are_refused_at_little_cost(video, tmp_path):
    (film := tmp_path / "huge.y4m").write_text("YUV4MPEG2 W16000 H16000 F25:1 C420\nFRAME\n")
    with (labels := tmp_path / "huge.csv").open("wb") as file:
        file.truncate(3 << 30)
    box, out = "--box=1,1,9,9", ["-o", tmp_path / "out"]
    for cause, command in {
        "16000x16000": ["track", film, box],
        "exceeds limit": ["track", huge_picture(tmp_path / "huge.png", 30_000), box],
        "1 to 1000 targets": ["track", video, *[box] * 1001],
        "larger than 256 MiB": ["convert", labels, "--to", "csv", *out],
        "the limit for such a file": ["batch", labels, *out],
    }.items():
        assert_one_line(limited(*command), cause)
