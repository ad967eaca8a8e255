"""Datumaro and Label Studio's SDK write files for the readers too, in `export_readers_check.py`."""

import json
import shutil
import time
import zipfile
from contextlib import closing

import pytest
import yaml
from helpers import read_rows, write_boxes, write_pictures
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from squares import OLD_TRACK, find_square, square_at, squares, write_squares

import keepsight
from keepsight import Estimate, InputError, Row, Target, export, read_labels, read_track
from keepsight.annotate.session import Session
from keepsight.formats import FORMATS, source
from keepsight.formats.track_file import ABSENT
from keepsight.jobs.labels_file import Store
from keepsight.tracker import TrackerConfig

LENGTH = 24


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_squares(tmp_path_factory.mktemp("labels") / "clip.mp4", LENGTH)


@pytest.fixture(autouse=True)
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(name, content):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    return write


@pytest.fixture
def convert(run, clip, tmp_path):
    def convert(labels, form, *options, video=clip):
        out = tmp_path / f"{len(list(tmp_path.iterdir()))}{'.csv' * (form == 'csv')}"
        status, _, errors = run(
            "convert", labels, "--video", video, "--to", form, "-o", out, *options
        )
        assert status == 0, errors
        return out

    return convert


def facts(targets):
    return {t.name: (t.category, t.boxes, list(t.absent)) for t in targets}


def at(*frames):
    return {frame: square_at(frame) for frame in frames}


def cvat_box(frame, keyframe=1, outside=0, inner="", more=""):
    x = 30 + frame
    return (
        f'<box frame="{frame}" keyframe="{keyframe}" outside="{outside}" occluded="0" {more}'
        f' xtl="{x}.00" ytl="40.00" xbr="{x + 20}.00" ybr="60.00">{inner}</box>'
    )


def cvat(body, length=LENGTH, width=160):
    return (
        f"<annotations><version>1.1</version><meta><task><size>{length}</size>"
        f"<mode>interpolation</mode><start_frame>0</start_frame>"
        f"<stop_frame>{length - 1}</stop_frame>"
        "<labels><label><name>zebra</name></label><label><name>ant</name></label></labels>"
        f"<original_size><width>{width}</width><height>96</height></original_size>"
        f"</task></meta>{body}</annotations>"
    )


KEYFRAMES = cvat(
    '<track id="7" label="ant">'
    + cvat_box(2, inner='<attribute name="colour">red</attribute>')
    + cvat_box(3, keyframe=0)
    + cvat_box(6)
    + cvat_box(10, outside=1)
    + cvat_box(15)
    + '</track><track id="8" label="ant"><polygon frame="1" points="1,1;5,1;5,5"/></track>'
)
ANT = {"7": ("ant", at(2, 6, 15), [range(2), range(10, 15)])}


def mot(tracks):
    rows = sorted((frame, number) for number, frames in tracks.items() for frame in frames)
    return "".join(f"{n + 1},{number},{31 + n},41,20,20,1,-1,-1,-1\n" for n, number in rows)


def rows_of(name, frames, category):
    estimates = {n: Estimate.given(square_at(n)) if n in frames else ABSENT for n in range(LENGTH)}
    return [Row(n, n / 25, name, each, True, category) for n, each in estimates.items()]


def test_cvat_keyframes_and_what_is_left_out(write, clip, capsys):
    found = read_labels(write("a.xml", KEYFRAMES), video=clip)
    assert (facts(found), found.ids) == (ANT, {"7": 7})
    assert found.class_numbers == {"zebra": 0, "ant": 1}
    assert capsys.readouterr().err.endswith(": polygons and other shapes (1), attributes (1)\n")


def test_a_turned_box_gives_the_box_around_it(write):
    box = '<box frame="0" xtl="10" ytl="20" xbr="50" ybr="30" rotation="90"/>'
    (target,) = read_labels(write("a.xml", cvat(f'<track id="1" label="a">{box}</track>')))
    assert target.boxes == {0: (25, 5, 10, 40)}


