import json
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import joblib
import pytest
from helpers import read_rows, write_pictures, write_video

import keepsight
from keepsight import Box, InputError, Target
from keepsight.jobs.table import read_batch_table
from keepsight.jobs.workers import Workers
from keepsight.video import decoding

HEADER = "video,x,y,width,height"


@pytest.fixture
def table(video, box_text, tmp_path):
    """Two videos of one name, and a folder of pictures."""
    (tmp_path / "more").mkdir()
    shutil.copy(video, tmp_path / "more/clip.mp4")
    write_pictures(tmp_path / "stills", list(keepsight.read_video(video))[:4])
    rows = [f"clip.mp4,{box_text},fish,", "more/clip.mp4,9,9,30,30,,5", f"stills,{box_text}"]
    rows += ["clip.mp4,200,100,30,30,fish,10", "clip.mp4,9,9,30,30"]
    (path := tmp_path / "table.csv").write_text("\n".join([f"{HEADER},target,frame", *rows]))
    return path


def tracks(folder):
    files = (path for path in folder.rglob("*.csv") if ".batch" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


@pytest.mark.parametrize("workers", [1, 2])
def test_each_video_gets_what_track_gives(run, table, box_text, tmp_path, workers):
    status, output, _ = run("batch", table, "-o", tmp_path / "out", "--workers", workers)
    assert (status, output.split(" in ")[0]) == (0, "3 of 3 videos have tracks")
    boxes = {
        "clip.mp4": [f"fish={box_text}", "fish=200,100,30,30@10", "9,9,30,30"],
        "more/clip.mp4": ["9,9,30,30@5"],
        "stills": [box_text],
    }
    assert tracks(tmp_path / "out") == {
        f"{name.removesuffix('.mp4')}.csv": run(
            "track", tmp_path / name, *(f"--box={box}" for box in given)
        )[1]
        for name, given in boxes.items()
    }


def test_a_track_is_reused_until_an_input_changes(table, video, tmp_path):
    def reused(**options):
        outcomes = keepsight.batch(table, tmp_path / "out", workers=1, **options)
        return [outcome.reused for outcome in outcomes]

    assert (reused(), reused()) == ([False] * 3, [True] * 3)
    os.utime(video, (1, 1))
    assert reused() == [False, True, True]
    table.write_text(table.read_text().replace(",,5", ",,6"))
    (tmp_path / "out/stills.csv").unlink()
    assert reused() == [True, False, False]
    assert reused(settings={"window": 0.6}) == [False] * 3


def test_a_file_that_no_batch_wrote_is_left_alone(fails, run, table, tmp_path):
    run("batch", table, "-o", tmp_path, "--workers", 1)
    (edited := tmp_path / "clip.csv").write_text(edited.read_text() + "my note")
    fails("was edited", "batch", table, "-o", tmp_path, "--workers", 1, "--set", "window=0.6")
    assert edited.read_text().endswith("my note")


@pytest.fixture
def track_day(video, tmp_path):
    """Runs a batch of one day's `cam.mp4` into the same folder."""
    for day in ("mon", "tue"):
        (tmp_path / day).mkdir()
        shutil.copy(video, tmp_path / day / "cam.mp4")

    def track_day(day, x=9):
        videos = {tmp_path / day / "cam.mp4": [Target("a", {0: (x, 9, 30, 30)})]}
        return keepsight.batch(videos, tmp_path / "out", method="kcf")[0]

    return track_day


def test_another_video_of_the_same_name_does_not_replace_a_track(track_day, tmp_path):
    monday = track_day("mon").track.read_text()
    assert f"holds the track of {tmp_path / 'mon/cam.mp4'}" in track_day("tue", 50).fault
    (tmp_path / "mon").rename(tmp_path / "moved")
    (tmp_path / "tue/cam.mp4").write_bytes((tmp_path / "tue/cam.mp4").read_bytes() + bytes(8))
    assert "holds the track of" in track_day("tue", 50).fault
    assert tracks(tmp_path / "out") == {"cam.csv": monday}
    assert read_rows(track_day("moved", 50).track)[0]["x"] == "50"


@pytest.mark.parametrize(("day", "x", "kept"), [("mon", 9, 0), ("tue", 50, 1)])
def test_a_track_whose_record_names_no_video_is_not_lost(track_day, tmp_path, day, x, kept):
    monday = track_day("mon").track.read_text()
    (record,) = (tmp_path / "out/.batch").glob("*-*")
    record.write_text(json.dumps({"inputs": "0" * 64, "fault": None}))
    assert read_rows(track_day(day, x).track)[0]["x"] == str(x)
    assert [path.read_text() for path in (tmp_path / "out").glob("cam.csv.old")] == [monday] * kept


def test_two_batches_at_once_both_finish(track_day):
    with ThreadPoolExecutor(2) as threads:
        outcomes = list(threads.map(track_day, ["mon", "mon"]))
    assert sorted((each.fault, each.reused) for each in outcomes) == [(None, False), (None, True)]
    assert len(read_rows(outcomes[0].track)) == 30


def test_workers_share_out_the_decoders_threads(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    counts = Workers(decoding.thread_count, int).run([(), ()], 2, None)
    assert list(counts) == [max(joblib.cpu_count() // 2, 1)] * 2


def test_a_script_with_no_main_guard_can_use_workers(table, tmp_path):
    """Under `forkserver` and `spawn`, the standard library's workers would run it again."""
    code = (
        "import keepsight\nprint([o.fault for o in keepsight.batch('table.csv', 'out', workers=2)])"
    )
    (tmp_path / "script.py").write_text(code)
    output = subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, text=True)
    assert output == "[None, None, None]\n"


def test_bad_videos_are_reported_and_stop_no_other(run, table, clip, box_text, tmp_path):
    (tmp_path / "text.mp4").write_text("no video")
    whole = write_video(tmp_path / "short.mp4", clip[0], options={"bf": "0"}).read_bytes()
    (tmp_path / "short.mp4").write_bytes(whole[: len(whole) * 9 // 10])
    bad = [f"{name}.mp4,{box_text}" for name in ("text", "none", "short", "x" * 300)]
    table.write_text("\n".join([HEADER, *bad, "clip.mp4,900,0,9,9", f"stills,{box_text}"]))
    for _ in range(2):  # the damage is reported again when its track is reused
        status, _, errors = run("batch", table, "-o", tmp_path / "out", "--workers", 1)
        causes = [
            "cannot read",
            "no video file",
            "is damaged",
            "no video file",
            "outside the frame",
        ]
        assert status == 1
        assert all(cause in line for cause, line in zip(causes, errors.splitlines(), strict=True))
    assert tracks(tmp_path / "out").keys() == {"short.csv", "stills.csv"}


def test_videos_that_differ_only_in_suffix_keep_it(video, clip, tmp_path):
    videos = [video, write_video(tmp_path / "Clip.mkv", clip[0][:2])]
    targets = [Target("fish", {0: clip[1][0]})]
    outcomes = keepsight.batch(dict.fromkeys(videos, targets), tmp_path / "out", workers=1)
    assert [each.track.name for each in outcomes] == ["clip.mp4.csv", "Clip.mkv.csv"]
    assert [len(read_rows(each.track)) for each in outcomes] == [30, 2]


def test_a_job_that_kills_its_process_stops_no_other():
    def work(number):
        return os._exit(1) if number == 1 else number

    results = Workers(work, lambda number: -number).run([(n,) for n in range(5)], 2, None)
    assert sorted(results) == [-1, 0, 2, 3, 4]


@pytest.mark.skipif(os.name == "nt", reason="sends a POSIX signal")
def test_a_killed_batch_leaves_whole_tracks_and_resumes(run, clip, box_text, tmp_path):
    for name, turns in {"a": 5, "b": 4}.items():
        write_video(tmp_path / f"{name}.mp4", clip[0] * turns, options={"preset": "ultrafast"})
    (table := tmp_path / "t.csv").write_text(f"{HEADER}\na.mp4,{box_text}\nb.mp4,{box_text}")
    command, out = ["batch", table, "--workers", "1", "-o"], tmp_path / "out"
    with subprocess.Popen([sys.executable, "-m", "keepsight", *command, out]) as process:
        while process.poll() is None and not (tracks(out) and list(out.glob(".batch/*/*.csv"))):
            time.sleep(0.005)
        process.send_signal(signal.SIGKILL)
    run(*command, tmp_path / "whole")
    assert tracks(out) == {"a.csv": tracks(tmp_path / "whole")["a.csv"]}
    assert "1 of them from an earlier run" in run(*command, out)[1]
    assert tracks(out) == tracks(tmp_path / "whole")
    assert not list(out.glob(".batch/*/*.csv"))


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("table") / "table.csv"

    def read(text):
        path.write_bytes(text.encode())
        found = read_batch_table(path).items()
        return {video.name: {t.name: t.boxes for t in targets} for video, targets in found}

    return read


@pytest.mark.parametrize(
    "text",
    [
        f"{HEADER}\na b.mp4,1.5,2,3,4",
        "\ufeffMy clips\r\n\r\nHeight;Width;Y;X;Video path;Notes\r\n4;3;2;1,5;a b.mp4\r\n;;;;;\r\n",
        "File\tleft\ttop\tright\tbottom\n./a b.mp4\t1.5\t2\t4.5\t6",
        ' clip , box \n"a b.mp4","1.5, 2, 3, 4"',
    ],
)
def test_tables_as_people_save_them(read, text):
    assert read(text) == {"a b.mp4": {"1": {0: Box(1.5, 2, 3, 4)}}}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a.mp4,1,2,3,4", "needs a header"),
        (HEADER, "no rows"),
        (f"{HEADER}\na.mp4,1,2,3", "line 2: a box needs"),
        (f"{HEADER}\na.mp4,1,5,2,3,4", "line 2 has 6 values"),
        (f"{HEADER}\n,1,2,3,4", "names no video"),
        (f"{HEADER},frame\na.mp4,1,2,3,4,1.000", "no separators"),
        (f"{HEADER},file\na.mp4,1,2,3,4,b.mp4", "two columns"),
        (f"{HEADER},name\na.mp4,1,2,3,4,c\n./a.mp4,1,2,3,5,c", "two boxes on frame 0"),
        (HEADER + "\na.mp4,1,2,3,4" * 1001, "1 to 1000 targets"),
    ],
)
def test_a_bad_table_names_its_fault(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)
