"""What `track` and `batch` say and draw of doubts, distractors and targets that meet."""

import numpy as np
import pytest
from helpers import write_pages, write_video
from identity_clips import Stage, glide, held

import keepsight

SIZE = 320, 180


@pytest.fixture(scope="module")
def twins():
    """Two twins side by side. The second has left the frame by frame 14."""
    return Stage(1, SIZE).film(glide(235 + 70j, 0.3, 30), glide(280 + 110j, 4.5, 30))


def text(box):
    return ",".join(map(str, box))


def check_track(path, twins):
    """That the target which leaves keeps off the other; and its first doubtful frame."""
    rows = list(keepsight.read_track(path))
    stays, leaves = ([r.estimate for r in rows if r.target == name] for name in ("stays", "leaves"))
    assert held(stays, twins.paths[0]).all()
    assert not held(leaves, twins.paths[0]).any()
    first = [each.trusted for each in leaves].index(False)
    assert 6 <= first <= 15
    return first


def test_track_ends_with_the_frames_to_check_apart_from_the_rows(run, twins, tmp_path):
    video, (stays, leaves) = write_pages(tmp_path / "clip.tif", twins.frames), twins.paths
    boxes = "--box", f"stays={text(stays[0])}", "--box", f"leaves={text(leaves[2])}@2"
    status, output, errors = run("track", video, *boxes, "--set", "distractors=0")
    (table := tmp_path / "track.csv").write_text(output)
    assert (status, errors) == (0, f"leaves: check frames {check_track(table, twins)}-29\n")


def test_track_says_nothing_of_a_trusted_track_or_of_a_given_absence(run, twins, tmp_path):
    video = write_pages(tmp_path / "clip.tif", twins.frames)
    status, _, errors = run("track", video, "--box", text(twins.paths[1][0]), "--absent", "6-29")
    assert (status, errors) == (0, "")


def test_batch_ends_with_the_frames_to_check_also_for_an_earlier_run(run, twins, tmp_path):
    write_pages(tmp_path / "both.tif", twins.frames)
    write_pages(tmp_path / "calm.tif", twins.frames[:4])
    stays, leaves = (text(path[0]) for path in twins.paths)
    (table := tmp_path / "table.csv").write_text(
        "video,target,x,y,width,height\n"
        f"both.tif,stays,{stays}\nboth.tif,leaves,{leaves}\ncalm.tif,stays,{stays}\n"
    )
    for _ in range(2):
        options = "-o", tmp_path / "out", "--workers", 1, "--set", "distractors=0"
        status, output, _ = run("batch", table, *options)
        (path,) = (tmp_path / "out").glob("both*.csv")
        line = f"{path.name}, leaves: check frames {check_track(path, twins)}-29"
        assert (status, output.splitlines()[1:]) == (0, [line])


def test_the_render_shows_distractors_only_when_asked(run, fails, tmp_path):
    clip = Stage(1, SIZE).film(glide(70 + 90j, 0, 4), glide(240 + 90j, 0, 4))
    track = (
        "track",
        write_video(tmp_path / "clip.mp4", clip.frames),
        "--box",
        text(clip.paths[0][0]),
    )
    brightened = []
    for options in ([], ["--show-distractors"]):
        render = tmp_path / f"{len(options)}.mp4"
        assert run(*track, "--render", render, *options)[0] == 0
        change = list(keepsight.read_video(render))[-1].astype(int) - clip.frames[-1]
        brightened.append(np.count_nonzero(change[60:120, 210:270].mean(2) > 35))
    assert brightened[0] < 20 < 60 < brightened[1]
    fails("--show-distractors needs --render", *track, "--show-distractors")