@pytest.mark.parametrize("form", ["csv", "cvat", "label-studio"])
def test_keyframes_stay_keyframes(write, clip, convert, fails, form):
    converted = convert(write("a.xml", KEYFRAMES), form)
    assert facts(read_labels(converted, video=clip)) == ANT
    for other in ("otb", "mot", "coco", "yolo"):
        fails("track --boxes", "convert", converted, "--video", clip, "--to", other, "-o", "x")


def test_track_fills_in_between_keyframes(write, clip, run, fails, tmp_path):
    labels = write("a.xml", KEYFRAMES)
    more = ["--method=kcf", "--box=7=43,40,20,20@13", "--box=9,9,20,20", "--export=mot=out"]
    assert run("track", clip, "--boxes", labels, "-o", "t.csv", *more)[0] == 0
    rows = [row for row in read_track("t.csv") if row.target == "7"]
    assert [row.frame for row in rows if row.absent] == [0, 1, 10, 11, 12]
    assert [row.frame for row in rows if row.given and not row.absent] == [2, 6, 13, 15]
    assert all(abs(r.estimate.box.x - 30 - r.frame) < 3 for r in rows if not r.absent)
    assert {row.category for row in rows} == {"ant"}
    assert "3,7,33,41,20,20,1,2,1" in (tmp_path / "out/gt/gt.txt").read_text().split()
    again = read_labels("t.csv", video=clip)
    assert facts(again)["7"] == ("ant", at(2, 6, 13, 15), [range(2), range(10, 13)])
    assert again.rows == [row for row in read_track("t.csv") if not row.given]
    fails("would overwrite the input", "track", clip, "--boxes=t.csv", "-o", "t.csv")
    assert labels.read_text() == KEYFRAMES
    assert (
        run("track", clip, "--boxes", labels, "--frames=5-7", "--method=kcf", "-o", "u.csv")[0] == 0
    )
    assert [row.given for row in read_track("u.csv")] == [False, True, False]


@pytest.mark.parametrize("form", [form for form in FORMATS if form != "yolo"])
@settings(max_examples=8)
@given(st.sets(st.integers(0, LENGTH - 1), max_size=5), st.booleans())
def test_a_trip_out_and_in(clip, tmp_path_factory, form, gaps, zipped):
    frames = set(range(LENGTH)) - gaps
    rows = rows_of("=<é>", frames, "-no") + rows_of("b", range(5, 9), "car")
    folder = tmp_path_factory.mktemp("trip")
    ids, numbers = {"=<é>": 12, "b": 3}, {"car": 0, "-no": 2}
    path = folder / ("t.csv" if form == "csv" else form)
    export(rows, form, path, video=clip, ids=ids, class_numbers=numbers)
    found = read_labels(
        shutil.make_archive(f"{folder}z", "zip", folder) if zipped else path, video=clip
    )
    first, second = found
    assert (first.name, first.category, first.boxes) == ("=<é>", "-no", at(*frames))
    assert {frame for absence in first.absent for frame in absence} == gaps
    assert facts([second]) == {"b": ("car", at(5, 6, 7, 8), [range(5), range(9, LENGTH)])}
    assert form == "csv" or found.ids == ids
    assert form in ("csv", "otb") or found.class_numbers.items() >= numbers.items()


def test_only_a_sparse_track_is_filled_in(write, clip):
    text = mot({3: [2, 3, 4, 5, 8, 9, 10], 5: [0, 10, 20], 9: [4]}) + "16,5,0,0,0,0,1,-1,-1,-1\n"
    assert facts(read_labels(write("r.txt", text), video=clip)) == {
        "3": ("object", at(2, 3, 4, 5, 8, 9, 10), [range(2), range(6, 8), range(11, LENGTH)]),
        "5": ("object", at(0, 10, 20), [range(15, 16)]),
        "9": ("object", at(4), [range(4), range(5, LENGTH)]),
    }


def test_box_files(write, clip, tmp_path):
    boxes = [(0, 0, 0, 0), ["nan"] * 4, *map(square_at, range(2, LENGTH))]
    found = read_labels(write_boxes(tmp_path / "a.txt", boxes, "\t"), video=clip)
    assert facts(found) == {"1": ("object", at(*range(2, LENGTH)), [range(2)])}
    assert facts(read_labels(write("b.txt", "30,40,20,20"), video=clip)) == {
        "1": ("object", at(0), [])
    }
    table = write("c.csv", "Frame;Target;x;y;w;h;Label\n0;a;30;40;20;20;cat\n9;a;39;40;20;20;cat")
    assert facts(read_labels(table, video=clip)) == {"a": ("cat", at(0, 9), [])}


