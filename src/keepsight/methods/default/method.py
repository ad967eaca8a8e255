"""What the `default` method does with each frame. docs/architecture.md gives the reasons."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from keepsight.core.box import Box
from keepsight.core.crop import Window
from keepsight.core.estimate import Estimate, Status, logistic
from keepsight.core.frame import Frame
from keepsight.core.model import load_model
from keepsight.core.runtime import Runtime
from keepsight.core.taken import Taken
from keepsight.methods import Method
from keepsight.methods.default.appearance import Appearance, distance
from keepsight.methods.default.candidates import Candidate, ScoreMap
from keepsight.methods.default.confidence import Confidence
from keepsight.methods.default.course import Course
from keepsight.methods.default.distractors import Distractors, Matching
from keepsight.methods.default.identity import Doubt, Identity
from keepsight.methods.default.search import Searcher, SearchSize
from keepsight.methods.default.settings import DefaultSettings
from keepsight.methods.default.shots import Cut, Shots
from keepsight.methods.default.survey import Survey
from keepsight.methods.default.tiles import Tiles

WEIGHTS = Path(__file__).with_name("default.keepsight")

_REDETECT_AFTER, _DOUBT_AFTER = 2, 3  # hidden frames
_RETRY_BELOW = 0.3  # the network's probability at which a small search is repeated large
_LEAD_ABOVE = 0.1  # the network's probability at which a tile's best box gets a closer search
_CONFLICT, _HIDDEN_CONFLICT = 0.5, 0.2  # overlaps with a taken box from which it chooses again
_HIDDEN_AWAY = 0.67  # in a claim, being hidden counts as this many sizes of distance
_AROUND = [1.5 * way for way in (1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j)]  # in target sizes
_NOTHING_TAKEN = Taken({})


class Pick(NamedTuple):
    """The target's best candidate in one score map, and what the distractors hold there."""

    candidate: Candidate
    evidence: float
    matching: Matching


