"""The page's server, without a browser."""

import io
import os
import sqlite3
import time
from collections import Counter, defaultdict
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import write_pictures, write_video
from PIL import ExifTags, Image
from squares import Finders, damage, find_square, square_at, squares, write_squares

import keepsight
from keepsight import Estimate, InputError, Row, Status, Target, read_track, read_video
from keepsight.annotate.server import create_app
from keepsight.annotate.session import Session
from keepsight.files import fingerprint
from keepsight.jobs.pipeline import Job
from keepsight.tracker import TrackerConfig

HOME = "http://127.0.0.1:8000"


class Page:
    """Does what the page's script does."""

    def __init__(self, session):
        self.session, self.client = (
            session,
            create_app(session, 8000, "token", "ticket").test_client(),
        )
        self.state, self.rows = {"revision": 0}, {}

    def get(self, path, **headers):
        return self.client.get(path, base_url=HOME, headers=headers, buffered=True)

    def post(self, path, body, **headers):
        return self.client.post(f"/token/{path}", json=body, base_url=HOME, headers=headers)

    def edit(self, action, **details):
        answer = self.post("edit", {"action": action, "id": 1, **details})
        self.settle()
        return answer.json.get("error")

    def settle(self):
        for _ in range(3000):
            self.state = self.get(f"/token/state?revision={self.state['revision']}").json
            self.rows |= {row[0]: row[1:5] for row in self.state["rows"].get("1", [])}
            if not self.state["busy"]:
                return
            time.sleep(0.01)
        pytest.fail("still tracking")

    def exported(self):
        path = self.session._store.path.with_name("a.csv")
        assert "a.csv" in self.post("export", {"format": "csv"}).json["message"]
        rows = read_track(path)
        path.unlink()
        return rows

    def tracked(self):
        """The frames that have the right box, apart from those where the user gave it."""
        given = {box[0] for box in self.state["targets"][0]["boxes"]}
        return {n for n, box in self.rows.items() if box == list(square_at(n))} - given


DEFAULT = TrackerConfig.of()


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return write_squares(tmp_path_factory.mktemp("annotate") / "a.mp4")


@pytest.fixture
def opened(path, tmp_path):
    @contextmanager
    def opened(config=DEFAULT, video=path, **more):
        with Session(read_video(video), tmp_path / "a.db", config, **more) as session:
            (page := Page(session)).settle()
            yield page

    return opened


def test_only_the_affected_span_is_tracked_again(opened):
    with opened(finders := Finders()) as page:

        def tracks(action, frame=None, **more):
            finders.trackers.clear()
            assert page.edit(action, frame=frame, **{"box": square_at(frame or 0)} | more) is None
            return finders.seen

        assert tracks("add", 10) == [*range(10), *range(11, 60)]
        assert tracks("box", 40) == [*range(11, 40), *range(41, 60)]
        assert tracks("box", 25) == [*range(11, 25), *range(26, 40)]
        assert tracks("box", 25, box=[55, 41, 20, 20]) == [*range(11, 25), *range(26, 40)]
        assert tracks("absent", 30, to=33) == tracks("name", name="b") == []
        assert tracks("undo") == tracks("undo") == tracks("unbox", 25) == []
        assert page.tracked() == set(range(60)) - {10, 40}
        assert tracks("delete") == tracks("undo") == []
        assert page.tracked() == set(range(60)) - {10, 40}


def test_exports_what_the_library_tracks_however_it_was_reached(opened, path, tmp_path):
    with opened() as page:
        for action, frame in [("add", 45), ("box", 5), ("box", 50), ("box", 20), ("unbox", 50)]:
            page.post("edit", {"action": action, "id": 1, "frame": frame, "box": square_at(frame)})
        page.edit("absent", frame=59, to=30)  # refused, as it holds a box
        page.edit("absent", frame=30, to=40)
        page.edit("box", frame=36, box=square_at(36))
        page.edit("name", name="=1+1")
        assert "a.csv" in page.post("export", {"format": "csv"}).json["message"]
        assert "a-2.csv" in page.post("export", {"format": "csv"}).json["message"]
    target = Target("=1+1", {n: square_at(n) for n in (5, 20, 36, 45)}, absent=[range(30, 36)])
    expected = keepsight.export(keepsight.track(path, [target]), "csv", tmp_path / "library.csv")
    assert (tmp_path / "a.csv").read_text() == expected.path.read_text()


