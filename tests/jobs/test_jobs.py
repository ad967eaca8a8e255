import pytest
from helpers import read_rows
from hypothesis import given, settings
from hypothesis import strategies as st
from squares import OLD_TRACK, Finders, damage, square_at, write_squares

import keepsight
from keepsight import Box, DamagedVideoError, Estimate, InputError, Status, Target, read_video
from keepsight.jobs.merging import merge
from keepsight.jobs.outputs import track_to_files
from keepsight.jobs.pipeline import Job, Pipeline
from keepsight.jobs.targets import parse_targets


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return write_squares(tmp_path_factory.mktemp("jobs") / "a.mp4")


def target(*frames, name="a", **more):
    return Target(name, {frame: square_at(frame) for frame in frames}, **more)


def rows_of(path, targets, config, frames=None):
    job = Job(read_video(path), targets, frames, config)
    return [row for final in job.run() for row in final.rows]


def test_backwards_is_the_tracker_on_reversed_frames(video, clip):
    rows = list(keepsight.track(video, [Target("fish", {20: clip[1][20]}, category="animal")]))
    timed = list(read_video(video).timed())
    tracker = keepsight.Tracker(timed[20][1], clip[1][20])
    expected = [tracker.update(frame, time=-time) for time, frame in timed[19::-1]][::-1]
    for row, estimate in zip(rows, expected, strict=False):
        assert row.estimate.box == pytest.approx(estimate.box, abs=0.5)
    assert [(row.frame, row.time, row.given, row.category) for row in rows] == [
        (number, timed[number][0], number == 20, "animal") for number in range(30)
    ]


def test_each_target_gives_the_track_that_it_would_alone(video, clip):
    targets = [
        Target("a", {0: clip[1][0], 12: clip[1][12]}),
        Target("b", {17: (200, 60, 40, 30)}, absent=[range(4, 7)]),
    ]
    together = list(keepsight.track(video, targets, frames=range(22)))
    for each in targets:
        alone = list(keepsight.track(video, [each], frames=range(22)))
        assert [row for row in together if row.target == each.name] == alone


def test_targets_share_one_pass(path, monkeypatch):
    from keepsight.video.upright import Upright

    convert, converted = Upright.__call__, []
    monkeypatch.setattr(Upright, "__call__", lambda *a: converted.append(1) or convert(*a))
    rows = rows_of(path, [target(30, name=name) for name in "abc"], Finders())
    assert (len(rows), len(converted)) == (180, 61)


@settings(max_examples=30)
@given(
    st.sets(st.integers(0, 59), min_size=1, max_size=4),
    st.lists(st.tuples(st.integers(0, 59), st.integers(1, 45)), max_size=3),
    st.integers(0, 30),
    st.integers(1, 40),
)
def test_any_boxes_absences_and_range(path, boxes, spans, before, after):
    frames = range(max(min(boxes) - before, 0), max(boxes) + after)
    absent = [span for a, n in spans if not boxes & set(span := range(a, a + n))]
    finders = Finders()
    rows = rows_of(path, [target(*boxes, absent=absent)], finders, frames)
    gone = {frame for span in absent for frame in span}
    assert [row.frame for row in rows] == [frame for frame in frames if frame < 60]
    for row in rows:
        assert row.time == pytest.approx(row.frame / 25)
        assert (row.absent, row.given) == (row.frame in gone, row.frame in gone | boxes)
        assert row.absent or row.estimate.box == pytest.approx(square_at(row.frame))
    assert not set(finders.seen) & (gone | boxes)
    assert all(tracker.times == sorted(set(tracker.times)) for tracker in finders.trackers)


def test_frames_between_boxes_are_tracked_from_both(path):
    rows_of(path, [target(10, 20)], finders := Finders(), range(8, 23))
    assert sorted(tracker.numbers for tracker in finders.trackers) == [
        [10, 9, 8],
        list(range(10, 20)),
        list(range(20, 10, -1)),
        [20, 21, 22],
    ]


