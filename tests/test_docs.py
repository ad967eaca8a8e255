"""The manual's `sh` and `python` examples run, and its links and names exist."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from helpers import write_boxes, write_video

import keepsight
from keepsight.cli import main
from keepsight.datasets.synthetic import drifting_fish
from keepsight.methods import METHODS, find_method

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```(sh|python|csv)\n(.*?)^```", page.read_text(), re.M | re.S)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """What the examples take for granted."""
    folder = tmp_path_factory.mktemp("manual")
    main(["demo", "-o", str(folder / "keepsight-demo")])
    shutil.copy(folder / "keepsight-demo/demo-clip.mp4", folder / "clip.mp4")
    frames, boxes = zip(*drifting_fish(6), strict=True)
    for name in ("my-clips", "OTB100"):
        write_video(folder / name / "fish.mp4", frames)
        write_boxes(folder / name / "fish.txt", boxes)
    main(["track", str(folder / "clip.mp4"), "--box=67,158,76,43", "-o", str(folder / "track.csv")])
    return folder


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, files, run, tmp_path, monkeypatch):
    """Training is cut to a step, with the bundled model as its export, and no page is served."""
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "work"))
    monkeypatch.setattr("keepsight.annotate.server.serve", lambda *_, **__: None)
    monkeypatch.setattr(
        "keepsight.training.run.export",
        lambda checkpoint, path: shutil.copy(find_method(checkpoint.method).weights, path),
    )
    tools = {"cp": shutil.copy, "mkdir": lambda name: Path(name).mkdir()}
    for language, text in examples(page):
        if language == "python":
            exec(text, {"__name__": "example"})
        elif language == "csv":
            Path("table.csv").write_text(text)
        else:
            for line in text.replace("\\\n", " ").splitlines():
                program, *words = shlex.split(line, comments=True)
                if program == "keepsight":
                    brief = ["--pairs", "4", "--set", "batch=4"] * (words[0] == "train")
                    status, _, errors = run(*words, *brief)
                    assert status == 0, f"{line}: {errors}"
                else:
                    tools[program](*words)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https:)([^)]+)\)", page.read_text()):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles
            ], link


def test_every_public_name_and_setting_is_documented():
    reference, methods = (
        (ROOT / f"docs/{name}.md").read_text() for name in ("reference", "methods")
    )
    assert [name for name in keepsight.__all__ if f"`{name}`" not in reference] == []
    settings = {name for method in map(find_method, METHODS) for name in vars(method.settings)}
    assert [name for name in settings if f"`{name}`" not in methods] == []
