"""The page in Chromium and Firefox, against the real command."""

import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import numpy as np
import pytest
from firefox import firefox_page
from helpers import read_rows, write_video
from playwright.sync_api import expect, sync_playwright
from squares import SHORT_GOP, SIZE, square_at, squares

import keepsight

PATIENCE = 30  # seconds
expect.set_options(timeout=1000 * PATIENCE)

# The left edge of the white square on the stage, in the picture's pixels.
SQUARE_SHOWN = """([left, top, scale]) => {
  const stage = document.getElementById("stage");
  const { data } = stage.getContext("2d").getImageData(0, top + 50 * scale, stage.width, 1);
  const white = (x) => Math.min(...data.slice(4 * x, 4 * x + 3)) > 170;
  const edge = Array.from({ length: stage.width }).findIndex((_, x) => white(x));
  return Math.round((edge - left) / scale);
}"""
DELAY = """(pattern) => {
  const [plain, { promise, resolve }] = [fetch, Promise.withResolvers()];
  window.release = resolve;
  window.fetch = async (path, options) => {
    if (path.startsWith(pattern)) await promise;
    return plain(path, options);
  };
}"""
# The stage's white pixels, as a box in screen pixels.
WHITE = """() => {
  const stage = document.getElementById("stage");
  const { data } = stage.getContext("2d").getImageData(0, 0, stage.width, stage.height);
  let [left, top, right, bottom] = [Infinity, Infinity, -1, -1];
  for (let at = 0; at < data.length / 4; at++) {
    if (Math.min(data[4 * at], data[4 * at + 1], data[4 * at + 2]) < 235) continue;
    const [x, y] = [at % stage.width, Math.floor(at / stage.width)];
    [left, top] = [Math.min(left, x), Math.min(top, y)];
    [right, bottom] = [Math.max(right, x), Math.max(bottom, y)];
  }
  return [left, top, right - left, bottom - top];
}"""


def find_browser(setting, *names):
    if program := os.environ.get(setting) or next(filter(None, map(shutil.which, names)), None):
        return program
    pytest.skip(f"{names[0]} is not on PATH, and {setting} is not set")


@pytest.fixture(scope="module")
def chromium():
    program = find_browser(
        "KEEPSIGHT_TEST_BROWSER", "chromium", "chromium-browser", "google-chrome"
    )
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


class User:
    def __init__(self, page, video, stack):
        self.page, self.video, self._stack = page, video, stack
        self.press = page.keyboard.press

    @property
    def stage(self):
        return self.page.locator("#stage")

    def area(self):
        return self.page.evaluate(
            "document.getElementById('stage').getBoundingClientRect().toJSON()"
        )

    def until(self, selector, attribute, text):
        """Wait until an element's attribute holds the text."""
        value = f"document.querySelector({selector!r}).{attribute}"
        script = f"new Promise(requestAnimationFrame).then(() => {value})"
        deadline = time.monotonic() + PATIENCE
        while text not in (found := self.page.evaluate(script)):
            assert time.monotonic() < deadline, f"{selector} has {found!r}, not {text!r}"
            time.sleep(0.02)

    def serve(self, *options):
        command = [sys.executable, "-m", "keepsight", "annotate", self.video, "--no-browser"]
        self.server = self._stack.enter_context(
            subprocess.Popen([*command, *options], stdout=subprocess.PIPE, text=True)
        )
        self._stack.callback(self.server.kill)
        return self.server.stdout.readline().split()[1]

    def start(self, *options):
        self.page.goto(self.serve(*options))
        self.settle()

    def begin_with(self, *boxes):
        """Start from a table of boxes, each a name, a frame and a box."""
        lines = [f"{name},{frame},{','.join(map(str, box))}" for name, frame, box in boxes]
        table = self.video.with_name("boxes.csv")
        table.write_text("\n".join(["target,frame,x,y,width,height", *lines]))
        self.start("--boxes", table, "--method=kcf")

    def saved(self):
        """The targets as the server has them, by name."""
        self.settle()
        state = self.page.evaluate("fetch('state').then((answer) => answer.json())")
        return {each["name"]: each for each in state["targets"]}

    @contextmanager
    def delaying(self, pattern):
        """Hold back these requests until the block ends."""
        self.page.evaluate(DELAY, pattern)
        yield
        self.page.evaluate("release()")

    def keys(self, *keys):
        for key in keys:
            self.press(key)

    def says(self, selector, text):
        self.until(selector, "textContent", text)

    def settle(self):
        self.says("#activity", "All changes saved")

    def sees(self, frame):
        self.until("#stage", "outerHTML", f'data-frame="{frame}"')

    def go(self, frame):
        self.page.fill("#frame", str(frame))
        self.press("Enter")
        self.sees(frame)

    def view(self):
        """The picture's corner on the stage, and its scale, when it is fitted."""
        area = self.area()
        scale = min((area["width"] - 24) / SIZE[0], (area["height"] - 24) / SIZE[1])
        return (area["width"] - scale * SIZE[0]) / 2, (area["height"] - scale * SIZE[1]) / 2, scale

    def drag(self, *points):
        (left, top, scale), area, mouse = self.view(), self.area(), self.page.mouse
        for (x, y), then in zip(points, (mouse.down, mouse.up), strict=True):
            mouse.move(area["x"] + left + x * scale, area["y"] + top + y * scale)
            then()

    def add(self, frame, name):
        self.go(frame)
        x, y, width, height = square_at(frame)
        self.drag((x, y), (x + width, y + height))
        self.page.keyboard.type(name)
        self.press("Enter")
        self.settle()

    def export(self):
        self.settle()
        self.press("e")
        self.press("Enter")
        self.says("#exported", "Wrote")
        self.press("Escape")
        rows = read_rows(table := self.video.with_suffix(".csv"))
        self.rows = keepsight.read_track(table)
        table.unlink()
        return rows