def test_the_passes_of_one_direction_take_each_frame_together(path):
    pipeline = Pipeline(read_video(path), finders := Finders())
    pipeline.plan({7: target(2), 9: target(4, absent=[range(6, 8)])}, range(10))
    taken = {}
    for step in pipeline.run(*pipeline.ranges(1)):
        assert max(finders.seen, default=0) <= step.number  # no tracker runs ahead
        taken.setdefault(step.number, {each.origin.target for each in step.estimates})
    assert taken == {n: {7, 9} if n in (4, 5, 8, 9) else {7} for n in range(2, 10)}


def test_a_job_holds_only_the_estimates_of_rows_that_must_wait(path):
    job = Job(read_video(path), [target(0, 10)], None, Finders(turn=5))
    (results,) = (track.results.values() for track in job._pipeline.tracks.values())
    held = [sum(len(result.estimates) for result in results) for _ in job.run()]
    assert (max(held[:10]), max(held[10:])) == (16, 0)


def test_angles_count_from_the_first_box(path):
    rows = rows_of(path, [target(10, 25, 40)], Finders(turn=5))
    turned = {row.frame: row.estimate.angle for row in rows if not row.given}
    assert turned == pytest.approx({n: 180 - (180 - 5 * (n - 10)) % 360 for n in turned})


def side(places, confidences):
    pairs = zip(places, confidences, strict=True)
    return [Estimate(Box(x, 0, 10, 10), sure, Status.TRACKING) for x, sure in pairs]


@pytest.mark.parametrize(
    ("forward", "backward"),
    [
        (side([0, 0, 90, 90, 90, 90], [1] * 6), side([0] * 6, [0.7] * 6)),  # sure of a look-alike
        (side([0] * 6, [0.7] * 6), side([90, 90, 90, 90, 0, 0], [1] * 6)),
        (
            side([0] * 4 + [90] * 2, [0.9] * 4 + [0.1] * 2),
            side([50] * 4 + [0] * 2, [0.1] * 4 + [0.9] * 2),
        ),
        (
            side([0, 90, 90, 90, 0, 0], [0.9, 0.1, 0.1, 0.1, 0.9, 0.9]),
            side([50] + [0] * 5, [0.9] * 6),
        ),
    ],
)
def test_merge_takes_the_side_that_is_right(forward, backward):
    assert [estimate.box.x for estimate in merge(forward, backward)] == [0] * 6


def test_merge_doubts_where_both_sides_trust_another_object():
    merged = merge(side([0, 0, 0, 0], [0.9] * 4), side([0, 90, 90, 0], [0.9] * 4))
    assert [estimate.trusted for estimate in merged] == [True, False, False, True]


def test_merge_prefers_the_side_whose_size_holds():
    def heights(values, confidence):
        return [Estimate(Box(0, 0, 10, each), confidence, Status.TRACKING) for each in values]

    merged = merge(heights([40] * 7, 0.85), heights([40, 19, 6, 6, 6, 19, 40], 0.95))
    assert [estimate.box.height for estimate in merged[2:5]] == [40] * 3


def test_merge_moves_from_one_side_to_the_other():
    merged = merge(side([0] * 3, [1] * 3), side([2] * 3, [1] * 3))
    assert [estimate.box.x for estimate in merged] == pytest.approx([0.5, 1, 1.5])


def test_damaged_frames_have_no_rows_in_either_direction(tmp_path):
    path = damage(damage(write_squares(tmp_path / "a.mp4", 30, options={"g": "1"}), 5), 19)
    rows, job = [], Job(read_video(path), [target(10, 20)], None, Finders())
    with pytest.raises(DamagedVideoError, match="5"):
        rows.extend(row for final in job.run() for row in final.rows)
    assert {row.frame: row.estimate.box for row in rows} == {
        number: square_at(number) for number in range(30) if number not in (5, 19)
    }
    with pytest.raises(InputError, match="frame 19 is damaged"):
        rows_of(path, [target(19)], Finders())


