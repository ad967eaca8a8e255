"""How quickly `keepsight annotate` shows and plays frames of a long video, in Chromium."""

import argparse
import random
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path
from statistics import median

from footage import RATE, SIZES, Size, long_video
from playwright.sync_api import Page, sync_playwright

# Milliseconds from the input until the frame has been drawn and the browser is free again.
_TIMED = """([frame, key]) => new Promise((resolve) => {
  const [stage, field] = ["stage", "frame"].map((id) => document.getElementById(id));
  const began = performance.now();
  const watch = new MutationObserver(() => {
    if (stage.dataset.frame !== String(frame)) return;
    watch.disconnect();
    setTimeout(() => resolve(performance.now() - began));
  });
  watch.observe(stage, { attributeFilter: ["data-frame"] });
  if (key) document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  else Object.assign(field, { value: frame }).dispatchEvent(new Event("change"));
})"""
_START_UP = """new MutationObserver(() => {
  if (document.querySelector("[data-frame]")) window.drawn ??= Date.now();
  if (document.getElementById("clock")?.textContent) window.ready ??= Date.now();
}).observe(document, { subtree: true, childList: true, attributeFilter: ["data-frame"] })"""
# The frames that are drawn a second, when playing from the start.
_PLAY = """async (seconds) => {
  const [stage, drawn] = [document.getElementById("stage"), new Set()];
  const press = { key: " ", bubbles: true };
  const space = () => document.body.dispatchEvent(new KeyboardEvent("keydown", press));
  const watch = new MutationObserver(() => drawn.add(stage.dataset.frame));
  watch.observe(stage, { attributeFilter: ["data-frame"] });
  const began = performance.now();
  space();
  await new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
  watch.disconnect();
  space();
  return (drawn.size - 1) / ((performance.now() - began) / 1000);
}"""


def write_track(path: Path, targets: int, frames: int, size: Size) -> Path:
    """A finished track of targets side by side, which the page shows with no tracking."""
    side = size[0] // (targets + 1)
    lines = ["frame,target,x,y,width,height,confidence,status,given"]
    for frame, n in product(range(frames), range(targets)):
        box = f"{side * n + frame % 50},{size[1] // 2},{side - 9},{side}"
        lines.append(f"{frame},{n},{box},0.9,tracking,{int(not frame)}")
    path.write_text("\n".join(lines))
    return path


def play(page: Page, seconds: float, height: int) -> None:
    """Print the rate of playback, alone and then while one more target is tracked."""
    print(f"playback        {page.evaluate(_PLAY, seconds):.1f} frames a second")
    page.keyboard.press("Home")
    edit = {
        "action": "add",
        "frame": 0,
        "box": [height // 5, height // 9, height // 6, height // 6],
    }
    page.request.post(f"{page.url}edit", data=edit)
    page.get_by_text("frames to go").wait_for()
    print(f"while tracking  {page.evaluate(_PLAY, seconds):.1f} frames a second")


def moves(page: Page, frames: int, jumps: int, pause: float) -> dict[str, list[float]]:
    """Jumps to random frames, of which two in five are followed by 20 steps, on or back."""
    times: dict[str, list[float]] = {"jump": [], "next frame": [], "previous frame": []}
    for turn, frame in enumerate(random.Random(0).sample(range(50, frames - 50), jumps)):
        times["jump"].append(page.evaluate(_TIMED, [frame, None]))
        if turn % 5 < 2:
            name, key, step = [
                ("next frame", "ArrowRight", 1),
                ("previous frame", "ArrowLeft", -1),
            ][turn % 5]
            for count in range(1, 21):
                time.sleep(pause)
                times[name].append(page.evaluate(_TIMED, [frame + step * count, key]))
        time.sleep(0.3)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--footage", type=Path, help="a folder in which to keep the video")
    parser.add_argument("--size", choices=SIZES, default="1080p")
    parser.add_argument("--minutes", type=int, default=10)
    parser.add_argument("--starts", type=int, default=5)
    parser.add_argument("--jumps", type=int, default=25)
    parser.add_argument("--pause", type=float, default=0.1, help="seconds between steps")
    parser.add_argument("--targets", type=int, default=0, help="that are tracked already")
    parser.add_argument("--play", type=float, default=0, help="seconds of playback")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        frames = options.minutes * 60 * RATE
        video = long_video(options.footage or Path(scratch), 50, frames, SIZES[options.size])
        command = [sys.executable, "-m", "keepsight", "annotate", video, "--no-browser"]
        if options.targets:
            track = Path(scratch, "track.csv")
            command += ["--boxes", write_track(track, options.targets, frames, SIZES[options.size])]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        times: dict[str, list[float]] = {"first frame": [], "ready to edit": []}
        for start in range(options.starts):
            page = browser.new_page(viewport={"width": 1600, "height": 1000})
            page.add_init_script(_START_UP)
            time.sleep(1)  # for the browser to settle
            began, labels = time.time(), ["--labels", Path(scratch, "labels.db")]
            with subprocess.Popen([*command, *labels], stdout=subprocess.PIPE, text=True) as server:
                try:
                    page.goto(server.stdout.readline().split()[1], wait_until="commit")
                    page.get_by_text("All changes saved").wait_for()
                    times["ready to edit"].append(page.evaluate("window.ready") - 1000 * began)
                    times["first frame"].append(page.evaluate("window.drawn") - 1000 * began)
                    if start == options.starts - 1:
                        times |= moves(page, frames, options.jumps, options.pause)
                        if options.play:
                            page.keyboard.press("Home")
                            page.wait_for_selector('[data-frame="0"]')
                            play(page, options.play, SIZES[options.size][1])
                finally:
                    page.close()
                    server.terminate()
                    server.communicate()
    for name, each in times.items():
        if each:
            print(
                f"{name:15} median {median(each):5.0f} ms, worst {max(each):5.0f} ms of {len(each)}"
            )


if __name__ == "__main__":
    main()