def test_ids_and_class_numbers_cross_formats(write, convert):
    truth = "".join(f"{n},{i},31,41,20,20,1,{c},1\n" for n in (1, 2) for i, c in ((4, 3), (9, 1)))
    coco = convert(write("gt.txt", truth), "coco")
    content = json.loads((coco / "annotations/instances_train.json").read_text())
    pairs = {
        (each["attributes"]["track_id"], each["category_id"]) for each in content["annotations"]
    }
    assert pairs == {(4, 3), (9, 1)}
    assert (convert(convert(coco, "cvat"), "mot") / "gt/gt.txt").read_text() == truth
    assert (convert(convert(coco, "csv"), "mot") / "gt/gt.txt").read_text() == truth


@pytest.mark.parametrize("listed", ["bus, no ,car", "data.yaml"])
def test_classes_fix_the_numbers(write, clip, convert, fails, listed):
    write("data.yaml", "nc: 3\nnames: [bus, no, car]")
    table = export(rows_of("a", range(LENGTH), "car"), "csv", "t.csv").path
    yolo = convert(table, "yolo", "--classes", listed)
    assert yaml.safe_load((yolo / "data.yaml").read_text())["names"] == {
        0: "bus",
        1: "no",
        2: "car",
    }
    assert {path.read_text()[0] for path in yolo.glob("labels/*/*")} == {"2"}
    options = ["--video", clip, "--to=yolo", "-o", "x", "--classes", listed, "--class=van"]
    fails("'van' is not in --classes", "convert", table, *options)


@pytest.mark.parametrize(
    ("name", "ends", "expected"),
    [
        ("frame_{0:06}", ["", ""], {"1": ("b", at(3), [])}),
        ("clip_{1}", [" 0.9", " 0.8"], {"1": ("b", at(3), [])}),
        ("clip_{1}", [" 5", " 5"], {"5": ("b", at(3, 4), [range(3), range(5, LENGTH)])}),
        ("clip_{1}", [" 0.9 5", " 0.8 5"], {"5": ("b", at(3, 4), [range(3), range(5, LENGTH)])}),
    ],
)
def test_yolo(write, clip, name, ends, expected):
    described = write("set/data.yaml", "names:\n  0: a\n  1: b")
    for frame, end in enumerate(ends, 3):
        row = f"1 {(40 + frame) / 160:.6f} {50 / 96:.6f} 0.125 {20 / 96:.6f}{end}\n"
        file = write(f"set/labels/train/{name.format(frame, frame + 1)}.txt", row)
    for path in (described, described.parent, file.parent):
        assert facts(read_labels(path, video=clip)) == expected


def test_detections_start_on_the_first_labelled_picture(write, clip, capsys):
    found = read_labels(write("det.txt", mot({-1: [4, 4, 5]})), video=clip)
    assert facts(found) == dict.fromkeys("12", ("object", at(4), []))
    assert "later boxes with no track id (1)" in capsys.readouterr().err


def studio(rate, steps, video="/data/upload/3/1a2b3c4d-clip.mp4", seconds=LENGTH / 25):
    keys = [
        {
            "frame": step,
            "time": step / rate,
            "enabled": on,
            "x": 25,
            "y": 25,
            "width": 10,
            "height": 50,
        }
        for step, on in steps.items()
    ]
    value = {"framesCount": round(seconds * rate), "duration": seconds, "sequence": keys}
    result = {"id": "x1", "type": "videorectangle", "value": value | {"labels": ["cat"]}}
    return {"data": {"video": video}, "annotations": [{"result": [result]}]}


