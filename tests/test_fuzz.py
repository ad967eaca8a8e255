"""Whatever our parsers are given, they answer or raise one line. See docs/development.md."""

import io
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import keepsight
from keepsight import InputError
from keepsight.core.model import load_model
from keepsight.core.runtime import Runtime
from keepsight.evaluation.results import read_attributes
from keepsight.formats.box_file import read_boxes
from keepsight.formats.classes import read_classes
from keepsight.formats.track_file import HEADER
from keepsight.jobs.table import read_batch_table
from keepsight.jobs.targets import parse_targets
from keepsight.training.data.sources import read_source
from keepsight.training.recipe import read_recipe

_TOKENS = [
    *",;|\t\n\r \"'#=@-.e09m[]{}<>:/\0",
    "nan",
    "inf",
    "1e999",
    "9" * 30,
    "\u0663",
    "\xb2",
    "\ufeff",
]
_TOKENS += ["null", "true", "9" * 5000]
EDITS = st.lists(
    st.tuples(
        st.integers(0, 400), st.integers(0, 6), st.lists(st.sampled_from(_TOKENS), max_size=3)
    ),
    min_size=1,
    max_size=3,
)


def edited(text, edits):
    for start, length, tokens in edits:
        start %= len(text) + 1
        text = text[:start] + "".join(tokens) + text[start + length :]
    return text


def answers_or_refuses(parse):
    try:
        result, lines = parse(), []
    except InputError as error:
        result, lines = None, str(error).splitlines()
    assert (result is None) == (len(lines) == 1), lines


def labels(path):
    root = path.parents[1] if path.parent.name in ("gt", "labels") else path.parent
    return list(read_source(root, sorted(p for p in root.rglob("*") if p.is_file())))


def labels_in(path):
    return keepsight.read_labels(path, video=path.with_name("img1"))


FILES = {
    "cvat.xml": (
        labels_in,
        "<annotations><meta><original_size><width>20</width><height>20</height></original_size>"
        '</meta><track id="1" label="a">'
        '<box frame="0" rotation="5" xtl="1" ytl="2" xbr="9" ybr="9"/></track>'
        '<image name="1.png"><box label="b" xtl="1" ytl="2" xbr="9" ybr="9"/></image>'
        "</annotations>",
    ),
    "studio.json": (
        labels_in,
        '[{"data":{},"annotations":[{"result":[{"meta":{"text":["a"]},"value":{"framesCount":1,'
        '"labels":["b"],"sequence":[{"frame":1,"x":5,"y":5,"width":50,"height":50}]}}]}]}]',
    ),
    "instances.json": (
        labels_in,
        '{"categories":[{"id":1,"name":"a"}],"images":[{"id":1,"file_name":"1.png"}],"annotations":'
        '[{"image_id":1,"category_id":1,"bbox":[1,2,9,9],"attributes":{"track_id":3}}]}',
    ),
    "1.txt": (labels_in, "0 0.5 0.5 0.2 0.2 7\n1 0.4 0.4 0.3 0.3 0.9 8\n"),
    "gt.txt": (labels_in, "1,1,2,3,14,15,1,1,0.9\n1,2,2,3,14,15,1,3,1\n"),
    "given.csv": (labels_in, f"{HEADER},class\n0,,a,1,2,3,4,,1.0,tracking,1,b\n"),
    "data.yaml": (lambda path: read_classes(str(path)), "names:\n  0: a\n  1: 'b'\n"),
    "boxes.txt": (read_boxes, "x,y,w,h\n1,2,3,4\n5.5,6,7,8\n"),
    "shapes.txt": (read_boxes, "1,2,3,4\n1,1,5,1,5,5,1,5\nm1,2,4,3,1,5,2\n"),
    "numbered.txt": (read_boxes, 'frame,x,y,w,h,note\n0,1,2,3,4,"a"\n2,5.5,6,7,8,\n'),
    "mot.txt": (read_boxes, "1,1,6,166,42,26,1,-1,-1,-1\n2,1,7,166,42,26,1,-1,-1,-1\n"),
    "track.csv": (
        keepsight.read_track,
        f"{HEADER}\n0,0.0,a,1,2,3,4,,1.0,tracking,1\n1,,a,,,,,,,,\n",
    ),
    "table.csv": (read_batch_table, "video,x,y,w,h,frame,name\na.mp4,1,2,3,4,5,a\nb.mp4,5,6,7,8"),
    "attributes.tsv": (
        lambda path: read_attributes(path, ["Deer"]),
        "sequence\tattributes\nDeer\tIV,OCC\n",
    ),
    "recipe.toml": (read_recipe, "pairs = 9\n[sources]\na = 1\n"),
    "labels/1.txt": (labels, "0 0.5 0.5 0.2 0.2\n1 0.1 0.1 0.9 0.1 0.5 0.9\n"),
    "gt/gt.txt": (labels, "1,1,2,3,14,15,1,1,0.9\n"),
    "1.xml": (
        labels,
        "<a><object><name>b</name><bndbox><xmin>1</xmin><ymin>2</ymin><xmax>9</xmax>"
        "<ymax>8</ymax></bndbox></object></a>",
    ),
    "coco.json": (
        labels,
        '{"images":[{"id":1,"file_name":"1.png"}],"annotations":'
        '[{"image_id":1,"bbox":[1,2,9,9],"segmentation":[[1,1,9,1,5,9]]}]}',
    ),
}


@pytest.fixture(scope="module", params=FILES)
def sample(request, tmp_path_factory):
    (folder := tmp_path_factory.mktemp("fuzz")).joinpath("img1").mkdir()
    Image.new("RGB", (20, 20)).save(folder / "img1/1.png")
    (path := folder / request.param).parent.mkdir(exist_ok=True)
    read, text = FILES[request.param]
    path.write_text(text)
    assert len(read(path)) if read is not read_recipe else read(path).sources
    return path, read, text


@given(edits=EDITS)
def test_files(sample, edits):
    path, read, text = sample
    path.write_bytes(edited(text, edits).encode())
    answers_or_refuses(lambda: read(path))


@given(EDITS)
def test_command_line_marks(edits):
    box, absent, category = (edited("a=1,2,3,4@5~a=6-9~a=cat", edits).split("~") + [""] * 2)[:3]
    answers_or_refuses(lambda: parse_targets([box], [absent], [category]))


@given(edits=EDITS, spot=st.integers(0, 400))
def test_model_files(tmp_path_factory, edits, spot):
    description = '{"format_version": 1, "method": "default", "grid": {"search": 160}}'
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("model.json"), edited(description, edits[1:]))
    damaged = bytearray(content.getvalue())
    if spot < len(damaged):
        damaged[spot] ^= 1 << edits[0][1]
    (path := tmp_path_factory.mktemp("model") / "a.keepsight").write_bytes(damaged)
    answers_or_refuses(lambda: load_model("default", Runtime(path)).number("grid", "search"))
