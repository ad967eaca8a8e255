import os
import signal
import subprocess
import sys
import time
from fractions import Fraction

import av
import numpy as np
import pytest
from helpers import read_rows, write_pictures, write_video
from squares import OLD_TRACK

import keepsight
from keepsight.core.box import overlap
from keepsight.datasets.synthetic import drifting_fish


def boxes_of(rows):
    return np.array([[float(row[key]) for key in ("x", "y", "width", "height")] for row in rows])


def test_csv_holds_the_librarys_track(run, video, box_text, clip, tmp_path):
    table = tmp_path / "t.csv"
    assert run("track", video, "--box", box_text, "-o", table) == (0, "", "")
    assert table.read_text().splitlines()[:2] == [
        "frame,time,target,x,y,width,height,angle,confidence,status,given,class",
        f"0,0.000000,1,{box_text},,1.000,tracking,1,object",
    ]
    rows = read_rows(table)[1:]
    assert [(r["frame"], r["time"], r["given"]) for r in rows] == [
        (str(number), f"{number / 25:.6f}", "0") for number in range(1, 30)
    ]
    frames = iter(keepsight.read_video(video))
    tracker = keepsight.Tracker(next(frames), clip[1][0])
    assert boxes_of(rows) == pytest.approx(
        np.array([tracker.update(f).box for f in frames]), abs=0.006
    )
    assert run("track", video, "--box", box_text)[1] == table.read_text()


def test_targets_corrections_and_late_starts(run, video, box_text, tmp_path):
    boxes = ["=1+1=-5,120,40,40", box_text, "=1+1=200,100,30,30@10", "9,9,30,30@28"]
    run(
        "track",
        video,
        *(word for box in boxes for word in ("--box", box)),
        "-o",
        tmp_path / "t.csv",
    )
    rows = read_rows(tmp_path / "t.csv")
    given = [(row["frame"], row["target"], row["x"]) for row in rows if row["given"] == "1"]
    assert given[1:] == [("0", "'=1+1", "-5"), ("10", "'=1+1", "200"), ("28", "2", "9")]
    assert [row["target"] for row in rows if row["frame"] == "29"] == ["1", "2", "'=1+1"]
    assert len(rows) == 90


def test_box_may_start_with_a_minus(run, video):
    assert ",1,-5,120,40,40," in run("track", video, "--box", "-5,120,40,40")[1]


def test_folder_has_no_times(run, clip, box_text, tmp_path):
    folder = write_pictures(tmp_path / "frames", clip[0][:4])
    run(
        "track", folder, "--box", box_text, "-o", tmp_path / "t.csv", "--render", tmp_path / "t.mp4"
    )
    assert [row["time"] for row in read_rows(tmp_path / "t.csv")] == [""] * 4
    assert len(list(keepsight.read_video(tmp_path / "t.mp4"))) == 4


@pytest.mark.parametrize(("name", "codec"), [("t.mp4", "h264"), ("t.webm", "vp9")])
def test_render_keeps_aspect_times_and_colours(run, clip, box_text, tmp_path, name, codec):
    def prepare(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    frames, stamps = [frame[:179, :319].copy() for frame in clip[0][:4]], [0, 40, 200, 240]
    source = write_video(
        tmp_path / "odd.mp4", frames, form="yuv444p", stamps=stamps, prepare=prepare
    )
    assert run("track", source, "--box", box_text, "--render", tmp_path / name)[0] == 0
    with av.open(tmp_path / name) as container:
        stream = container.streams.video[0]
        context = stream.codec_context
        assert (context.codec.canonical_name, context.pix_fmt) == (codec, "yuv420p")
        assert float(stream.sample_aspect_ratio) == 2
    times, shown = zip(*keepsight.read_video(tmp_path / name).timed(), strict=True)
    assert times == pytest.approx([0, 0.04, 0.2, 0.24])
    change = np.abs(shown[0][:179, :319].astype(int) - frames[0]).mean(2)
    x, y, width, height = clip[1][0]
    assert change[y + height, x : x + width].mean() > 30 > 4 > np.median(change)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--box", "1,2,3"], "X,Y,W,H"),
        (["--box", "900,0,9,9"], "320x180"),
        (["--box", "9,9,9,9", "--box", "1,1,0,0@20"], "320x180"),
        (["--box", "9,9,9,9@99"], "last frame is 29"),
        (["--box", "a=9,9,9,9", "--box", "a=8,8,8,8"], "two boxes"),
        (["--box", "9,9,9,9", "--method", "best"], "unknown method"),
        (["--box", "9,9,9,9", "--set", "window"], "KEY=VALUE"),
        (["--box", "9,9,9,9", "--weights", "none.keepsight"], "none.keepsight"),
        (["--box", "9,9,9,9", "--render", "a.gif"], ".mp4"),
        (["--box", "9,9,9,9", "--render", "none/a.mp4"], "no folder"),
        ([], "--box"),
    ],
)
def test_bad_command_leaves_an_earlier_result_alone(fails, video, tmp_path, arguments, cause):
    (table := tmp_path / "t.csv").write_text(OLD_TRACK)
    fails(cause, "track", video, "-o", table, *arguments)
    assert table.read_text() == OLD_TRACK


def test_never_overwrites_its_input(fails, video, clip, tmp_path):
    before, folder = video.read_bytes(), write_pictures(tmp_path / "frames", clip[0][:2])
    os.link(video, link := tmp_path / "link.mp4")
    for source, outputs in [
        (video, ["-o", video]),
        (video, ["--render", link]),
        (video, ["-o", tmp_path / "a.mp4", "--render", tmp_path / "a.mp4"]),
        (folder, ["-o", folder / "0002.jpg"]),
    ]:
        fails("would overwrite", "track", source, "--box", "9,9,9,9", *outputs)
    fails("no video file", "track", tmp_path / "none.mp4", "--box", "9,9,9,9")
    assert video.read_bytes() == before


def test_failure_keeps_the_rows_so_far(fails, clip, box_text, tmp_path):
    folder = write_pictures(tmp_path / "frames", [*clip[0][:3], clip[0][3][:99]])
    fails(
        "frame 3: this frame is 320x99",
        "track",
        folder,
        "--box",
        box_text,
        "-o",
        tmp_path / "t.csv",
    )
    assert len(read_rows(tmp_path / "t.csv")) == 3


@pytest.mark.skipif(os.name == "nt", reason="sends a POSIX signal")
def test_interrupt_keeps_the_rows_and_a_playable_video(clip, box_text, tmp_path):
    source = write_video(tmp_path / "long.mp4", clip[0] * 40, options={"preset": "ultrafast"})
    table, render = tmp_path / "t.csv", tmp_path / "t.mp4"
    command = [sys.executable, "-m", "keepsight", "track", source, "--box", box_text, "-o", table]
    with subprocess.Popen(
        [*command, "--render", render],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while process.poll() is None and not (table.exists() and len(read_rows(table)) > 5):
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == ("keepsight: interrupted\n", 130)
    rows = read_rows(table)
    assert 5 < len(rows) < 1200
    assert rows[-1]["given"] == "0"
    assert len(list(keepsight.read_video(render))) >= len(rows) - 1


def test_demo_follows_its_fish(run, tmp_path):
    assert run("demo", "-o", tmp_path)[0] == 0
    truth = [box for _, box in drifting_fish()]
    assert overlap(boxes_of(read_rows(tmp_path / "demo-track.csv")), truth).min() > 0.5
    assert len(list(keepsight.read_video(tmp_path / "demo-track.mp4"))) == len(truth)