class Wavering(Finders):
    """Its trackers all take the one square, with confidences that are fixed by the frame."""

    method = "default"
    confidences = np.random.default_rng(1).choice([0.2, 0.45, 0.9], 60, p=[0.08, 0.08, 0.84])

    def __call__(self, frame, box, **_):
        tracker = super().__call__(frame, box)
        tracker.update = lambda frame, time: Estimate(
            box := find_square(frame), self.confidences[int(box.x) - 30], Status.TRACKING
        )
        return tracker


def test_doubts_and_rows_are_those_of_the_export_after_each_edit(opened):
    with opened(Wavering()) as page:
        for action, number, frame in [
            *[("add", 1, 0), ("box", 1, 30), ("absent", 1, 44), ("add", 2, 59), ("box", 2, 30)],
            *[("unbox", 2, 30), ("delete", 1, 0), ("undo", 1, 0), ("present", 1, 44)],
        ]:
            assert not page.edit(action, id=number, frame=frame, to=46, box=square_at(frame))
            rows = page.exported()
            expected = [[f[0], int(name), f[-1]] for name, f, _ in keepsight.doubtful(rows)]
            assert page.state["doubts"] == sorted(expected) != []
            shown = page.get("/token/state").json["rows"]
            kinds = {(name, row[0]): row[-1] for name in shown for row in shown[name]}
            for row in (row for row in rows if not row.given):
                assert (kinds[row.target, row.frame] == "occluded") == (not row.estimate.confidence)
        assert max(Counter(row.frame for row in rows if row.estimate.trusted).values()) == 1


def test_a_poll_reads_only_the_frames_that_changed(opened, monkeypatch):
    with opened(Finders()) as page:
        page.edit("add", frame=0, box=square_at(0))
        monkeypatch.setattr("keepsight.jobs.merging.Track.estimate", pytest.fail)
        page.edit("name", name="b")
        assert not any(page.state["rows"].values())


def test_a_target_that_is_tracked_again_keeps_off_the_saved_boxes(opened, tmp_path):
    frames = squares(30)
    for frame in frames[:8]:
        frame[40:60, 64:84] = 255  # a twin, which vanishes
    with opened(video=write_video(tmp_path / "a.mp4", frames)) as page:
        page.edit("add", frame=0, box=square_at(0))
        first = page.exported()
        page.edit("add", frame=0, box=[64, 40, 20, 20])
        assert [row for row in page.exported() if row.target == "1"] == first
        second = page.session._pipeline.tracks[2]  # before the exports' own exclusion
        assert all(row.estimate.trusted for row in first[-10:])
        assert not any(second.trusted_box(frame) for frame in range(20, 30))


@pytest.mark.skipif(os.name == "nt", reason="needs symbolic links")
def test_an_export_does_not_follow_a_link_that_has_its_name(opened, tmp_path):
    (tmp_path / "a.csv").symlink_to(tmp_path / "elsewhere.csv")
    with opened(Finders()) as page:
        page.edit("add", frame=59, box=square_at(59))
        assert "a-2.csv" in page.post("export", {"format": "csv"}).json["message"]
    assert not (tmp_path / "elsewhere.csv").exists()


def test_an_accepted_range_stays_so_until_it_changes(opened):
    with opened(Wavering()) as page:
        page.edit("add", frame=0, box=square_at(0))
        doubts, rows = page.state["doubts"], page.exported()
        assert [31, 1, 39] in doubts
        page.edit("accept", frame=33)
        assert page.exported() == rows
    with opened(Wavering()) as page:
        assert page.state["doubts"] == [each for each in doubts if each != [31, 1, 39]]
        page.edit("box", frame=39, box=square_at(39))
        assert 31 in [first for first, *_ in page.state["doubts"]]


