import os
from pathlib import Path

import pytest
from helpers import write_boxes, write_video
from hypothesis import settings

from keepsight.cli import main
from keepsight.datasets.synthetic import drifting_fish

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.register_profile("fuzz", deadline=None, max_examples=1500, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def clip():
    """Thirty 320x180 frames, and the target's box in each."""
    frames, boxes = zip(*drifting_fish(30, (320, 180)), strict=True)
    return list(frames), list(boxes)


@pytest.fixture
def video(clip, tmp_path):
    return write_video(tmp_path / "clip.mp4", clip[0])


@pytest.fixture
def data(clip, tmp_path):
    """A folder to train on."""
    write_video(tmp_path / "data/fish.mp4", clip[0])
    write_boxes(tmp_path / "data/fish.txt", clip[1])
    return tmp_path / "data"


@pytest.fixture
def no_export(monkeypatch):
    monkeypatch.setattr("keepsight.training.run.export", lambda *_: None)


@pytest.fixture
def box_text(clip):
    return ",".join(map(str, clip[1][0]))


@pytest.fixture
def run(capsys):
    """Runs the command line, and gives its status, output and errors."""

    def run(*arguments):
        try:
            status = main(list(map(str, arguments)))
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def fails(run):
    """Checks that a command fails with one line that names the cause."""

    def fails(cause, *arguments):
        status, _, errors = run(*arguments)
        assert status != 0
        assert len(errors.splitlines()) == 1
        assert cause in errors

    return fails


@pytest.fixture(scope="session")
def real_data():
    if not (folder := os.environ.get("KEEPSIGHT_TEST_DATA")):
        pytest.skip("KEEPSIGHT_TEST_DATA is not set")
    return Path(folder)