class DefaultMethod:
    """An update is `claim` and then `settle`, so that several targets can settle in order."""

    def __init__(self, frame: Frame, box: Box, settings: DefaultSettings, runtime: Runtime) -> None:
        given, box = box, _followed_part(box, frame)
        self._part = None if given == box else _unit_window(given).to_crop(box)
        model = load_model("default", runtime)
        self._searcher = searcher = Searcher(model, frame, box, settings)
        self._appearance, self._identity = Appearance(searcher.first), Identity(searcher.first)
        self._course, self._confidence = Course(frame, box, settings), Confidence(model)
        self._settings, self._shots = settings, Shots(frame)
        self._distractors = distractors = Distractors(settings.distractors)
        self._survey = Survey(searcher, distractors, frame, box) if settings.distractors else None
        self._size = searcher.large  # of the next frame's first search
        self._lost, self._unlearnt, self._unseen = False, 0.0, 0
        self._tiles: Tiles | None = None
        self._pick: Pick
        self.alarm = self._cut_since = self._met = False

    def update(self, frame: Frame, step: float) -> Estimate:
        self._search_near(frame, step)
        return self.settle(frame, _NOTHING_TAKEN)

    def claim(self, frame: Frame, step: float) -> float:
        """Search near the last box, and say how strong the claim on the best candidate is."""
        self._search_near(frame, step)
        return self._claim(self._pick.candidate)

    def settle(self, frame: Frame, taken: Taken) -> Estimate:
        """Finish the update, on none of the objects that other targets have taken."""
        settings, course, pick = self._settings, self._course, self._pick
        del self._pick
        others = taken.within(pick.candidate.scores.region)
        conflict = _HIDDEN_CONFLICT if self._unseen else _CONFLICT
        if any(pick.candidate.box.overlap(box) > conflict for box in others):
            if self._unseen:  # so the object is surely the other's
                self._identity.note_look_alike(pick.candidate.log_odds)
            pick = self._choose(pick.candidate.scores, course.expected, taken)

        cut = self._shots.cut(frame)
        self._cut_since |= bool(cut)
        bar = settings.found_above if self._lost or cut else settings.tracking_above
        visible = _shows(pick, bar, frame, others)
        self._lost |= bool(cut) and not visible
        sure = visible and not (cut or self._unseen or self._identity.doubt)
        self._distractors.apply(pick.matching, others + [pick.candidate.box] * visible, sure=sure)
        far = None if visible else self._search_far(frame, taken)
        pick, visible = far or pick, visible or bool(far)

        if cut and not visible:
            self._distractors.objects.clear()
        if cut is Cut.BACK:
            self._identity.dismiss()
        elif cut is Cut.AWAY:
            self._identity.question(Doubt.GRAVE)
        self.alarm = bool(far or cut) or not visible or self._is_ambiguous(pick)
        if visible:
            self._question(pick.candidate, cut=bool(cut), jumped=bool(far))
            self._follow(frame, pick, jumped=bool(far))
        else:
            self._coast(pick.candidate)
        if self._survey:
            self._distractors.leave_to(taken)
            sure = visible and not self._identity.doubt
            self._survey.update(frame, course.box, taken, visible=visible, sure=sure)
        return self._estimate(pick)

    def meet(self) -> None:
        self._met = True

    def confirm(self) -> None:
        self._identity.settle()

    def distrust(self) -> None:
        self._identity.question(Doubt.GRAVE)

    def rewind(self, frame: Frame, box: Box) -> None:
        followed = _unit_window(box).to_frame(self._part) if self._part else box
        self._course, self._shots = Course(frame, followed, self._settings), Shots(frame)
        self._distractors.objects.clear()
        self._identity.settle()
        self._size = self._searcher.large
        self._unseen, self._lost, self._tiles = 0, False, None

    def _estimate(self, pick: Pick) -> Estimate:
        box = self._course.box
        evidence = min(pick.evidence, 0) if self._unseen else pick.evidence
        confidence = self._confidence.update(
            evidence, pick.candidate.share, self._unseen, self._identity.log_odds
        )
        hidden = Status.LOST if self._lost else Status.OCCLUDED
        return Estimate(
            _whole(box, self._part) if self._part else box,
            confidence,
            hidden if self._unseen else Status.TRACKING,
            distractors=tuple(each.box for each in self._distractors.objects),
        )

    @property
    def _redetecting(self) -> bool:
        return self._settings.search_frame and (self._lost or self._unseen >= _REDETECT_AFTER)

    def _search_near(self, frame: Frame, step: float) -> None:
        self._course.predict(step)
        self._distractors.predict(step)
        searcher, expected = self._searcher, self._course.expected
        # While it re-detects, an update must also afford a search elsewhere.
        size = searcher.middle if self._redetecting else self._size
        self._pick = self._choose(searcher.search(frame, size, expected), expected)
        faint = self._pick.candidate.probability < _RETRY_BELOW
        if faint and size is not searcher.large and not self._redetecting:
            self._pick = self._choose(searcher.search(frame, searcher.large, expected), expected)

    def _choose(self, scores: ScoreMap, expected: Box, taken: Taken = _NOTHING_TAKEN) -> Pick:
        """The best candidate that neither another target nor a distractor holds."""
        penalty, blocked = self._settings.size_penalty, taken.within(scores.region)
        if (widening := 2 * self._course.stray / self._settings.window) > 1:
            scores = replace(scores, prior=scores.prior ** np.float32(widening**-2))
        best = scores.best(expected, penalty, blocked)
        matching = self._distractors.match(scores, blocked, best, self._claim)
        if best in matching.held:
            best = scores.best(expected, penalty, blocked + [peak.box for peak in matching.held])
        hidden = self._unseen > 0 or expected is not self._course.expected
        evidence = self._appearance.evidence(best, expected, hidden=hidden)
        return Pick(best, evidence + self._course.allowance, matching)

    def _claim(self, candidate: Candidate) -> float:
        course = self._course
        away = distance(candidate.box, course.expected.towards(course.filtered, 0.5))
        if not self._unseen:
            return self._appearance.claim(candidate, course.box, away)
        away = min(away, distance(candidate.box, course.last_sure), 1) + _HIDDEN_AWAY
        return self._appearance.claim(candidate, course.last_sure, away)

    def _search_far(self, frame: Frame, taken: Taken) -> Pick | None:
        """Search all around a target that has just vanished, or the next tile for a hidden one."""
        searcher, course = self._searcher, self._course
        may_leap = self._settings.search_frame and (course.fast or not self._identity.doubt)
        if may_leap and not (self._unseen or self._lost):
            around = (course.box.moved(way * course.box.size) for way in _AROUND)
            tiles = [searcher.search(frame, searcher.anywhere, box) for box in around]
        elif self._redetecting:
            self._tiles = self._tiles or searcher.tiles(frame, course.last_sure)
            tiles = [searcher.search_tile(frame, self._tiles.next())]
            if self._unseen % 2:  # most targets come back where they went
                tiles.append(searcher.search(frame, searcher.anywhere, course.last_sure))
        else:
            return None
        if not (lead := self._lead_in(tiles, taken)):
            return None
        pick = self._pick_far(searcher.search(frame, searcher.large, lead), lead, taken)
        others = taken.within(pick.candidate.box)
        if self._could_be(pick.candidate) and _shows(
            pick, self._settings.found_above, frame, others
        ):
            return pick
        if self._out_of_reach(pick.candidate):
            self._distractors.start(pick.candidate, others)
        return None

    def _out_of_reach(self, far: Candidate) -> bool:
        return not self._cut_since and self._course.beyond_reach(far.box, self._unseen)

    def _could_be(self, far: Candidate) -> bool:
        """Whether a candidate away from the last box is enough like the target, for its place."""
        course, identity = self._course, self._identity
        level = identity.level_of(far, self._appearance.discolouring(far))
        if not (self._unseen or self._lost):
            return identity.is_clear(level, fast=course.fast)
        if course.left_frame and self._out_of_reach(far):
            return False
        return identity.is_plausible(
            level, 0 if self._cut_since else course.implausibility(far.box)
        )

    def _pick_far(self, scores: ScoreMap, expected: Box, taken: Taken) -> Pick:
        pick = self._choose(scores, expected, taken)
        self._distractors.apply(pick.matching, taken.within(scores.region), sure=False)
        return pick

    def _lead_in(self, tiles: list[ScoreMap], taken: Taken) -> Box | None:
        """Where these tiles show something that deserves a closer search."""
        course, last = self._course, self._course.last_sure
        found = [self._pick_far(scores, last, taken).candidate for scores in tiles]
        best = max(found, key=lambda candidate: candidate.odds)
        if best.probability < _LEAD_ABOVE or best.box.overlap(course.box) >= 0.3:
            return None
        return course.bounds.around(*best.box.centre, *last.towards(best.box, 0.5)[2:])

    def _strays(self, target: Candidate) -> bool:
        """Whether it is much further from the prediction than the target has lately been."""
        return distance(target.box, self._course.expected) > 1 + 3 * self._course.stray

    def _is_ambiguous(self, pick: Pick) -> bool:
        target = pick.candidate
        return (
            self._met
            or target.share < 0.8
            or pick.evidence < 1.5
            or self._strays(target)
            or self._distractors.crossing(target.box, 0.25)
        )

    def _question(self, target: Candidate, *, cut: bool, jumped: bool) -> None:
        """Raise the doubt that this frame calls for, if any."""
        course, distractors = self._course, self._distractors
        crossed = self._met or distractors.crossing(target.box, 0.5)
        crossed, self._met = crossed or (self._unseen > 0 and distractors.entangled), False
        moved = jumped or self._strays(target)
        if crossed:
            self._identity.question(Doubt.CROSSED)
        elif self._lost or (moved and not course.fast):
            self._identity.question(Doubt.CONTESTED)
        elif cut or self._unseen >= _DOUBT_AFTER:
            self._identity.question(Doubt.HIDDEN)

    def _follow(self, frame: Frame, pick: Pick, *, jumped: bool) -> None:
        settings, score = self._settings, logistic(pick.evidence)
        target = self._searcher.refined(pick.candidate)
        self._course.follow(target, unbroken=not self._unseen, jumped=jumped)
        discolouring = self._appearance.discolouring(target) if self._identity.doubt else 0.0
        level = self._identity.level_of(target, discolouring)
        level += self._course.allowance if self._identity.doubt else 0
        look_alike = max(self._distractors.level, pick.matching.strongest_beside(target))
        self._identity.observe(level, self._course.box.size, look_alike)
        # A target that strays far in a frame also changes much in one.
        self._unlearnt += 1 + 6 * max(0.0, distance(target.box, self._course.expected) - 0.15)
        due = self._unlearnt >= settings.learn_every
        if due and score >= settings.learn_above and self._identity.allows_learning:
            self._searcher.update(frame, target)
            self._appearance.update(target)
            self._identity.note_update()
            self._shots.remember()
            self._unlearnt = 0
        self._size = self._next_size(target, score)
        self._unseen, self._lost = 0, False
        if not self._identity.doubt:
            self._course.last_sure, self._tiles, self._cut_since = self._course.box, None, False

    def _next_size(self, target: Candidate, score: float) -> SearchSize:
        """Choose the next search size. A filter update needs at least the middle size."""
        settings, searcher = self._settings, self._searcher
        strayed = distance(self._course.box, self._course.expected)
        if score < settings.narrow_above or strayed >= 0.4 or self._course.stray > 0.2:
            return searcher.large
        learning = self._unlearnt + 1 >= settings.learn_every
        long = max(target.crop_box[2:]) > 0.75 * searcher.small.grid.search
        if learning or long or score < settings.tight_above or strayed >= 0.15:
            return searcher.middle
        return searcher.small

    def _coast(self, faint: Candidate) -> None:
        self._size, self._unseen = self._searcher.large, self._unseen + 1
        self._lost |= self._unseen > self._settings.lost_after
        if self._unseen <= 8:  # after that, where it is expected says little
            self._distractors.meet(self._course.expected)
        self._identity.miss()
        self._course.coast(faint, lost=self._lost)


