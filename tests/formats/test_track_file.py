import csv
import io
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from squares import find_square, square_at, write_squares

import keepsight
from keepsight import Box, Estimate, InputError, Row, Status, export, read_track
from keepsight.datasets.finding import find_sequences
from keepsight.formats.track_file import ABSENT
from keepsight.training.data.sources import read_source
from keepsight.training.data.sources.labels import files_under

CLEAN = """frame,time,target,x,y,width,height,angle,confidence,status,given
0,0.000000,'=1+1,30.5,40,20,20,,1.000,tracking,1
0,0.000000,"a, b; ""c\"\"",-3.25,1200.00,9.00,9.00,-12.5,0.125,occluded,0
1,1.001000,'=1+1,,,,,,0.000,lost,1
"""
ROWS = [
    Row(0, 0, "=1+1", Estimate.given(Box(30.5, 40, 20, 20)), True),
    Row(0, 0, 'a, b; "c"', Estimate(Box(-3.25, 1200, 9, 9), 0.125, Status.OCCLUDED, -12.5), False),
    Row(1, 1.001, "=1+1", ABSENT, True),
]


def saved(change=lambda table: table, cell=str, **dialect):
    table = change([list(map(cell, row)) for row in csv.reader(CLEAN.splitlines())])
    csv.writer(text := io.StringIO(), **dialect).writerows(table)
    return text.getvalue()


def german(cell):
    return f"{float(cell):g}".replace(".", ",") if re.fullmatch(r"[-.0-9]+", cell) else cell


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    def read(text, path=tmp_path_factory.mktemp("tracks") / "t.csv"):  # noqa: B008
        path.write_bytes(text.encode())
        return read_track(path)

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + saved(quoting=csv.QUOTE_ALL),
        "sep=;\r\n" + saved(cell=german, delimiter=";"),
        saved(cell=german),
        saved(delimiter="\t").replace("-", "\u2212"),
        saved(cell=lambda cell: cell.removeprefix("'")),
        saved(
            lambda t: [
                ["My track"],
                [],
                [name.title() for name in t[0]],
                t[3],
                [""] * 11,
                *t[2:0:-1],
            ]
        ),
        saved(lambda table: [["note", *row[::-1], ""] for row in table]),
        saved(
            lambda t: [t[0], *([*r[:9], r[9].upper(), str(r[10] == "1").upper()] for r in t[1:])]
        ),
    ],
)
def test_as_spreadsheets_save_it(read, text):
    assert read(text) == ROWS


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("frame,", "", "not a track CSV"),
        ("\n1,", "\n1.000,", "line 4: frame must be"),
        ("\n1,", "\n0,", "line 4: a second row"),
        ("\n1,", "\n99999999999,", "up to 20000000"),
        ("1200.00", '"1,200"', "line 3: 1,200 is ambiguous"),
        ("30.5", "30,5", "line 2 has 12 values"),
        ("30.5", "", "line 2: a box needs"),
        ("30.5", "30.Mai", "expected numbers"),
        ("0.125", "12.5", "from 0 to 1"),
        ("occluded", "hidden", "status must be"),
        ("occluded", "", "status must be"),
        (",lost,1\n", "", "line 4 has 9 values"),
        (",,,,,,0.000,lost", ",1,2,3,4,,0.000,lost", "line 4 has a box, but says"),
    ],
)
def test_what_is_unclear_is_refused(read, old, new, cause):
    with pytest.raises(InputError, match=cause):
        read(CLEAN.replace(old, new))


def with_notes(*notes):
    lines = zip(CLEAN.splitlines(), ["note", *notes], strict=True)
    return "".join(f"{line},{note}\n" for line, note in lines)


@pytest.mark.parametrize(
    "note", ['6" nail', '"two\nlines, here"', "a\u2028b\x0cc", '"6 inch" nail']
)
def test_a_note_loses_no_row(read, note):
    assert read(with_notes(note, "", note)) == ROWS


@pytest.mark.parametrize("later", ["", '"7 inch', '7 inch"'])
def test_a_stray_quote_is_refused(read, later):
    with pytest.raises(InputError, match="line 3 opens a quote"):
        read(with_notes("", '"6 inch', later))


@given(st.text("=+-@'\",;#|\t é1", min_size=1).map(str.strip).filter(bool), st.floats(-1e4, 1e4))
def test_names_and_given_boxes_come_back(tmp_path_factory, name, x):
    row = Row(3, None, name, Estimate.given(Box(round(x, 6), 2, 3, 4)), True)
    path = export([row], "csv", tmp_path_factory.getbasetemp() / "names.csv").path
    assert read_track(path) == [row]
    assert list(csv.reader(path.read_text("utf-8").splitlines()))[1][2][0] not in "=+-@"


@given(st.integers(0, len(CLEAN)), st.integers(0, 9), st.text('019.,;"\n-e\0x', max_size=4))
def test_any_damage_gives_rows_or_one_line(read, start, length, text):
    try:
        outcome = [row.frame >= 0 for row in read(CLEAN[:start] + text + CLEAN[start + length :])]
    except InputError as error:
        outcome = ["\n" not in str(error)]
    assert set(outcome) == {True}


def test_evaluate_and_train_accept_it(tmp_path):
    write_squares(tmp_path / "set/clip.mp4", 10)

    def row(frame, name, box, status=Status.TRACKING):
        return Row(frame, None, name, Estimate(box, 0.5, status), False)

    corner = [row(frame, "<b>", Box(0, 0, 9, 9)) for frame in range(10)]
    square = [row(frame, "=1+1", square_at(frame)) for frame in range(2, 8)]
    unsure = [row(8, "=1+1", Box(0, 0, 5, 5), Status.LOST), Row(9, None, "=1+1", ABSENT, True)]
    export(corner + square + unsure, "csv", tmp_path / "set/clip.csv")
    first, second = find_sequences(tmp_path / "set")
    assert (first.name, second.name) == ("clip.<b>", "clip.=1+1")
    assert np.flatnonzero(~np.isnan(second.load().truth[:, 0])).tolist() == list(range(2, 8))

    (tmp_path / "other").mkdir()
    export(corner + square[:3], "csv", tmp_path / "other/clip.csv")
    scores = keepsight.evaluate(tmp_path / "set", {}, results=[tmp_path / "other"], workers=1)
    success = {
        name: each["success"] for name, each in scores["trackers"]["other"]["sequences"].items()
    }
    assert success == pytest.approx({"clip.<b>": 20 / 21, "clip.=1+1": 10 / 21})

    labelled = read_source(tmp_path / "set", files_under(tmp_path / "set"))
    pairs = [
        (find_square(picture), label.box) for picture, (label,) in labelled if "=" in label.track
    ]
    assert pairs == [(square_at(frame),) * 2 for frame in range(2, 8)]
