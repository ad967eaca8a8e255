"""The page in Chromium, against the real command."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack

import pytest
from helpers import read_rows, write_video
from playwright.sync_api import expect, sync_playwright
from squares import SHORT_GOP, SIZE, square_at, squares

expect.set_options(timeout=30_000)

# The left edge of the white square on the stage, in the picture's pixels.
SQUARE_SHOWN = """([left, top, scale]) => {
  const stage = document.getElementById("stage");
  const { data } = stage.getContext("2d").getImageData(0, top + 50 * scale, stage.width, 1);
  const white = (x) => Math.min(...data.slice(4 * x, 4 * x + 3)) > 170;
  const edge = Array.from({ length: stage.width }).findIndex((_, x) => white(x));
  return Math.round((edge - left) / scale);
}"""


@pytest.fixture(scope="module")
def browser():
    found = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    if not (program := os.environ.get("KEEPSIGHT_TEST_BROWSER") or next(filter(None, found), None)):
        pytest.skip("Chromium is not on PATH, and KEEPSIGHT_TEST_BROWSER is not set")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


class User:
    def __init__(self, page, video, stack):
        self.page, self.video, self._stack = page, video, stack
        self.press, self.stage = page.keyboard.press, page.locator("#stage")

    def start(self):
        command = [sys.executable, "-m", "keepsight", "annotate", self.video, "--no-browser"]
        self.server = self._stack.enter_context(
            subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        )
        self._stack.callback(self.server.kill)
        self.page.goto(self.server.stdout.readline().split()[1])
        self.settle()

    def settle(self):
        self.page.evaluate("new Promise(requestAnimationFrame)")
        expect(self.page.locator("#activity")).to_have_text("All changes saved")

    def sees(self, frame):
        expect(self.stage).to_have_attribute("data-frame", str(frame))

    def go(self, frame):
        self.page.fill("#frame", str(frame))
        self.press("Enter")
        self.sees(frame)

    def view(self):
        """The picture's corner on the stage, and its scale, when it is fitted."""
        area = self.stage.bounding_box()
        scale = min((area["width"] - 24) / SIZE[0], (area["height"] - 24) / SIZE[1])
        return (area["width"] - scale * SIZE[0]) / 2, (area["height"] - scale * SIZE[1]) / 2, scale

    def drag(self, *points):
        (left, top, scale), area, mouse = self.view(), self.stage.bounding_box(), self.page.mouse
        for (x, y), then in zip(points, (mouse.down, mouse.up), strict=True):
            mouse.move(area["x"] + left + x * scale, area["y"] + top + y * scale)
            then()

    def add(self, frame, name):
        self.go(frame)
        x, y, width, height = square_at(frame)
        self.drag((x, y), (x + width, y + height))
        expect(self.page.get_by_label("Name")).to_be_focused()
        self.page.keyboard.insert_text(name)
        self.press("Enter")
        self.settle()

    def export(self):
        self.settle()
        self.press("e")
        self.page.click("#write")
        expect(self.page.locator("#exported")).to_contain_text("Wrote")
        self.press("Escape")
        rows = read_rows(table := self.video.with_suffix(".csv"))
        table.unlink()
        return rows


@pytest.fixture
def user(browser, tmp_path):
    frames = squares(40)
    for frame in frames[30:]:
        frame[:] = 0
    page, faults = browser.new_page(viewport={"width": 1000, "height": 640}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda r: r.url.startswith("http://127.0.0.1:") or faults.append(r.url))
    with ExitStack() as stack:
        stack.callback(page.close)
        (
            user := User(page, write_video(tmp_path / "a.mp4", frames, options=SHORT_GOP), stack)
        ).start()
        yield user
    assert faults == []


def test_moving_about(user):
    page = user.page
    for key, frame in [("ArrowRight", 1), ("Shift+ArrowRight", 11), ("ArrowLeft", 10), ("Home", 0)]:
        user.press(key)
        user.sees(frame)
        assert page.evaluate(SQUARE_SHOWN, list(user.view())) == square_at(frame).x
    line = page.locator("#timeline").bounding_box()
    page.mouse.move(line["x"] + 140, line["y"] + 10)
    page.mouse.down()
    page.mouse.move(line["x"] + 130 + (line["width"] - 146) * 25.5 / 40, line["y"] + 10)
    page.mouse.up()
    user.sees(25)
    assert page.evaluate(SQUARE_SHOWN, list(user.view())) == square_at(25).x
    user.press("Space")
    user.sees(39)

    for key, factor in [("+", 1.5), ("0", 1)]:
        user.press(key)
        user.settle()
        percent = float(page.locator("#zoom").inner_text().rstrip("%"))
        assert percent == pytest.approx(100 * user.view()[2] * factor, abs=2)


def box_of(row):
    return pytest.approx([float(row[key]) for key in ("x", "y", "width", "height")], abs=0.35)


def test_labelling_and_a_kill(user):
    page, status = user.page, user.page.locator(".status")
    user.add(10, "<b>=1+1")
    assert page.locator("b").count() == 0
    rows = user.export()
    assert [(row["frame"], row["target"]) for row in rows] == [
        (str(n), "<b>=1+1") for n in range(40)
    ]
    assert (box_of(rows[10]), rows[10]["given"]) == (list(square_at(10)), "1")

    sure = [row["status"] == "tracking" and float(row["confidence"]) >= 0.5 for row in rows]
    user.press("d")
    user.sees(sure.index(False, 10))
    expect(status).to_have_text(re.compile("unsure|occluded|lost"))

    user.go(30)
    for key in ("a", "End", "a"):
        user.press(key)
    expect(status).to_have_text("absent")
    user.press("[")
    user.sees(10)
    user.drag((50, 50), (53, 52))  # moves the box
    user.settle()
    user.drag((63, 62), (66, 70))  # and its corner
    assert box_of(user.export()[10]) == [43, 42, 23, 28]
    user.press("Control+z")
    user.go(20)
    user.press("r")
    user.drag((70, 60), (50, 40))
    expect(status).to_have_text("your box")
    before = user.export()
    assert [box_of(before[10]), box_of(before[20])] == [[43, 42, 20, 20], list(square_at(20))]
    assert [row["x"] for row in before[30:]] == [""] * 10

    user.server.kill()
    expect(page.locator("#activity")).to_contain_text("does not answer")
    user.start()
    assert user.export() == before
