import copy
import json
import math
import pickle
import shutil
import subprocess
import sys
import zipfile

import onnx
import pytest

from keepsight import InputError, Tracker
from keepsight.core.model import Model, load_model, pack_model
from keepsight.core.runtime import Graph, Runtime
from keepsight.methods import METHODS, find_method
from keepsight.methods.default.confidence import COEFFICIENTS

NETWORKS = [name for name in METHODS if find_method(name).weights]
COPIERS = [copy.copy, copy.deepcopy, lambda tracker: pickle.loads(pickle.dumps(tracker))]


def members(method):
    with zipfile.ZipFile(find_method(method).weights) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def graphs(method):
    return {name: graph for name, graph in members(method).items() if name.endswith(".onnx")}


def refuses(clip, path, method, name, graph):
    with zipfile.ZipFile(path, "w") as archive:
        for each, content in (members(method) | {name: graph}).items():
            archive.writestr(each, content)
    with pytest.raises(InputError, match=rf"^[^\n]* graph of [^\n]*{path.name}[^\n]*$"):
        Tracker(clip[0][0], clip[1][0], method=method, weights=path)


@pytest.mark.parametrize("method", NETWORKS)
def test_another_models_graph_is_refused_at_the_start(clip, tmp_path, method):
    other = "default" if method.startswith("siamrpn") else "siamrpn"
    for name in graphs(method):
        for source, graph in graphs(other).items():
            refuses(clip, tmp_path / f"{name}-{source}", method, name, graph)


def rename_input(graph):
    old, graph.input[-1].name = graph.input[-1].name, "other"
    graph.node.insert(0, onnx.helper.make_node("Identity", ["other"], [old]))


def add_output(graph):
    graph.output.append(graph.input[0])


def reshape_output(graph):
    graph.node.append(onnx.helper.make_node("Identity", [graph.input[0].name], ["other"]))
    graph.node[-1].output[0] = name = graph.output[0].name
    for node in graph.node[:-1]:
        for names in (node.input, node.output):
            names[:] = ["unused" if each == name else each for each in names]
    graph.output[0].type.CopyFrom(graph.input[0].type)


@pytest.mark.parametrize("change", [rename_input, add_output, reshape_output])
@pytest.mark.parametrize(
    ("method", "name"),
    [("default", "search.onnx"), ("siamrpn", "search.onnx"), ("cfnet", "score.onnx")],
)
def test_a_graph_with_other_names_or_shapes_is_refused(clip, tmp_path, method, name, change):
    model = onnx.load_from_string(members(method)[name])
    change(model.graph)
    Graph(model.SerializeToString(), Runtime())  # it is a sound graph
    refuses(clip, tmp_path / "model", method, name, model.SerializeToString())


def test_a_default_stands_in_for_a_missing_number_but_not_for_a_damaged_one(tmp_path):
    (path := tmp_path / "model").write_bytes(pack_model("x", {"a": {"b": -2}, "c": "3"}, {}))
    number = load_model("x", Runtime(path)).number
    assert number("a", "b", default=1, signed=True) == -2
    assert (number("a", "z", default=0), number("z", "b", default=5)) == (0, 5)
    for keys in [("a", "b"), ("c",), ("c", "d")]:
        with pytest.raises(InputError, match="damaged"):
            number(*keys, default=1)


def test_siamrpn_takes_its_numbers_from_its_model_or_else_the_usual_ones(clip, tmp_path):
    def last_estimate(name, description):
        content = {each.removesuffix(".onnx"): graph for each, graph in graphs("siamrpn").items()}
        (tmp_path / name).write_bytes(pack_model("siamrpn", description, content))
        tracker = under_way(clip, method="siamrpn-kalman", weights=tmp_path / name)
        return tracker.update(clip[0][6] // 8)

    usual = {"crops": {"template": 127, "search": 255, "target": 63.5}, "sharpness": 6}
    assert json.loads(members("siamrpn")["model.json"]).keys() >= usual.keys()
    assert (expected := last_estimate("usual", usual)) == last_estimate("bare", {})
    assert last_estimate("target", {"crops": {"target": 55}}).box != expected.box
    assert last_estimate("sharp", {"sharpness": 1}).network[1] > expected.network[1]
    with pytest.raises(InputError, match="does not fit"):
        last_estimate("search", {"crops": {"search": 287}})


@pytest.fixture
def default_with(clip, tmp_path):
    """Tracks with the bundled network, in a model that has only these optional numbers."""

    def default_with(**numbers):
        described = json.loads(members("default")["model.json"])
        required = {k: v for k, v in described.items() if k not in ("searches", "confidence")}
        content = {each.removesuffix(".onnx"): graph for each, graph in graphs("default").items()}
        path = tmp_path / str(len(list(tmp_path.iterdir())))
        path.write_bytes(pack_model("default", required | numbers, content))
        return under_way(clip, weights=path, settings={"distractors": 0}).update(clip[0][6])

    return default_with


def test_default_takes_its_search_sizes_from_its_model(default_with, monkeypatch):
    sides, graph = [], Model.graph
    monkeypatch.setattr(Model, "graph", lambda *given: sides.extend(given[2:]) or graph(*given))
    default_with()
    default_with(searches={"small": 112, "middle": 144, "large": 192})
    assert sides == [96, 128, 160, 112, 144, 192]


def test_default_takes_its_confidence_from_its_model(default_with):
    bare = default_with()
    assert default_with(confidence=COEFFICIENTS) == bare
    flat = default_with(confidence=dict.fromkeys(COEFFICIENTS, 0) | {"constant": -math.log(3)})
    assert (flat.box, flat.confidence) == (bare.box, pytest.approx(0.25))


def under_way(clip, **options):
    tracker = Tracker(clip[0][0], clip[1][0], **options)
    for frame in clip[0][1:6]:
        tracker.update(frame)
    return tracker


@pytest.mark.parametrize("method", METHODS)
def test_copies_go_on_identically_and_load_no_network(clip, monkeypatch, method):
    tracker = under_way(clip, method=method)
    monkeypatch.delattr("onnxruntime.InferenceSession")
    copies = [copier(tracker) for copier in COPIERS]
    first, *others = (
        [each.update(frame) for frame in clip[0][6:16]] for each in [tracker, *copies]
    )
    assert others == [first] * 3


def test_pickles_go_on_in_another_process(clip):
    trackers, frames = [under_way(clip, method=method) for method in METHODS], clip[0][6:10]
    code = (
        "import pickle, sys; trackers, frames = pickle.load(sys.stdin.buffer);"
        "print([each.update(frame) for each in trackers for frame in frames])"
    )
    there = subprocess.check_output(
        [sys.executable, "-c", code], input=pickle.dumps((trackers, frames))
    )
    here = [each.update(frame) for each in trackers for frame in frames]
    assert there.decode().strip() == str(here)


def test_a_pickle_is_refused_once_its_model_has_changed(clip, tmp_path):
    path = shutil.copy(find_method("siamfc").weights, tmp_path / "model")
    tracker = under_way(clip, method="siamfc", weights=path)
    pickled = pickle.dumps(tracker)
    path.write_bytes(pack_model("siamfc", {}, {}))
    with pytest.raises(InputError, match="has changed"):
        pickle.loads(pickled)
    assert copy.copy(tracker).update(clip[0][6]) == tracker.update(clip[0][6])
