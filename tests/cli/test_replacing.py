"""Commands replace only what Keepsight wrote, and write rows as UTF-8."""

import os
import subprocess
import sys

import av
import numpy as np
import pytest
from helpers import write_video
from squares import squares, write_squares

import keepsight

UNMARKED = {"preset": "veryfast", "tune": "zerolatency", "crf": "21"}  # as older renders are


@pytest.fixture(scope="module")
def track(tmp_path_factory):
    path = write_squares(tmp_path_factory.mktemp("replacing") / "a.mp4", 3)
    return ["track", str(path), "--box=30,40,20,20", "--method=kcf"]


@pytest.mark.parametrize("option", ["-o", "--render"])
@pytest.mark.parametrize("text", [None, "my notes", "video,frame,target,x,y,width,height\n"])
def test_track_leaves_other_files_alone(fails, track, tmp_path, option, text):
    path = write_squares(tmp_path / "b.mp4", 3)
    if text:
        path.write_text(text)
    before = path.read_bytes()
    fails("already exists, and is not a", *track, option, path)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv", ".webm"])
def test_a_render_is_replaced(run, track, tmp_path, suffix):
    path = tmp_path / f"t{suffix}"
    for last in (0, 2):
        assert run(*track, "--render", path, f"--frames=0-{last}")[0] == 0
        assert len(list(keepsight.read_video(path))) == last + 1


@pytest.mark.parametrize("kept", [10**9, 2000, 0])
def test_a_render_that_is_unmarked_or_was_cut_short_is_replaced(run, track, tmp_path, kept):
    older = write_video(tmp_path / "older.m4v", squares(9), options=UNMARKED)  # its index is last
    content = older.read_bytes()
    (path := tmp_path / "t.mp4").write_bytes(content[: content.index(b"mdat") + 4 + kept])
    assert run(*track, "--render", path)[0] == 0
    assert len(list(keepsight.read_video(path))) == 3


def test_a_render_to_which_the_user_added_sound_is_left_alone(run, fails, track, tmp_path):
    run(*track, "--render", tmp_path / "t.mp4")
    with av.open(tmp_path / "t.mp4") as render, av.open(tmp_path / "film.mp4", "w") as film:
        film.metadata.update(render.metadata)
        picture, sound = film.add_stream_from_template(render.streams[0]), film.add_stream("aac")
        for packet in list(render.demux())[:-1]:
            packet.stream = picture
            film.mux(packet)
        silence = av.AudioFrame.from_ndarray(np.zeros((2, 4096), np.float32), "fltp", "stereo")
        silence.sample_rate = 48_000
        film.mux([*sound.encode(silence), *sound.encode()])
    fails("is not a render", *track, "--render", tmp_path / "film.mp4")


@pytest.mark.parametrize("name", ["demo-clip.mp4", "demo-track.csv", "demo-track.mp4"])
def test_demo_leaves_other_files_alone(fails, tmp_path, name):
    (path := tmp_path / name).write_text("mine")
    fails("already exists", "demo", "-o", tmp_path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "mine")


def test_output_in_a_windows_pipe(track, tmp_path):
    def output(*arguments):
        environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
        command = [sys.executable, "-m", "keepsight", *arguments]
        return subprocess.check_output(command, env=environment, cwd=tmp_path)

    assert "\n0,0.000000,é魚,".encode() in output(*track, "--box=é魚=1,1,9,9")
    (tmp_path / "t.csv").write_text(f"video,x,y,w,h\n{track[1]},1,1,9,9")
    assert b"have tracks in" in output("batch", "t.csv", "-o", "魚", "--method=kcf")
