"""Time and memory of `keepsight track` on a generated 1080p video. Needs Linux or macOS."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from fractions import Fraction
from pathlib import Path

from footage import repeat

from keepsight.evaluation.synthetic import drifting_fish
from keepsight.media.encoding import VideoWriter

_LOOP = 100  # frames that are generated; a longer video repeats them, there and back


def write_loop(path: Path) -> str:
    """Returns the first box."""
    shots = list(drifting_fish(_LOOP // 2, (1920, 1080)))
    with VideoWriter(path, Fraction(30)) as writer:
        for number, (pixels, _) in enumerate(shots + shots[::-1]):
            writer.write(pixels, number / 30)
    return ",".join(map(str, shots[0][1]))


def measure(*arguments: object) -> tuple[float, float]:
    """Seconds and peak megabytes of one `keepsight` command."""
    began = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "keepsight", *map(str, arguments)])
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("the command failed")
    return time.perf_counter() - began, usage.ru_maxrss / (
        1e6 if sys.platform == "darwin" else 976.6
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, nargs="+", default=[1000, 10_000])
    parser.add_argument("--render", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, ProcessPoolExecutor(1) as helper:
        # A child's peak counts what its parent held, so this process never holds the frames.
        folder = Path(name)
        box = helper.submit(write_loop, folder / "loop.mp4").result()
        for frames in options.frames:
            repeat(folder / "loop.mp4", folder / "long.mp4", frames // _LOOP)
            render = ["--render", folder / "track.mp4"] * options.render
            seconds, peak = measure(
                "track", folder / "long.mp4", "--box", box, "-o", folder / "track.csv", *render
            )
            print(
                f"{frames:6} frames: {frames / seconds:.0f} frames a second, {peak:.0f} MB at peak"
            )


if __name__ == "__main__":
    main()
