"""Picture files with several pages."""

import io

import pytest
from helpers import read_rows, write_pages, write_pictures, write_video
from PIL import Image, TiffImagePlugin
from squares import find_square, square_at, squares

from keepsight import DamagedVideoError, read_video

PATH = list(map(square_at, range(6)))
FORMS = {
    "a.tif": {},
    "packed.tiff": {"compression": "tiff_lzw"},
    "a.png": {},
    "a.apng": {},
    "a.webp": {"lossless": True},
    "a.gif": {},
    "no-delay.gif": {"optimize": False},
}


@pytest.mark.parametrize("name", FORMS)
def test_each_page_is_a_frame(tmp_path, name):
    video = read_video(write_pages(tmp_path / name, squares(6), **FORMS[name]))
    assert (list(map(find_square, video)), video.length()) == (PATH, 6)


def test_each_page_gets_a_row(run, tmp_path):
    path = write_pages(tmp_path / "a.tif", squares(6))
    outputs = "-o", tmp_path / "t.csv", "--render", tmp_path / "a.mp4"
    assert run("track", path, "--box=33,40,20,20@3", *outputs)[0] == 0
    assert len(read_rows(tmp_path / "t.csv")) == read_video(tmp_path / "a.mp4").length() == 6


@pytest.mark.parametrize("name", ["a.png", "a.webp", "a.gif"])
def test_an_animation_has_its_times(tmp_path, name):
    video = read_video(write_pages(tmp_path / name, squares(4), duration=[40, 40, 200, 40]))
    assert [time for time, _ in video.timed()] == pytest.approx([0, 0.04, 0.08, 0.28])
    assert video.rate == 25


def test_previews_are_no_frames(tmp_path):
    poster = write_pages(tmp_path / "a.png", squares(6), default_image=True)
    assert list(map(find_square, read_video(poster))) == PATH[1:]
    photograph = write_pages(tmp_path / "a.jpg", squares(2), format="MPO")
    assert read_video(photograph).length() == 1
    with TiffImagePlugin.AppendingTiffWriter(stack := io.BytesIO()) as file:
        for picture in map(Image.fromarray, squares(6)):
            for page, kind in ((picture, 0), (picture.reduce(4), 1)):
                page.save(file, "TIFF", tiffinfo={254: kind})
                file.newFrame()
    (tmp_path / "a.tif").write_bytes(stack.getvalue())
    assert list(map(find_square, read_video(tmp_path / "a.tif"))) == PATH


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.gif"])
def test_a_cut_file_gives_its_pages_and_then_says_so(tmp_path, name):
    frames = [
        frame >> (number % 2) | (frame == 255) * frame for number, frame in enumerate(squares(6))
    ]
    path, found = write_pages(tmp_path / name, frames), []
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    with pytest.raises(DamagedVideoError, match=name):
        found.extend(map(find_square, read_video(path)))
    assert found == PATH[:3]


def test_pages_inside_a_folder_are_not_dropped_silently(tmp_path):
    write_pages(write_pictures(tmp_path, squares(2)) / "stack.tif", squares(6))
    with pytest.raises(DamagedVideoError, match=r"stack\.tif has 6 pages"):
        list(read_video(tmp_path))


def test_a_video_that_is_named_as_a_gif(tmp_path):
    path = write_video(tmp_path / "a.mp4", squares(6)).rename(tmp_path / "a.gif")
    assert list(map(find_square, read_video(path))) == PATH
