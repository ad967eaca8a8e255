import json
import shutil
from html.parser import HTMLParser

import cv2
import numpy as np
import pytest
from helpers import write_boxes, write_pictures, write_video
from stand_ins import Still, write_track

import keepsight
from keepsight.adapters.opencv import FromOpenCV, OpenCVTracker
from keepsight.core.box import overlap
from keepsight.datasets.sequence import Loaded
from keepsight.evaluation.metrics import bootstrap_interval, score_boxes
from keepsight.evaluation.protocols import initialisations
from keepsight.methods.default.method import WEIGHTS


@pytest.fixture
def dataset(clip, tmp_path):
    frames, boxes = clip
    write_video(tmp_path / "data/film/video.mp4", frames)
    write_boxes(tmp_path / "data/film/groundtruth.txt", boxes)
    write_pictures(tmp_path / "data/stills/img", frames[:10])
    write_boxes(tmp_path / "data/stills/groundtruth_rect.txt", boxes[:10])
    (tmp_path / "data/attributes.tsv").write_text(
        "sequence\tattributes\nFilm\tSV,<b>\nstills\tSV\n"
    )
    return tmp_path / "data"


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.names, self.links = [], []
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.names.append(tag)
        self.links += [value for key, value in attributes if key in ("src", "href")]


def test_command_writes_the_whole_report(run, dataset, clip, tmp_path):
    for name, length in (("film", 30), ("stills", 10)):
        write_boxes(tmp_path / "$per&fect$" / f"{name}.txt", [(0, 0, 1, 1), *clip[1][1:length]])
    report = tmp_path / "report"
    status, output, _ = run(
        "evaluate",
        dataset,
        "--method",
        "default",
        "--results",
        tmp_path / "$per&fect$",
        "-o",
        report,
        "--attribute-plots",
    )
    assert status == 0
    assert [line.split()[0] for line in output.splitlines()[:3]] == [
        "Tracker",
        "$per&fect$",
        "default",
    ]
    scores = json.loads((report / "scores.json").read_text())
    perfect, ours = scores["trackers"].values()
    assert (perfect["success"], perfect["precision"]) == pytest.approx((20 / 21, 1))
    assert ours["success"] > 0.7
    assert ours["updates_per_second"] > 0
    assert ours["attributes"]["<b>"]["success"] == ours["sequences"]["film"]["success"]
    assert np.loadtxt(report / "results/default/film.txt", delimiter=",").shape == (30, 4)
    assert (report / "plots/success-SV.pdf").read_bytes().startswith(b"%PDF")
    page = Tags((report / "index.html").read_text(encoding="utf-8"))
    assert page.names.count("image") == 10
    assert "b" not in page.names
    assert all(link.startswith(("data:", "#")) for link in page.links)


def test_workers_change_nothing(dataset):
    one, two = (
        keepsight.evaluate(dataset, {"a": "default", "b": lambda f, b: Still(f, b)}, workers=n)
        for n in (1, 2)
    )
    assert one["differences"] == two["differences"]
    assert one["differences"][0]["success"]["interval"][0] > 0


def test_finished_runs_are_reused_until_an_input_changes(dataset, clip, tmp_path):
    def started(version):
        Still.started = 0
        trackers = {"still": keepsight.Entrant(Still, version)}
        keepsight.evaluate(dataset, trackers, output=tmp_path / "report", workers=1)
        return Still.started

    assert [started("1"), started("1"), started("2"), started(None)] == [2, 0, 2, 2]
    write_pictures(dataset / "stills/img", clip[0][10:11])
    assert started("1") == 1
    for saved in (tmp_path / "report/.runs").iterdir():
        saved.write_bytes(b"cut short")
    assert started("1") == 2


def test_settings_and_weights_are_part_of_a_methods_version(tmp_path):
    def version(**options):
        return keepsight.Entrant.of_method(**options).version

    copy = shutil.copy(WEIGHTS, tmp_path / "a.keepsight")
    assert version(weights=copy) == version() != version(settings={"window": 1})
    copy.write_bytes(b"other" + copy.read_bytes())  # still a zip file
    assert version(weights=copy) != version()


def test_broken_sequence_is_named_and_costs_no_other(fails, dataset, clip, tmp_path):
    write_boxes(dataset / "film/groundtruth.txt", clip[1][:29])
    fails(
        "29 rows of boxes, but there are 30",
        "evaluate",
        dataset,
        "-o",
        tmp_path / "r",
        "--workers",
        1,
    )
    scores = json.loads((tmp_path / "r/scores.json").read_text())
    assert (scores["sequences"], scores["left_out"][0]["sequence"]) == (["stills"], "film")
    assert "29 rows" in (tmp_path / "r/index.html").read_text(encoding="utf-8")


def test_failing_tracker_costs_no_other_and_means_stay_comparable(dataset):
    class Tiring(Still):
        def update(self, frame):
            self.updates = getattr(self, "updates", 0) + 1
            return self.box if self.updates < 15 else 1 / 0

    scores = keepsight.evaluate(dataset, {"still": Still, "tiring": Tiring}, workers=1)
    assert scores["left_out"] == [
        {"sequence": "film", "tracker": "tiring", "cause": "ZeroDivisionError: division by zero"}
    ]
    still, tiring = scores["trackers"].values()
    assert still["success"] == tiring["success"]
    assert list(still["sequences"]) == ["film", "stills"]


