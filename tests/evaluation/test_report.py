"""Where a report may be written, and what names do to it."""

import json
import os
import shutil
import sys

import pytest
from helpers import write_boxes, write_pictures, write_video
from stand_ins import Still, write_track

import keepsight

# The starts of the files that version 0.2.0 wrote.
OLD_PAGE = (
    '<!doctype html><html lang="en"><meta charset="utf-8">'
    '<meta name="viewport" content="width=device-width, initial-scale=1">'
    "<title>Tracking on data</title><style>"
)
OLD_SCORES = '{"format_version": 1, "protocol": "ope", "protocol_description": "one pass"}'


def fill(folder, files):
    folder.mkdir()
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def evaluate(data, report):
    return keepsight.evaluate(data, {"still": Still}, output=report, workers=1)


@pytest.mark.parametrize(
    "files",
    [
        {"index.html": "<h1>My site</h1>"},
        {"notes.txt": "mine"},
        {"results/default/fish.txt": "1,2,3,4"},
        {".runs/0.npz": "", "index.html": "<h1>My site</h1>"},  # an interrupted run in a site
        {".runs/0.npz": "", "scores.json": '{"alice": 3}'},
        {"scores.json": OLD_SCORES, "index.html": "<h1>My site</h1>"},
    ],
)
def test_a_folder_of_the_users_is_refused_untouched(fails, data, tmp_path, files):
    before = contents(site := fill(tmp_path / "site", files))
    fails("is not a report that Keepsight wrote", "evaluate", data, "-o", site)
    assert contents(site) == before


@pytest.mark.parametrize(
    "files",
    [
        {},
        {".runs/0.npz": "", "notes.txt": "mine"},
        {".runs/0.npz": "", "index.html": OLD_PAGE, "scores.json": OLD_SCORES},
        {"index.html": OLD_PAGE, "scores.json": OLD_SCORES},
    ],
)
def test_an_empty_folder_or_an_older_report_is_used(data, tmp_path, files):
    evaluate(data, report := fill(tmp_path / "report", files))
    shutil.rmtree(report / ".runs")
    assert evaluate(data, report)["sequences"] == ["fish"]
    assert "fish" in (report / "index.html").read_text(encoding="utf-8")


def test_a_targets_name_is_never_a_path(clip, tmp_path):
    write_video(tmp_path / "data/clip.mp4", clip[0][:5])
    names = ["a/../../../../notes", r"b\..\..", "<script>", "é" * 400]
    write_track(tmp_path / "data/clip.csv", dict.fromkeys(names, clip[1][:5]))
    (tmp_path / "notes.txt").write_text("mine")
    before, report = contents(tmp_path), tmp_path / "report"
    ran = evaluate(tmp_path / "data", report)
    assert {k: v for k, v in contents(tmp_path).items() if not k.is_relative_to(report)} == before
    assert len(list(report.glob("results/still/*.txt"))) == len(ran["sequences"]) == 4
    assert "<script>" not in (report / "index.html").read_text(encoding="utf-8")
    again = keepsight.evaluate(tmp_path / "data", results=[report / "results/still"], workers=1)
    assert again["sequences"] == ran["sequences"]


def test_two_sequences_never_share_a_file(clip, tmp_path):
    for name in ("clip", "clip.a_b"):
        write_video(tmp_path / f"data/{name}.mp4", clip[0][:3])
    write_track(tmp_path / "data/clip.csv", dict.fromkeys(["a/b", "c"], clip[1][:3]))
    write_boxes(tmp_path / "data/clip.a_b.txt", clip[1][:3])
    with pytest.raises(keepsight.InputError, match="would share a file"):
        evaluate(tmp_path / "data", tmp_path / "report")


@pytest.mark.skipif(sys.platform != "linux", reason="others refuse such names")
def test_names_that_are_not_utf_8(run, clip, tmp_path):
    name = os.fsdecode("café".encode("latin-1"))
    data, report = tmp_path / f"{name} set", tmp_path / f"{name} report"
    write_video(tmp_path / "clip.mp4", clip[0][:5])
    write_boxes(data / f"{name}.txt", clip[1][:5])
    (tmp_path / "clip.mp4").rename(data / f"{name}.mp4")
    saved = write_boxes(tmp_path / name / f"{name}.txt", clip[1][:5]).parent
    status, _, errors = run("evaluate", data, "--method=kcf", "--results", saved, "-o", report)
    assert (status, errors) == (0, "")
    assert json.loads((report / "scores.json").read_text())["sequences"] == [name]
    assert (report / f"results/kcf/{name}.txt").exists()
    assert "caf? set" in (report / "index.html").read_text(encoding="utf-8")


def test_a_split_is_scored_alone_and_named(run, clip, tmp_path):
    for name in ("cat-1", "cat-2"):
        write_pictures(tmp_path / f"set/cat/{name}/img", clip[0][:3])
        write_boxes(tmp_path / f"set/cat/{name}/groundtruth.txt", clip[1][:3])
    (tmp_path / "set/testing_set.txt").write_text("cat-2\n")
    saved, report = write_boxes(tmp_path / "theirs/cat-2.txt", clip[1][:3]).parent, tmp_path / "r"
    status, output, _ = run(
        "evaluate", tmp_path / "set", "--results", saved, "--split", "test", "-o", report
    )
    scores = json.loads((report / "scores.json").read_text())
    assert (status, scores["split"], scores["sequences"]) == (0, "test", ["cat-2"])
    assert "test split" in output
    assert "test split" in (report / "index.html").read_text(encoding="utf-8")