class Steady:
    """Starts trackers that stay where they began."""

    def __call__(self, frame, box, **_):
        return SimpleNamespace(identity=None, update=lambda *_, time: Estimate.given(box))


def test_swap_split_and_merge(opened):
    def places():
        """Each target's x on each frame, or None where it is absent."""
        found = defaultdict(list)
        for row in page.exported():
            found[row.target].append(None if row.absent else row.estimate.box.x)
        return found

    with opened(Steady()) as page:
        page.edit("add", frame=0, box=[10, 0, 9, 9])
        page.edit("add", frame=50, box=[90, 0, 9, 9])
        page.edit("absent", id=2, frame=55, to=59)
        plain = {"1": [10] * 60, "2": [90] * 55 + [None] * 5}
        assert places() == plain
        assert page.edit("swap", other=2, frame=20) is None
        assert places() == {"1": [10] * 20 + plain["2"][20:], "2": [90] * 20 + [10] * 40}
        page.edit("undo")
        assert places() == plain
        assert page.edit("split", id=2, frame=30) is None
        halves = {"2": [90] * 30 + [None] * 30, "3": [None] * 30 + plain["2"][30:]}
        assert places() == plain | halves
        assert page.edit("merge", id=2, other=3) is None
        assert places() == plain


def test_a_track_shows_at_once_and_is_tracked_only_after_an_edit(opened, path, tmp_path):
    target = Target("a", {n: square_at(n) for n in (5, 20, 40, 41)}, absent=[range(30, 33)])
    job = Job(read_video(path), [target], None, Finders(turn=7))
    table = keepsight.export((r for rows, _ in job.run() for r in rows), "csv", tmp_path / "t.csv")
    start = keepsight.read_labels(table.path, video=path)
    with opened(finders := Finders(), start=start) as page:
        assert (len(page.tracked()), finders.trackers) == (53, [])
        page.post("export", {"format": "csv"})
        assert (tmp_path / "a.csv").read_text() == table.path.read_text()
        page.edit("box", frame=10, box=square_at(10))
        assert finders.seen == [*range(6, 10), *range(11, 20)]
    with opened(Finders(), start=start) as page:  # the same command goes on with the work
        assert len(page.state["targets"][0]["boxes"]) == 5
    start[0].category = "other"
    with pytest.raises(InputError, match="has other work in it"), opened(start=start):
        pass


def test_ids_and_class_numbers_survive_a_trip(opened, path, tmp_path):
    rows = [Row(n, None, "a", Estimate.given(square_at(n)), True, "bus") for n in range(60)]
    ids, numbers = {"a": 17}, {"car": 0, "bus": 5}
    keepsight.export(rows, "coco", tmp_path / "in", video=path, ids=ids, class_numbers=numbers)
    with opened(finders := Finders(), start=keepsight.read_labels(tmp_path / "in", video=path)):
        assert finders.trackers == []
    with opened(Finders()) as page:
        page.edit("name", name="b")
        assert page.get("/token/facts").json["classes"] == ["car", "bus"]
        page.post("export", {"format": "coco"})
    for out in ("a-coco", "a.db"):
        found = keepsight.read_labels(tmp_path / out, video=path)
        assert (list(found.ids.values()), found.class_numbers) == ([17], numbers)


def test_a_class_list_is_kept_to(opened):
    with opened(Finders()) as page:
        page.edit("add", frame=59, box=square_at(59))
    with opened(Finders(), classes={"car": 0, "bus": 1}) as page:
        assert "'object' is not in" in page.post("export", {"format": "yolo"}).json["error"]
        assert "'cat' is not in --classes" in page.edit("name", **{"class": "cat"})
        assert page.edit("name", **{"class": "bus"}) is None
        assert page.exported()[0].category == "bus"


