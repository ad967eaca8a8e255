"""The backward check: its logic with scripted trackers, and a repair by the real one."""

from dataclasses import dataclass, field

import numpy as np
import pytest
from helpers import write_pages
from hypothesis import given, settings
from hypothesis import strategies as st
from identity_clips import Stage, held, slip_clip

import keepsight
from keepsight import Box, Estimate, Status, Target
from keepsight.core.taken import Taken
from keepsight.jobs.pipeline import Job
from keepsight.tracker import Claim, TrackerConfig
from keepsight.video.opening import read_video

LENGTH = 150
OBJECTS = {"a": Box(0, 0, 8, 8), "b": Box(20, 0, 8, 8)}


@dataclass(frozen=True)
class Script(TrackerConfig):
    """What the trackers do in a video of two objects, whose pixels are the frame's number."""

    alarms: range = range(20, 23)
    slips: frozenset = frozenset()  # steps from frame to frame in which a tracker goes to b
    hidden: range = range(0)  # frames without a
    doubts: bool = False  # whether an alarm leaves the job's tracker in doubt
    blind: bool = False  # whether the check's trackers are never sure
    shown: list = field(default_factory=list)  # the frames that any tracker was given

    def __call__(self, frame, box):
        return Scripted(self, frame, box)


class Scripted:
    def __init__(self, script, frame, box):
        self.script, self.settings, self.alarm = script, script.settings, False
        self.checks = not script.settings.distractors
        self.rewind(frame, box)

    @property
    def identity(self):
        return self

    def rewind(self, frame, box):
        self.number, self.box, self.doubted = int(frame[0, 0, 0]), box, False

    def confirm(self):
        self.doubted = False

    def distrust(self):
        self.doubted = True

    def update(self, frame, time):
        return self.claim(frame, time).settle(Taken({}))

    def claim(self, frame, time):
        return Claim(0, lambda taken: self.settle(int(frame[0, 0, 0]), taken))

    def settle(self, number, taken):
        script = self.script
        if (self.number, number) in script.slips and not taken.within(OBJECTS["b"]):
            self.box = OBJECTS["b"]
        self.number, self.alarm = number, number in script.alarms
        self.doubted |= script.blind if self.checks else script.doubts and self.alarm
        script.shown.append(number)
        if self.box == OBJECTS["a"] and number in script.hidden:
            return Estimate(self.box, 0.1, Status.OCCLUDED)
        return Estimate(self.box, 0.3 if self.doubted else 0.9, Status.TRACKING)


def scripted(check=True, **how):
    config = TrackerConfig.of(settings={"check_backwards": check})
    return Script(config.method, config.settings, config.runtime, **how)


@pytest.fixture(scope="module")
def numbers(tmp_path_factory):
    frames = [np.full((16, 32, 3), number, np.uint8) for number in range(LENGTH)]
    return write_pages(tmp_path_factory.mktemp("checking") / "numbers.tif", frames)


def rows_of(video, script, boxed=(0,), frames=range(50), absent=()):
    target = Target("t", dict.fromkeys(boxed, OBJECTS["a"]), absent=absent)
    job = Job(read_video(video), [target], frames, script)
    return (row for rows, _ in job.run() for row in rows)


def story(*job, **options):
    """A letter a frame: the object that the box is on, as a capital if it is trusted."""
    names = {box: name for name, box in OBJECTS.items()}
    estimates = (row.estimate for row in rows_of(*job, **options))
    return "".join(names[e.box].upper() if e.trusted else names[e.box] for e in estimates)


def test_a_way_that_leads_home_lifts_the_doubt(numbers):
    assert story(numbers, scripted(False, doubts=True)) == "A" * 20 + "a" * 30
    assert story(numbers, scripted(doubts=True)) == "A" * 50


def test_the_check_makes_no_row_surer_than_a_tracker_was(numbers):
    rows = rows_of(numbers, scripted(doubts=True))
    assert max(row.estimate.confidence for row in rows if not row.given) == 0.9


def test_a_slip_is_repaired_and_the_track_goes_on_from_the_repair(numbers):
    assert story(numbers, scripted(False, slips={(19, 20)})) == "A" * 20 + "B" * 30
    assert story(numbers, scripted(slips={(19, 20)})) == "A" * 50


def test_a_slip_in_a_backward_pass_is_repaired(numbers):
    assert story(numbers, scripted(False, slips={(23, 22)}), [49]) == "B" * 23 + "A" * 27
    assert story(numbers, scripted(slips={(23, 22)}), [49]) == "A" * 50


def test_a_slip_is_repaired_where_the_frames_end_or_an_absence_begins(numbers):
    script = scripted(slips={(19, 20)})
    assert story(numbers, script, frames=range(24)) == "A" * 24
    rows = rows_of(numbers, script, absent=[range(24, 40)])
    assert {row.estimate.box for row in rows if not row.absent} == {OBJECTS["a"]}
    late = scripted(alarms=range(146, 147), slips={(145, 146)})
    assert story(numbers, late, frames=None) == "A" * LENGTH


@pytest.mark.parametrize(
    "how",
    [{"slips": {(19, 20)}, "hidden": range(20, 50)}, {"slips": {(19, 20), (20, 19)}}],
    ids=["the target is gone", "the repair does not lead home"],
)
def test_a_slip_with_no_clear_repair_stays_in_doubt(numbers, how):
    assert story(numbers, scripted(**how)) == "A" * 20 + "b" * 30


def test_an_unsure_backward_run_changes_nothing(numbers):
    assert story(numbers, scripted(slips={(20, 19)}, blind=True)) == "A" * 50
    assert story(numbers, scripted(doubts=True, blind=True)) == "A" * 20 + "a" * 30


def test_a_calm_track_is_not_checked(numbers):
    assert story(numbers, script := scripted(alarms=range(0))) == "A" * 50
    assert script.shown == list(range(1, 50))


@pytest.mark.parametrize(("alarms", "wait"), [(range(0), 0), (range(5, LENGTH), 60)])
def test_rows_come_while_the_job_runs(numbers, alarms, wait):
    script = scripted(alarms=alarms)
    rows = rows_of(numbers, script, frames=None)
    waits = [max(script.shown, default=0) - row.frame for row in rows]
    assert (len(waits), max(waits) <= wait) == (LENGTH, True)


spans = st.builds(lambda start, n: range(start, start + n), st.integers(0, 69), st.integers(1, 60))


@settings(max_examples=15)
@given(spans, spans, st.sets(st.integers(0, 69), min_size=1, max_size=3), st.sampled_from([-1, 1]))
def test_each_row_comes_once_and_in_order(numbers, alarms, gap, boxed, way):
    absent = [] if any(frame in gap[:8] for frame in boxed) else [gap[:8]]
    script = scripted(alarms=alarms, slips={(alarms[::way][0] - way, alarms[::way][0])})
    rows = list(rows_of(numbers, script, boxed, range(70), absent))
    assert [row.frame for row in rows] == list(range(70))
    assert {row.frame for row in rows if row.given and not row.absent} == boxed


def test_the_real_tracker_is_taken_back_from_a_twin(tmp_path):
    clip = slip_clip(Stage(0, (320, 180)))
    video, (target, twin) = write_pages(tmp_path / "clip.tif", clip.frames), clip.paths

    def estimates(**changed):
        rows = keepsight.track(video, [Target("a", {0: target[0]})], settings=changed)
        return [row.estimate for row in rows]

    assert estimates(distractors=0, check_backwards=False)[-1].box.overlap(twin[-1]) > 0.5
    repaired = estimates(distractors=0)
    assert held(repaired, target)[14:].all()
    assert not held(repaired, twin).any()