@pytest.fixture
def video(tmp_path):
    frames = squares(40)
    for frame in frames[30:]:
        frame[:] = 0
    return write_video(tmp_path / "a.mp4", frames, options=SHORT_GOP)


@pytest.fixture
def in_firefox(video, tmp_path):
    program = find_browser("KEEPSIGHT_TEST_FIREFOX", "firefox-esr", "firefox")
    with firefox_page(program, tmp_path / "profile") as page, ExitStack() as stack:
        yield User(page, video, stack)


@pytest.fixture
def user(chromium, video):
    page, faults = chromium.new_page(viewport={"width": 1000, "height": 640}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda r: r.url.startswith("http://127.0.0.1:") or faults.append(r.url))
    with ExitStack() as stack:
        stack.callback(page.close)
        yield User(page, video, stack)
    assert faults == []


def test_moving_about(user):
    user.start()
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


@pytest.mark.parametrize("browser", ["user", "in_firefox"], ids=["chromium", "firefox"])
def test_from_a_box_to_an_export(request, browser):
    user = request.getfixturevalue(browser)
    user.start("--method=kcf")
    user.drag((30, 40), (50, 60))
    user.page.keyboard.type("kite")
    user.press("Enter")
    user.settle()
    user.press(" ")
    user.sees(39)
    user.keys("a", "a")
    user.says(".status", "absent")
    rows = user.export()
    assert [(row["target"], row["x"] == "") for row in rows[-2:]] == [
        ("kite", False),
        ("kite", True),
    ]
    assert box_of(rows[0]) == list(square_at(0))
    assert float(rows[20]["x"]) == pytest.approx(square_at(20).x, abs=3)
    user.press("Control+z")
    assert user.saved()["kite"]["absent"] == []


def test_labelling_and_a_kill(user):
    user.start()
    page, status = user.page, user.page.locator(".status")
    user.add(10, "<b>=1+1")
    assert page.locator("b").count() == 0
    rows = user.export()
    assert [(row["frame"], row["target"]) for row in rows] == [
        (str(n), "<b>=1+1") for n in range(40)
    ]
    assert (box_of(rows[10]), rows[10]["given"]) == (list(square_at(10)), "1")

    user.press("d")
    user.sees(min(each.frames[0] for each in keepsight.doubtful(user.rows)))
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


def test_typing_goes_into_its_field_and_nowhere_else(user):
    page = user.page
    user.begin_with(("first", 0, (100, 10, 20, 20)))
    names, classes = page.get_by_label("Name"), page.get_by_label("Class")
    expect(page.locator("#targets label")).to_have_text("Class")
    classes.click()
    user.press("Control+a")
    page.keyboard.type("car\n")
    with user.delaying("edit"):
        user.drag((30, 40), (50, 60))
        page.keyboard.type("kite\n")
    assert list(user.saved()) == ["first", "kite"]

    user.drag((10, 70), (25, 85))
    expect(names.last).to_have_value("1")
    user.keys(*["Control+z"] * 4)
    page.keyboard.type("x")
    user.says("#activity", "Enter saves the name")
    user.press("Control+z")
    expect(names.last).to_have_value("1")
    user.press("Control+Shift+z")
    expect(names.last).to_have_value("x")
    user.press("Escape")
    expect(names.last).to_have_value("1")
    assert {name: each["class"] for name, each in user.saved().items()} == dict.fromkeys(
        ["first", "kite", "1"], "car"
    )

    names.first.click()
    user.keys("Tab", "Enter")
    names.first.click()
    user.keys("Tab", "Space", "Escape")
    assert len(user.saved()) == 3
    delete = page.get_by_label("Delete this target").first
    delete.hover()
    for count in (1, 2):
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        assert list(user.saved()) == ["kite", "1"]
    user.says("#notice", "Deleted first.")
    user.press("k")  # on the only box
    user.says("#notice", "Deleted kite.")
    page.click("#revert")
    assert list(user.saved()) == ["kite", "1"]