def test_a_file_of_format_1_opens_whole(opened, path, tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as db, db:
        db.executescript(Path(__file__).with_name("labels_1.sql").read_text())
        db.execute("UPDATE labels SET video = ?", [fingerprint([path])])
    before = (tmp_path / "a.db").read_bytes()
    saved = keepsight.read_labels(tmp_path / "a.db", video=path)
    assert (tmp_path / "a.db").read_bytes() == before
    for _ in range(2):  # before and after the migration
        with opened(finders := Finders()) as page:
            (target,) = page.state["targets"]
            assert (target["name"], target["class"], target["absent"]) == ("a", "cat", [[6, 59]])
            assert (page.tracked(), finders.trackers) == ({0, 1, 3, 4, 5}, [])
            assert [row.frame for row in saved.rows] == [0, 1, 3, 4, 5]
            page.edit("undo")
            assert page.state["targets"][0]["name"] == "1"
            page.edit("redo")


def test_a_picture_of_another_size_is_named_at_once(fails, tmp_path):
    folder = write_pictures(tmp_path / "frames", squares(9), "{}.png")
    (folder / "2.png").write_text("damaged")
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    (folder / "4.png").unlink()
    Image.new("RGB", (96, 160)).save(folder / "4.jpg", exif=exif)  # upright, it has the right size
    Image.new("RGB", (96, 160)).save(folder / "7.png")
    fails("7.png is 96x160, but the pictures before it are 160x96", "annotate", folder)
    assert list(tmp_path.iterdir()) == [folder]


def test_a_restart_keeps_tracks_and_undo(opened):
    with opened(Finders()) as page:
        page.edit("add", frame=10, box=square_at(10))
        page.edit("name", name="<b>", **{"class": "car"})
        before = page.state["targets"]
    with opened(finders := Finders()) as page:
        assert (page.state["targets"], len(page.tracked()), finders.trackers) == (before, 59, [])
        page.edit("undo")
        assert (page.state["targets"][0]["name"], page.state["redo"]) == ("1", True)


def test_a_pass_that_was_cut_short_is_finished_after_a_restart(opened, tmp_path):
    with opened(Finders()) as page:
        page.edit("add", frame=0, box=square_at(0))
    with closing(sqlite3.connect(tmp_path / "a.db")) as db, db:
        db.executescript("UPDATE legs SET reached = 20; DELETE FROM estimates WHERE frame > 20")
    with opened(Finders()) as page:
        assert page.tracked() == set(range(1, 60))


def test_a_change_that_cannot_be_saved_does_not_happen(opened):
    with opened(Finders()) as page:
        page.edit("add", frame=0, box=square_at(0))
        page.session._store._db.execute("PRAGMA query_only = ON")
        assert "cannot use the labels file" in page.edit("delete")
        assert len(page.state["targets"]) == 1


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ({"action": "add", "frame": 60}, "frame 60"),
        ({"action": "add", "frame": "1"}, "from 0 to 59"),
        ({"action": "box", "frame": 3, "box": [900, 0, 9, 9]}, "outside the frame"),
        ({"action": "box", "frame": 3, "box": None}, "four numbers"),
        ({"action": "absent", "frame": 50, "to": 59}, "has a box on frame 59"),
        ({"action": "name", "name": "2"}, "another target"),
        ({"action": "name", "name": " "}, "one line"),
        ({"action": "merge", "other": 1}, "two different"),
        ({"action": "swap", "other": 9, "frame": 5}, "no longer exists"),
        ({"action": "split", "frame": 0}, "before frame 0"),
        ({"action": "accept", "frame": 5}, "not in doubt"),
        ({"action": "delete", "id": 7}, "no longer exists"),
    ],
)
def test_bad_edits_change_nothing(opened, edit, cause):
    with opened(Finders()) as page:
        for _ in range(2):
            page.edit("add", frame=59, box=square_at(59))
        before = page.state["targets"]
        assert cause in page.edit(**{"box": square_at(0)} | edit)
        assert page.state["targets"] == before


def test_a_failing_tracker_is_reported(opened):
    def config(*_, **__):
        raise InputError("the model is damaged")

    with opened(config) as page:
        page.edit("add", frame=0, box=square_at(0))
        assert "the model is damaged" in page.state["problem"]
        assert page.post("export", {"format": "csv"}).status_code == 400


