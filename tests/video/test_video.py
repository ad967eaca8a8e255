import av
import numpy as np
import pytest
from helpers import write_pictures, write_video, write_with_still
from PIL import Image

from keepsight import DamagedVideoError, InputError, read_video
from keepsight.video.decoding import video_stream


def counting(count=30):
    """Each frame's gray level tells its number, and its top left corner is red."""
    frames = [np.full((48, 64, 3), 20 + 7 * number, np.uint8) for number in range(count)]
    for frame in frames:
        frame[:16, :16] = 0, 0, 255
    return frames


def number_shown(pixels):
    return round((pixels[30:40, 30:40].mean() - 20) / 7)


def read_until_fault(path):
    frames = []
    with pytest.raises(DamagedVideoError) as fault:
        frames.extend(read_video(path).numbered())
    return frames, str(fault.value)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "clip:1.mp4", "100%d.mp4", "視頻.mp4"])
def test_frames_come_in_order_with_true_times(tmp_path, monkeypatch, name):
    stamps = [40 * n if n < 15 else 600 + 120 * (n - 15) for n in range(30)]
    write_video(tmp_path / name, counting(), stamps=stamps)
    monkeypatch.chdir(tmp_path)
    video = read_video(name)
    times, frames = zip(*video.timed(), strict=True)
    assert list(map(number_shown, frames)) == list(range(30))
    assert times == pytest.approx(np.divide(stamps, 1000), abs=1e-3)
    assert frames[0][4, 4].tolist() == pytest.approx([0, 0, 255], abs=8)
    assert video.length() == len(list(video)) == 30


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_display_matrix_is_applied(tmp_path, turns, mirrored):
    def prepare(stream):
        stream.set_display_rotation(90 * turns, hflip=mirrored)

    stored = counting(2)
    shown = next(iter(read_video(write_video(tmp_path / "a.mp4", stored, prepare=prepare))))
    expected = np.rot90(stored[0], turns)[:, :: -1 if mirrored else 1]
    assert shown.shape == expected.shape
    assert np.abs(shown.astype(int) - expected).mean() < 4


def test_ten_bits_and_odd_sizes(tmp_path):
    frames = [frame[:47, :63].copy() for frame in counting(5)]
    video = read_video(write_video(tmp_path / "a.mp4", frames, form="yuv444p10le"))
    assert [(number_shown(frame), frame.shape) for frame in video] == [
        (n, (47, 63, 3)) for n in range(5)
    ]


def test_frames_after_damage_keep_their_numbers(tmp_path):
    path = write_video(tmp_path / "a.mp4", counting(), options={"g": "1"})
    with av.open(path) as container:
        packet = list(container.demux())[12]
    content = bytearray(path.read_bytes())
    content[packet.pos : packet.pos + packet.size] = b"\xff" * packet.size
    path.write_bytes(content)
    frames, message = read_until_fault(path)
    assert [frame.number for frame in frames] == [n for n in range(30) if n != 12]
    assert all(
        frame.number == number_shown(frame.pixels) == round(frame.time * 25) for frame in frames
    )
    assert "did not decode (12)" in message


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_cut_file_gives_its_frames_and_then_says_so(tmp_path, clip, name):
    path = write_video(tmp_path / name, clip[0], options={"g": "1"})
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    frames, message = read_until_fault(path)
    assert 10 < len(frames) < 20
    assert "of 1.20 s" in message or "of 1.16 s" in message


@pytest.mark.parametrize(
    ("name", "content"), [("a.mp4", b""), ("a.mp4", b"x" * 999), ("a.txt", b"1,2,3,4\n" * 999)]
)
def test_what_is_no_video_is_refused(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        read_video(tmp_path / name)


@pytest.mark.parametrize("still_first", [True, False])
@pytest.mark.parametrize("name", ["a.mkv", "a.mp4", "a.avi"])
def test_a_still_stream_is_passed_over(tmp_path, name, still_first):
    video = read_video(write_with_still(tmp_path / name, counting(), still_first=still_first))
    assert list(map(number_shown, video)) == list(range(30))


@pytest.mark.parametrize(("name", "cover"), [("a.mp3", True), ("a.mp4", True), ("a.mkv", False)])
def test_sound_with_a_picture_is_refused(tmp_path, name, cover):
    path = write_with_still(tmp_path / name, [], sound=True, cover=cover)
    with pytest.raises(InputError, match="holds no video, only a still picture"):
        read_video(path)


def test_a_still_that_lasts_the_whole_file_is_passed_over(tmp_path):
    assert read_video(write_with_still(tmp_path / "a.mkv", counting(), lasts=30)).length() == 30
    with pytest.raises(InputError, match="only a still picture"):
        read_video(write_with_still(tmp_path / "b.mkv", [], sound=True, lasts=30))


def test_a_file_that_states_one_frame_may_have_more(tmp_path):
    """A fragmented MP4's header counts only its first fragment."""
    options = {"movflags": "frag_keyframe"}
    path = write_with_still(tmp_path / "a.mp4", counting(), sound=True, **options)
    assert list(map(number_shown, read_video(path))) == list(range(30))


def test_a_video_of_one_frame_is_read(tmp_path):
    assert len(list(read_video(write_video(tmp_path / "a.mp4", counting(1))))) == 1


@pytest.mark.parametrize(("variable", "threads"), [("3", 3), ("", 0), ("4,2", 0)])
def test_the_decoder_keeps_to_a_workers_share_of_the_cores(video, monkeypatch, variable, threads):
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    with av.open(video) as container:
        assert video_stream(container, video).cctx.thread_count == threads


def test_folder_is_read_in_natural_order_without_strays(tmp_path):
    write_pictures(tmp_path, counting(12), "cam_{}.PNG")
    for stray in (".DS_Store", "._cam_1.PNG", "notes.txt"):
        (tmp_path / stray).write_text("x")
    assert [(time, number_shown(frame)) for time, frame in read_video(tmp_path).timed()] == [
        (None, number) for number in range(12)
    ]


def test_broken_picture_keeps_its_number(tmp_path):
    (write_pictures(tmp_path, counting(4)) / "0002.jpg").write_text("x")
    frames, message = read_until_fault(tmp_path)
    assert [frame.number for frame in frames] == [0, 2, 3]
    assert "0002.jpg" in message


def test_pictures_are_upright_and_have_contrast(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(counting(1)[0][..., ::-1]).save(tmp_path / "a.jpg", exif=exif)
    (frame,) = read_video(tmp_path / "a.jpg")
    assert frame.shape == (64, 48, 3)
    assert frame[4, -4].tolist() == pytest.approx([0, 0, 255], abs=8)

    Image.fromarray(np.arange(4096, dtype=np.uint16).reshape(64, 64)).save(tmp_path / "b.png")
    (frame,) = read_video(tmp_path / "b.png")
    assert (frame.min(), frame.max()) == (0, 255)