def test_number_picture_and_edit_agree(user):
    page = user.page
    user.begin_with(("a", 0, square_at(0)), ("b", 0, (100, 10, 20, 20)))
    with user.delaying("frames"):
        user.keys("Shift+ArrowRight", "Shift+ArrowRight", "k")
        expect(page.locator("#frame")).to_have_value("20")
        expect(user.stage).to_have_class("waiting")
        assert [box[0] for box in user.saved()["a"]["boxes"]] == [0, 20]
    user.sees(20)

    field = page.locator("#frame")
    field.hover()
    field.click(position={"x": field.bounding_box()["width"] - 14, "y": 9})  # its arrow
    user.sees(21)
    user.press("ArrowRight")
    user.sees(22)
    expect(field).to_have_value("22")

    user.keys("a", "ArrowDown")
    user.says("#hint", "a is absent from frame 22")
    page.reload()
    user.says("#hint", "a is absent from frame 22")
    user.keys("ArrowDown", "End", "a", "ArrowUp")
    assert [each["absent"] for each in user.saved().values()] == [[[22, 39]], []]
    user.go(27)
    user.drag((57, 40), (77, 60))
    assert [each["absent"] for each in user.saved().values()] == [[[22, 26]], []]

    field.click()
    user.press("Space")
    user.sees(39)

    for name in ("a.csv", "a-2.csv"):
        user.press("e")
        expect(page.locator("#exported")).to_be_empty()
        user.press("Enter")
        user.says("#exported", name)
        user.press("Escape")

    user.server.kill()
    user.server.wait()
    user.says("#activity", "open the new address")
    user.serve("--port", str(urlsplit(page.url).port))
    user.says("#activity", "Open the new address")
    user.keys("Home")
    user.says("#notice", "Open the new address")


def test_mending_identities_and_accepting_doubts(user):
    page = user.page
    corner = (100, 10, 20, 20)
    user.begin_with(("a", 0, square_at(0)), ("b", 0, corner))

    def sides(frame):
        rows = (row for row in user.export() if row["frame"] == str(frame))
        return {row["target"]: row["x"] and ("left", "right")[float(row["x"]) > 80] for row in rows}

    user.go(10)
    user.keys("w", "Enter")
    user.says("#notice", "Swapped a and b.")
    assert (sides(9), sides(15)) == ({"a": "left", "b": "right"}, {"a": "right", "b": "left"})
    user.press("Control+z")
    user.settle()
    user.press("s")
    assert sides(15) == {"1": "left", "a": "", "b": "right"}
    user.press("m")
    page.select_option("#other", label="a")
    page.click("#pair .primary")
    user.says("#notice", "Merged a into 1.")
    assert sides(5) == sides(15) == {"1": "left", "b": "right"}

    doubts = {(each.frames[0], each.target) for each in keepsight.doubtful(user.rows)}
    assert len(doubts) > 1
    while doubts:
        user.says("#doubts", f"{len(doubts)} left")
        user.press("d")
        user.settle()
        name = page.locator("[aria-current=true]").get_by_label("Name").input_value()
        doubts.remove((int(page.input_value("#frame")), name))
        user.press("y")
    user.says("#doubts", "0 left")


def test_the_view_keeps_to_the_pointer_and_the_target(user):
    page, frames = user.page, np.zeros((40, 1200, 600, 3), np.uint8)
    for number, frame in enumerate(frames):
        frame[100 + 24 * number :][:40, 80:120] = 255
    user.video = write_video(user.video.with_name("tall.mp4"), frames, options=SHORT_GOP)
    boxes = [("0", n, (70, 90 + 24 * n, 60, 60)) for n in range(40)]
    others = [(name, n, (500, 90 * name, 40, 40)) for name in range(1, 12) for n in range(40)]
    user.begin_with(*boxes, *others)

    def centre():
        user.settle()
        x, y, width, height = page.evaluate(WHITE)
        return x + width / 2, y + height / 2

    area, (x, y) = user.stage.bounding_box(), centre()
    page.mouse.move(area["x"] + x, area["y"] + y)
    for _ in range(3):
        before = page.inner_text("#zoom")
        page.mouse.wheel(0, -200)
        expect(page.locator("#zoom")).not_to_have_text(before)
    assert centre() == pytest.approx((x, y), abs=6)
    with page.expect_request(re.compile(r"frames/39\?reduce=1")):  # sharp enough for the zoom
        user.press("End")
    user.sees(39)
    assert 0 < centre()[1] < area["height"]

    scrolled = "(l) => [l.scrollTop, l.scrollHeight - l.clientHeight - l.scrollTop]"
    for key, end in [("ArrowUp", 1), ("ArrowDown", 0)]:
        user.press(key)
        user.settle()
        gaps = page.locator("#lanes").evaluate(scrolled)
        assert gaps[end] <= 1 < gaps[1 - end]