@pytest.mark.parametrize(("rate", "frames"), [(25, (2, 10, 11)), (12, (4, 20, 22))])
def test_label_studio_counts_at_its_own_rate(write, clip, rate, frames):
    tasks = [studio(rate, {1: True}, "my-clip.mp4"), studio(rate, {3: True, 11: False, 12: True})]
    (target,) = read_labels(write("export.json", tasks), video=clip)
    assert target.boxes == dict.fromkeys(frames, (40, 24, 16, 48))
    assert target.absent == tuple(filter(None, [range(frames[0]), range(frames[1] + 1, frames[2])]))


@pytest.mark.parametrize("stamps", [[500 + 40 * n for n in range(12)], range(0, 24000, 2000)])
def test_label_studio_on_a_late_or_slow_video(tmp_path, stamps):
    video = write_squares(tmp_path / "a.mp4", 12, stamps=stamps)
    export(rows_of("a", [2, 3, 4, 8], "c")[:12], "label-studio", "out", video=video)
    expected = {"a": ("c", at(2, 3, 4, 8), [range(2), range(5, 8), range(9, 12)])}
    assert facts(read_labels("out", video=video)) == expected


@pytest.mark.parametrize("form", ["coco", "yolo"])
@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_pictures_keep_their_names_and_sets_merge(tmp_path, form, suffix):
    folders = [tmp_path / name / "img" for name in ("Deer", "Dog")]
    for folder, frame in zip(folders, (1, 2), strict=True):
        folder.mkdir(parents=True)
        for name, pixels in zip("abc", squares(3), strict=True):
            Image.fromarray(pixels).save(folder / f"{name}.{suffix}")
        rows = rows_of("1", [frame], "c")[frame : frame + 1]
        out = export(rows, form, folder.parent / "set", video=folder, images=True).path
        (picture,) = out.rglob(f"*.{suffix}")
        assert picture.name == f"{'abc'[frame]}.{suffix}"
        assert find_square(next(iter(keepsight.read_video(picture)))) == square_at(frame)
        for file in out.glob("annotations/*"):
            file.rename(file.with_stem(folder.parent.name))
        shutil.copytree(out, "merged", dirs_exist_ok=True)
    assert [read_labels("merged", video=folder)[0].boxes for folder in folders] == [at(1), at(2)]


def test_frames_of_two_videos_with_one_name_differ(clip, tmp_path):
    names = set()
    for folder in (tmp_path / "Deer", tmp_path / "Dog"):
        folder.mkdir()
        video = shutil.copy(clip, folder / "video.mp4")
        out = export(rows_of("1", [0], "c"), "yolo", folder / "set", video=video).path
        names |= {path.name for path in out.glob("labels/train/*")}
    assert len(names) == 2 * LENGTH


def test_cvat_for_images(write, tmp_path):
    folder = write_pictures(tmp_path / "img", squares(4))
    track = '<attribute name="track_id">2</attribute>'
    images = (
        f'<image id="{n}" name="x/{n + 1:04}.jpg" width="160" height="96">'
        f"{cvat_box(n, inner=track)}</image>"
        for n in (1, 2)
    )
    found = read_labels(
        write("a.xml", f"<annotations>{''.join(images)}</annotations>"), video=folder
    )
    assert facts(found) == {"2": ("object", at(1, 2), [range(1), range(3, 4)])}


def test_the_labels_file(clip, convert, fails, tmp_path):
    path, target = tmp_path / "a b?.db", Target("a", at(2, 9), absent=[range(4, 6)], category="cat")
    with closing(Store(path, keepsight.read_video(clip))) as store:
        store.save({1: target})
        fails("is open in another", "convert", path, "--video", clip, "--to=csv", "-o", "x.csv")
    before = path.read_bytes()
    for labels in (path, convert(path, "csv")):
        assert facts(read_labels(labels, video=clip)) == facts([target])
    fails("left to track", "convert", path, "--video", clip, "--to=mot", "-o", "x")
    assert path.read_bytes() == before


def test_convert_keeps_what_the_page_tracked(clip, convert, tmp_path):
    target, path = Target("a", at(2, 9), absent=[range(20, 22)]), tmp_path / "clip.mp4.labels.db"
    video, config = keepsight.read_video(clip), TrackerConfig.of(method="kcf")
    with closing(Store(path, video)) as store:
        store.save({1: target})
    with Session(video, path, config) as session:
        while session.state()["busy"]:
            time.sleep(0.01)
    expected = export(keepsight.track(clip, [target], method="kcf"), "csv", "t.csv").path
    assert convert(path, "csv").read_text() == expected.read_text()


