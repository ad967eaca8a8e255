import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keepsight import InputError
from keepsight.formats.box_file import read_boxes

NONE = [np.nan] * 4
BOXES = [[1.5, 2, 30, 40], [5, 6, 70, 80]]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("boxes") / "truth.txt"

    def read(text, frames=None):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_boxes(path, frames)

    return read


@given(
    st.lists(
        st.tuples(st.floats(-99, 99), st.floats(-99, 99), st.floats(1, 99), st.floats(1, 99)),
        min_size=1,
        max_size=5,
    ),
    st.sampled_from([",", "\t", " ", ";", ", ", "  ", "|"]),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    st.sampled_from(["", "\ufeff", "Tracker run 3\n\n", "# boxes\n"]),
    st.booleans(),
)
def test_any_style_reads_alike(read, boxes, separator, ending, title, header):
    rows = [("X", "Y", "Width", "Height")] * header + boxes
    text = title + "".join(separator.join(map(str, row)) + ending for row in rows)
    assert read(text).tolist() == read(text, len(boxes)).tolist() == list(map(list, boxes))


@given(st.text('0123456789,;.\t \n\n-exnam#"', max_size=40), st.sampled_from([None, 2]))
def test_any_text_gives_boxes_or_a_named_error(read, text, frames):
    try:
        outcome = read(text, frames).shape[1] == 4
    except InputError as error:
        outcome = "truth.txt" in str(error)
    assert outcome


@pytest.mark.parametrize(
    "text",
    [
        "1,5;2;30;40\n5;6;70;80",
        "1,5\t2\t30\t40\n5\t6\t70\t80",
        '"1.5","2","30","40"\n"5","6","70","80"',
        "1.5,2,30,40,\n,,,\n5,6,70,80,\n,,,\n",
        "1.5,2,30,40\n5\t6\t70\t80",
        "frame,h,w,x,y\n0,40,30,1.5,2\n1,80,70,5,6",
        'x (px);y (px);w;h;note\n1,5;2;30;40;"a; b"\n5;6;70;80;',
        "xmin,ymin,xmax,ymax\n1.5,2,31.5,42\n5,6,75,86",
        "cx,cy,w,h\n16.5,22,30,40\n40,46,70,80",
        "1.5,2,31.5,2,31.5,42,1.5,42\n5,46,40,6,75,46,40,86",
    ],
)
def test_other_forms(read, text):
    assert read(text, 2).tolist() == BOXES


@pytest.mark.parametrize(
    "row", ["NaN,NaN,NaN,NaN", "nan", "0,0,0,0", "0", "", ",,,", "-1,-1,-1,-1"]
)
def test_rows_with_no_target(read, row):
    np.testing.assert_equal(read(f"1.5,2,30,40\n{row}\n5,6,70,80\n", 3), [BOXES[0], NONE, BOXES[1]])


def test_vot_masks(read):
    # In a 4x3 rectangle: the middle two pixels of row 1; and nothing.
    np.testing.assert_equal(read("m10,20,4,3,5,2,5\nm0,0,0,0,0"), [[11, 21, 2, 1], NONE])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,2,3,4\n1,2,3,4", "truth.txt has 2 rows of boxes, but there are 3 frames"),
        ("1,2,3,4\n1,2,3,4\n\n\n\n", "2 rows of boxes, but there are 3"),
        ("1,2,3,4\n" * 4, "4 rows of boxes, but there are 3"),
        ("1,2,3,4\n1,2,3\n1,2,3,4", "line 2 has 3 values"),
        ("1,2,3,4\n1,2,x,4\n1,2,3,4", "line 2: expected numbers"),
        ("1,2,3o,4\n1,2,3,4\n1,2,3,4", "line 1: expected numbers"),
        ("0,1,2,3,4\n" * 3, "5 values"),
        ("1,2,3,4,5,6\n" * 3, "6 values"),
        ("1.200;2,5;3;4\n" * 3, "1.200 is ambiguous"),
        ("#DIV/0!,2,3,4\n" * 3, "line 1: expected numbers"),
        ('x,y,w,h\n"1,200",2,3,4', "1,200 is ambiguous"),
        ("", "no boxes"),
        ("1,2,3,4".encode("utf-16"), "UTF-8"),
    ],
)
def test_faults_are_named(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text, 3)


@pytest.mark.parametrize(
    "text",
    [
        "frame,x,y,w,h\n2,5,6,70,80\n0,1.5,2,30,40",
        "frame,x,y,w,h,\nimg3.jpg,5,6,70,80\nimg1.jpg,1.5,2,30,40",
        "Frame No;x;y;w;h\n3;5;6;70;80\n1;1,5;2;30;40",
        "id,frame_idx,x,y,w,h\n7,0,1.5,2,30,40\n8,1,,,,\n9,2,5,6,70,80",
        "# frame x y w h\n0\t1.5\t2\t30\t40\n# 1 9 9 9 9\n2\t5\t6\t70\t80",
        "1,1,2.5,3,30,40,1,-1,-1,-1\n3,1,6,7,70,80,1,-1,-1,-1",
        "1,4,2.5,3,30,40,1,1,0.5\n3,4,6,7,70,80,1,1,1",
        "1,4,2.5,3,30,40,1,4.48,5.5,0\n3,4,6,7,70,80,1,4.4,5.6,0",
        "1 4 2.5 3 30 40 0.9 2\n3 4 6 7 70 80 0.8 2",
        "frame,id,bb_left,bb_top,bb_width,bb_height,conf,x,y,z\n"
        "1,1,2.5,3,30,40,87,-1,-1,-1\n3,1,6,7,70,80,95,-1,-1,-1",
    ],
)
def test_numbered_rows_go_by_frame(read, text):
    np.testing.assert_equal(read(text, 3), [BOXES[0], NONE, BOXES[1]])


@pytest.mark.parametrize(
    ("row", "box"),
    [("0,10,20,10,20,30,0,30", [0, 10, 20, 20]), ("1,1,9,1,12,5,9,9,1,9", [1, 1, 11, 8])],
)
def test_polygons_are_not_taken_for_mot(read, row, box):
    assert read(row).tolist() == [box]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("frame,x,y,w,h\n1,1,2,3,4\n2,1,2,3,4", "from 0 or from 1"),
        ("frame,x,y,w,h\n0,1,2,3,4\n3,1,2,3,4", "past the end"),
        ("frame,x,y,w,h\n0,1,2,3,4\n0,1,2,3,4", "line 3: a second row"),
        ("frame,id,x,y,w,h\n0,1,1,2,3,4\n0,2,1,2,3,4", "2 targets"),
        ("0,1,2,3,4\nframe,x,y,w,h\n1,1,2,3,4", "line 1 is a row above the header"),
        ("0,1,6,166,42,26,1,-1,-1,-1", "counts frames from 1"),
        ("frame,x,y,w\n0,1,2,3\n1,1,2,3\n2,1,2,3", "has a frame column"),
        ("frame,target,x,y,w,h\n0,a,1,2,3,4\n1,b,1,2,3,4", "2 targets"),
        ("frame;x;y;w;h\n0;1;1.006;3;4\n1;1,5;2;3;4", "line 2: 1.006 is ambiguous"),
        ("1\n1,2,3,4\n2", "line 3 marks a failure"),
    ],
)
def test_unclear_frames_are_refused(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text, 3)


def test_a_name_may_start_like_a_comment(read):
    assert read("name,x,y,w,h\n#7,1.5,2,30,40\n#7,5,6,70,80").tolist() == BOXES