def test_a_tracker_that_draws_on_its_frames_changes_no_other_run(dataset):
    seen = []

    class Drawing(Still):
        def __init__(self, frame, box):
            self.box = box
            self.update(frame)

        def update(self, frame):
            seen.append(frame.any())
            frame[:] = 0
            return self.box

    alone, after = (
        keepsight.evaluate(dataset / "stills", others | {"kcf": "kcf"}, protocol="sre", workers=1)
        for others in ({}, {"drawing": Drawing})
    )
    assert alone["trackers"]["kcf"]["success_curve"] == after["trackers"]["kcf"]["success_curve"]
    assert seen == [True] * 120


def test_targets_share_a_pass_of_decoding_and_keep_their_own_runs(clip, tmp_path, monkeypatch):
    write_video(tmp_path / "data/clip.mp4", clip[0][:4])
    targets = {f"t{n}": [(n, 0, 10, 10)] + [(n + n % 2 * 50, 0, 10, 10)] * 3 for n in range(40)}
    write_track(tmp_path / "data/clip.csv", targets | {"long": [(0, 0, 10, 10)] * 5})
    passes, frames = [], Loaded.frames
    monkeypatch.setattr(Loaded, "frames", lambda *a, **k: passes.append(1) or frames(*a, **k))
    scores = keepsight.evaluate(tmp_path / "data", {"still": Still}, workers=1)
    overlaps = [
        each["average_overlap"] for each in scores["trackers"]["still"]["sequences"].values()
    ]
    assert (overlaps, len(passes)) == ([1, 0] * 20, 3)
    assert [fault["sequence"] for fault in scores["left_out"]] == ["clip.long"]


def test_results_need_only_the_truth(tmp_path):
    (tmp_path / "truth").mkdir()
    (tmp_path / "truth/Jogging-1.txt").write_text("0,0,10,10\n\n0,0,10,10\n0,0,10,10\n")
    write_boxes(tmp_path / "theirs/jogging.1.txt", [(0, 0, 10, 10)] * 3 + [["nan"] * 4])
    figures = keepsight.evaluate(tmp_path / "truth", results=[tmp_path / "theirs"])["trackers"][
        "theirs"
    ]
    assert (figures["precision"], figures["average_overlap"]) == pytest.approx((2 / 3, 1 / 2))


def test_withheld_truth_gives_boxes_and_no_score(run, clip, tmp_path):
    name = "GOT-10k_Test_000001"
    write_boxes(
        write_pictures(tmp_path / "test" / name, clip[0][:5]) / "groundtruth.txt", clip[1][:1]
    )
    status, output, _ = run("evaluate", tmp_path / "test", "-o", tmp_path / "r")
    assert (status, "withheld" in output) == (0, True)
    boxes = np.loadtxt(tmp_path / f"r/results/default/{name}/{name}_001.txt", delimiter=",")
    assert overlap(boxes, clip[1][:5]).min() > 0.6


@pytest.mark.parametrize(("protocol", "runs"), [("tre", 11 + 1), ("sre", 24)])
def test_robustness_runs(dataset, protocol, runs):
    Still.started = 0
    scores = keepsight.evaluate(dataset, {"still": Still}, protocol=protocol, workers=1)
    assert (Still.started, scores["left_out"]) == (runs, [])


def test_initialisations_avoid_frames_with_no_target():
    truth = np.tile([10.0, 20, 100, 50], (200, 1))
    truth[:5] = truth[50:120] = np.nan
    frames = [start.frame for start in initialisations(truth, "tre")]
    assert (len(frames), frames[0], frames[-1]) == (20, 5, 180)
    assert not np.isnan(truth[frames]).any()
    assert {(20, 25, 100, 50), (20, 25, 80, 40)} <= {
        start.box for start in initialisations(truth, "sre")
    }


def test_normalised_precision_divides_by_each_side():
    truth = np.array([[0.0, 0, 100, 10]])
    curve = score_boxes(truth + np.array([15.3, 2.04, 0, 0]), truth).normalised_curve
    assert curve.tolist() == [0] * 26 + [1] * 25  # the offset is (0.153, 0.204), of length 0.255


def test_bootstrap_agrees_with_the_normal_interval():
    gaps = np.random.default_rng(1).normal(0.05, 0.1, 100)
    expected = gaps.mean() + np.array([-1.96, 1.96]) * gaps.std() / 10
    assert bootstrap_interval(gaps) == pytest.approx(expected, abs=0.003)


def test_bad_commands(fails, dataset, tmp_path):
    (empty := tmp_path / "empty").mkdir()
    ours = write_boxes(tmp_path / "r/results/default/film.txt", [(1, 1, 9, 9)]).parent
    for cause, arguments in {
        "no data set folder": [tmp_path / "none"],
        "found no sequence": [empty],
        "no file named for a sequence": [dataset, "--results", empty],
        "cannot be scored by sre": [dataset, "--results", ours, "--protocol", "sre"],
        "two trackers are called": [dataset, "--results", ours, "--method", "default"],
        "cannot read the model": [dataset, "--method", "default=none.keepsight"],
        "no frames": [ours],
    }.items():
        fails(cause, "evaluate", *arguments, "-o", tmp_path / "r")
    fails("would write into", "evaluate", dataset, "-o", dataset)


def test_opencv_adapters_match_the_real_interface(clip):
    frames, boxes = clip

    def drive(tracker):
        assert tracker.init(frames[0], boxes[0]) is None
        found, box = [tracker.update(frame) for frame in frames[1:6]][-1]
        assert overlap(box, boxes[5]) > 0.6
        return found, type(box), set(map(type, box))

    assert drive(ours := OpenCVTracker()) == drive(cv2.TrackerCSRT.create())
    assert ours.update(np.zeros_like(frames[0]))[0] is False
    assert ours.getTrackingScore() < 0.3
    theirs = FromOpenCV(cv2.TrackerCSRT.create, frames[0], boxes[0])
    assert overlap(theirs.update(frames[1]).box, boxes[1]) > 0.6
