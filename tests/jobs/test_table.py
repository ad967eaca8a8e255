import pytest

from keepsight import Box, InputError
from keepsight.jobs.table import read_batch_table

BOX = Box(1, 2, 3, 4)


@pytest.fixture
def read(tmp_path):
    def read(text):
        (path := tmp_path / "table.csv").write_text(text)
        found = read_batch_table(path).items()
        return {video.name: {t.name: t.boxes for t in targets} for video, targets in found}

    return read


@pytest.mark.parametrize("name", ["#7", "# 7", "#"])
def test_a_name_may_start_like_a_comment(read, name):
    text = f'target,video,box\n# checked in 2024, twice\n#done\n{name},a.mp4,"1,2,3,4"\n'
    assert read(text) == {"a.mp4": {name: {0: BOX}}}


@pytest.mark.parametrize(
    "title", ["frame_idx", "frame_num", "keyframe", "Frame No.", "Start frame (from 0)", "frame #"]
)
def test_names_of_the_frame_column(read, capsys, title):
    assert read(f"video,x,y,w,h,{title}\na.mp4,1,2,3,4,7") == {"a.mp4": {"1": {7: BOX}}}
    assert capsys.readouterr().err == ""


def test_unused_columns_are_named(read, capsys):
    text = "video,x,y,w,h,frame,keyframe,Fraem,\na.mp4,1,2,3,4,7,1,9,"
    assert read(text) == {"a.mp4": {"1": {7: BOX}}}
    assert capsys.readouterr().err.endswith("table.csv: 'keyframe', 'Fraem'\n")


def test_corners_win_over_the_size_of_the_picture(read):
    text = "filename,width,height,xmin,ymin,xmax,ymax\na.mp4,640,480,1,2,4,6"
    assert read(text) == {"a.mp4": {"1": {0: BOX}}}


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ('a,a.mp4,1 2 3 4,"6 inch\nb,b.mp4,1 2 3 4', "line 2 opens a quote"),
        ("#7,a.mp4", "line 2: a box needs"),
    ],
)
def test_no_row_is_dropped(read, rows, cause):
    with pytest.raises(InputError, match=cause):
        read(f"target,video,box,note\n{rows}")