@pytest.mark.parametrize("start", ["0", "3", "0 3"])
def test_a_cut_file_is_reported_wherever_the_boxes_are(fails, tmp_path, start):
    path = write_squares(tmp_path / "a.mkv", 30, options={"g": "1"})
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 3])
    boxes = [f"--box=a=30,40,20,20@{frame}" for frame in start.split()]
    fails("it ends at", "track", path, *boxes, "-o", tmp_path / "t.csv")
    assert 5 < len(read_rows(tmp_path / "t.csv")) < 12


def test_an_interrupt_while_going_backwards_keeps_those_rows(path, tmp_path):
    def config(frame, box, **_):
        finder = Finders()(frame, box)
        update = finder.update

        def interrupted(frame, *, time):
            if len(finder.numbers) > 20:
                raise KeyboardInterrupt
            return update(frame, time=time)

        finder.update = interrupted
        return finder

    with pytest.raises(KeyboardInterrupt):
        track_to_files(Job(read_video(path), [target(50)], None, config), tmp_path / "t.csv", None)
    frames = [int(row["frame"]) for row in read_rows(tmp_path / "t.csv")]
    assert frames == list(range(frames[0], 51))
    assert 30 <= frames[0] < 40


def test_command_with_every_kind_of_mark(run, path, tmp_path):
    marks = [
        "--box=a=40.125,40,20,20@10",
        "--box=a=45,40,20,20@15",
        "--absent=a=18-",
        "--frames=8-20",
    ]
    outputs = ["-o", tmp_path / "t.csv", "--render", tmp_path / "t.mp4"]
    assert run("track", path, *marks, *outputs) == (0, "", "")
    lines = (tmp_path / "t.csv").read_text().splitlines()
    assert [line.split(",")[0] for line in lines[1:]] == [str(number) for number in range(8, 21)]
    assert lines[3] == "10,0.400000,a,40.125,40,20,20,,1.000,tracking,1,object"
    assert lines[-1] == "20,0.800000,a,,,,,,0.000,lost,1,object"
    shown = [frame[45:55].min(2).mean(0) > 170 for frame in read_video(tmp_path / "t.mp4")]
    assert len(shown) == 13
    assert [row.argmax() for row in shown[-3:]] == [48, 49, 50]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "keepsight annotate"),
        (["--box=9,9,9,9", "--frames=5-9"], "outside the chosen frames 5-9"),
        (["--box=9,9,9,9", "--frames=9-5"], "FIRST-LAST"),
        (["--box=9,9,9,9@5", "--absent=3-8"], "cannot be absent"),
        (["--box=9,9,9,9", "--box=8,8,8,8", "--absent=3-8"], "which target"),
        (["--box=a=9,9,9,9", "--class=b=car"], "no target called 'b'"),
        (["--box=9,9,9,9", "--export=voc=out"], "unknown format"),
        (["--box=9,9,9,9", "--export=yolo=."], "new or empty folder"),
        (["--box=9,9,9,9", "--export=yolo=out", "--export=coco=out"], "a place apart"),
        (["--box=9,9,9,9", "--images"], "--export"),
    ],
)
def test_bad_jobs_are_refused_before_any_work(fails, path, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    (table := tmp_path / "t.csv").write_text(OLD_TRACK)
    fails(cause, "track", path, "-o", table, *arguments)
    assert (list(tmp_path.iterdir()), table.read_text()) == ([table], OLD_TRACK)


@pytest.mark.parametrize(
    "make",
    [
        lambda: Target("a", (1, 2, 3, 4)),
        lambda: Target("a", {-1: (1, 2, 3, 4)}),
        lambda: Target("a", {0: "1234"}),
        lambda: Target("a\nb", {0: (1, 2, 3, 4)}),
        lambda: target(0, absent=[(3, 5)]),
    ],
)
def test_bad_targets(make):
    with pytest.raises(InputError):
        make()


@given(st.text("ab=@-,1 <'", min_size=1).filter(str.strip), st.integers(1, 999))
def test_any_name_can_be_given_marks(name, frame):
    (parsed,) = parse_targets([f"{name}=1,2,3,4"], [f"{name}={frame}"], [f"{name}=car"])
    assert (parsed.name, parsed.absent, parsed.category) == (
        name.strip(),
        (range(frame, frame + 1),),
        "car",
    )