def _shows(pick: Pick, bar: float, frame: Frame, others: list[Box]) -> bool:
    """Whether the pick has this score, is largely in the frame, and is on no other target."""
    box, whole = pick.candidate.box, Box(0, 0, frame.width, frame.height)
    return (
        logistic(pick.evidence) >= bar
        and box.shared_area(whole) >= 0.3 * min(box.area, whole.area)
        and all(box.overlap(other) <= _CONFLICT for other in others)
    )


def _followed_part(box: Box, frame: Frame) -> Box:
    """A box that is mostly outside the frame is followed by the part inside, and moves with it."""
    corners = np.clip([box[:2], np.add(box[:2], box[2:])], 0, (frame.width, frame.height))
    inside = Box.bounding(corners)
    return inside if inside.area < 0.55 * box.area and min(inside[2:]) >= 1 else box


def _whole(box: Box, part: Box) -> Box:
    """The box of which this one is that part, in shares."""
    width, height = box.width / part.width, box.height / part.height
    return Box(box.x - part.x * width, box.y - part.y * height, width, height)


def _unit_window(box: Box) -> Window:
    """Coordinates in which the box runs from 0 to 1."""
    return Window(*box, side=1)


OFFERED = {"default": Method(DefaultMethod, DefaultSettings(), WEIGHTS)}
