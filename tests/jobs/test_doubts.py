"""The doubtful ranges of a track, and their summary."""

import re

from hypothesis import given
from hypothesis import strategies as st

from keepsight import Box, Estimate, Status, doubtful
from keepsight.formats.track_file import ABSENT, Row
from keepsight.jobs.doubts import summary

BOX = Box(1, 1, 9, 9)
# A track is a text with a letter for each frame. Small letters are doubtful, and G and A are given.
ESTIMATES = {
    "T": Estimate(BOX, 0.9, Status.TRACKING),
    "H": Estimate(BOX, 0.5, Status.TRACKING),
    "G": Estimate.given(BOX),
    "A": ABSENT,
    "u": Estimate(BOX, 0.499, Status.TRACKING),
    "o": Estimate(BOX, 0.7, Status.OCCLUDED),
    "l": Estimate(BOX, 0.1, Status.LOST),
}
runs = st.builds(str.__mul__, st.sampled_from([*ESTIMATES, "T", "T"]), st.integers(1, 7))
tracks = st.dictionaries(st.sampled_from("abc"), st.lists(runs, max_size=12).map("".join))


def rows_of(texts):
    return [
        Row(frame, None, name, ESTIMATES[letter], letter in "GA")
        for name, text in texts.items()
        for frame, letter in enumerate(text)
    ]


@given(tracks, st.randoms(use_true_random=True))
def test_the_ranges_are_those_that_a_regular_expression_finds(texts, random):
    expected = {
        (name, range(*match.span()), min(ESTIMATES[n].confidence for n in match[0] if n.islower()))
        for name, text in texts.items()
        for match in re.finditer("[a-z]([TH]{0,5}[a-z])*", text)
    }
    random.shuffle(rows := rows_of(texts))
    found = doubtful(iter(rows))
    assert (set(found), len(found)) == (expected, len(expected))
    worst = [(each.confidence, -len(each.frames)) for each in found]
    assert worst == sorted(worst)


def test_a_range_goes_over_five_trusted_frames_but_not_six_or_a_given_one():
    found = doubtful(rows_of({"car": "GuTTTTTuTTTTTTlGu"}))
    assert [each.frames for each in found] == [range(14, 15), range(1, 8), range(16, 17)]
    assert found[0]._asdict() == {"target": "car", "frames": range(14, 15), "confidence": 0.1}


def test_a_confidence_is_judged_as_the_csv_has_it():
    assert doubtful([Row(0, None, "car", Estimate(BOX, 0.4996, Status.TRACKING), False)]) == []


def test_the_summary_is_a_few_lines_however_many_ranges_there_are():
    lines = summary((f"t{n % 40}", range(n, n + 2)) for n in range(400))
    assert lines[0] == "t0: check frames 0-1, 40-41, 80-81 and 7 more"
    assert (len(lines), lines[-1].endswith(": 35")) == (6, True)
    assert summary([]) == []