def test_an_older_track_csv(write, clip, convert):
    old = write("old.csv", OLD_TRACK + "1,,a,2,1,9,9,,0.9,tracking,0\n5,,a,6,1,9,9,,,,\n")
    assert facts(read_labels(old)) == {"a": ("object", {0: (1, 1, 9, 9), 5: (6, 1, 9, 9)}, [])}
    assert [row["class"] for row in read_rows(convert(old, "csv", "--class=x"))] == ["x"] * 3


def test_a_class_is_one_for_each_target(write):
    text = "frame,target,x,y,width,height,class\n0,a,1,1,9,9\n1,a,1,1,9,9,cat\n"
    assert [row.category for row in read_track(write("t.csv", text))] == ["cat", "cat"]
    with pytest.raises(InputError, match="line 4: 'a' has the class 'cat'"):
        read_track(write("t.csv", text + "2,a,1,1,9,9,dog"))


def coco(*names, width=160):
    images = [
        {"id": n, "file_name": name, "width": width, "height": 96} for n, name in enumerate(names)
    ]
    return {"images": images, "annotations": [{"image_id": 0, "bbox": [1, 2, 3, 4]}]}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.xml", cvat("", width=320), "pictures of 320x96, not 160x96"),
        ("a.xml", cvat("", length=20), "for 20 frames, not 24"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY b "c">]><annotations>&b;</annotations>', "entities"),
        ("a.xml", KEYFRAMES[:300], "not valid XML"),
        ("a.xml", KEYFRAMES.replace("xtl", "x"), "lacks 'xtl'"),
        ("a.xml", "<annotation/>", "no labels in any of the formats"),
        ("a.json", [studio(25, {1: True}, seconds=3)], "video of 3.00 s, not 0.96 s"),
        ("a.json", [studio(25, {1: True}, "b.mp4")] * 2, "0 of its 2 tasks"),
        ("a.json", coco("0.jpg", width=80), "pictures of 80x96"),
        ("a.json", coco("0001.jpg"), "from 0 or from 1"),
        ("a.json", coco("a_000001.jpg", "b_000002.jpg"), "several videos"),
        ("a.json", coco("cat.jpg"), "no frame number"),
        ("a.txt", mot({1: [3, 24]}), "last frame of clip.mp4 is 23"),
        ("a.txt", mot({1: [3, 3]}), "two boxes on frame 3"),
        ("a.txt", "1,1,500,41,20,20,1,-1,-1,-1", "another size than 160x96"),
        ("a.txt", "1,2,3,4\n" * 9, "9 rows of boxes, but there are 24"),
        ("a.zip", "PK", "cannot unpack"),
    ],
)
def test_refusals(write, clip, fails, name, content, cause):
    fails(cause, "track", clip, "--boxes", write(name, content))


def test_an_archive_has_limits_and_is_named_in_errors(clip, fails, monkeypatch):
    with zipfile.ZipFile("a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("../task/annotations.xml", "<a>" + " " * 5000)
    fails("a.zip/task/annotations.xml is not valid XML", "track", clip, "--boxes=a.zip")
    monkeypatch.setattr(source, "LARGEST_UNPACKED", 4000)
    fails("the limit for an archive", "track", clip, "--boxes=a.zip")


def test_a_conversion_has_a_limit(write, fails):
    fails(
        "over 10,000,000 rows",
        "convert",
        write("a.txt", mot({1: [0, 1, 2, 10**7]})),
        "--to=csv",
        "-o",
        "t.csv",
    )


def test_a_batch_table_names_labels(write, clip, run):
    write("a.xml", KEYFRAMES)
    rows = f'{clip},a.xml\n{clip},,7,20,"50,40,20,20"\nmissing.mp4,a.xml'
    table = write("t.csv", f"video,labels,target,frame,box\n{rows}")
    done, missing = keepsight.batch(table, "out", workers=1, method="kcf")
    assert read_labels(done.track)[0].boxes == at(2, 6, 15, 20)
    assert "there is no video" in missing.fault