def shown(page, frame):
    return np.asarray(Image.open(io.BytesIO(page.get(f"/token/frames/{frame}").data)))


@pytest.mark.parametrize("kind", ["turned", "variable", "folder", "damaged"])
def test_frames_have_the_librarys_numbers(opened, tmp_path, kind):
    how = {
        "turned": {"prepare": lambda stream: stream.set_display_rotation(90, hflip=True)},
        "variable": {"stamps": [40 * n + 80 * max(0, n - 9) for n in range(20)]},
        "damaged": {"options": {"g": "1"}},
    }
    if kind == "folder":
        video = write_pictures(tmp_path / "frames", squares(20), "{}.png")
    else:
        video = write_squares(tmp_path / "a.mp4", 20, **how[kind])
    plain = list(read_video(video).numbered())
    with opened(Finders(), damage(video, 12) if kind == "damaged" else video) as page:
        for frame in (17, 3, 13, 0):
            assert find_square(shown(page, frame)) == find_square(plain[frame].pixels)
        assert shown(page, "0?reduce=2").shape[:2] == tuple(
            n // 2 for n in plain[0].pixels.shape[:2]
        )
        assert np.array_equal(shown(page, "first"), shown(page, 0))
        assert page.get("/token/facts").json["times"] == pytest.approx([f.time for f in plain])
        if kind == "damaged":
            assert page.get("/token/frames/12").status_code == 204
            assert "draw on another" in page.edit("add", frame=12, box=square_at(12))
            page.edit("add", frame=15, box=square_at(15))
            assert page.tracked() == set(range(20)) - {12, 15}


def test_guards(opened):
    with opened() as page:
        assert page.get("/token/").status_code == page.get("/token/main.js").status_code == 200
        assert "default-src 'self'" in page.get("/token/").headers["Content-Security-Policy"]
        for path in ("/", "/frames/0", "/other/state", "/é/"):
            assert page.get(path).status_code == 403
        for path in ("/token/a.db", "/token/..%2fserver.py", "/token/../server.py"):
            assert page.get(path).status_code == 404
        assert page.client.get("/token/state", base_url="http://other.test:8000").status_code == 403
        add = {"action": "add", "frame": 59, "box": square_at(59)}
        for origin in ("http://other.test", "http://127.0.0.1:8001", "null"):
            assert page.post("edit", add, Origin=origin).status_code == 403
        assert page.get("/token/state").json["targets"] == []
        assert page.post("edit", {"action": "undo"}, Origin=HOME).status_code == 200
        assert page.get("/ticket/").location == "/token/"
        assert page.get("/ticket/").status_code == 403


def test_files_that_are_not_this_videos_labels_are_left_alone(fails, opened, path, video, tmp_path):
    labels = tmp_path / "a.db"
    with opened():
        fails("open in another", "annotate", path, "--labels", labels)
    fails("other footage", "annotate", video, "--labels", labels)
    fails("none.keepsight", "annotate", path, "--labels", labels, "--weights=none.keepsight")
    fails("would overwrite", "annotate", path, "--labels", path)
    fails("would overwrite", "annotate", path, "--labels", labels, "--boxes", labels)
    with closing(sqlite3.connect(labels)) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (2,)
        db.execute("PRAGMA user_version = 3")
    (notes := tmp_path / "notes.txt").write_text("mine")
    (letter := tmp_path / "letter.txt").write_text("m")  # which SQLite takes for an empty file
    with closing(sqlite3.connect(other := tmp_path / "other.db")) as db:
        db.execute("PRAGMA user_version = 7")
    causes = dict.fromkeys([notes, letter, other], "not a labels file")
    for file, cause in (causes | {labels: "newer Keepsight"}).items():
        before = file.read_bytes()
        fails(cause, "annotate", path, "--labels", file)
        assert file.read_bytes() == before


def test_missing_extra_names_its_command(fails, path, monkeypatch):
    monkeypatch.setattr("keepsight.errors.find_spec", lambda name: None)
    fails('pip install ".[annotate]"', "annotate", path)
