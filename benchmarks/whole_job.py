"""A whole 1080p job: `keepsight track`, beside an OpenCV script with TrackerVit."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from footage import box_text, long_video

_OPENCV = """
import sys, cv2
video, settings = cv2.VideoCapture(sys.argv[1]), cv2.TrackerVit_Params()
settings.net = sys.argv[3]
tracker = cv2.TrackerVit.create(settings)
tracker.init(video.read()[1], [round(float(value)) for value in sys.argv[2].split(",")])
while (frame := video.read()[1]) is not None:
    print(*tracker.update(frame)[1])
"""


def cost(*arguments: object) -> tuple[float, float]:
    """A Python process's wall and CPU seconds."""
    began, before = time.perf_counter(), sum(os.times()[2:4])
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - began, sum(os.times()[2:4]) - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, help="the folder with OpenCV's model files")
    parser.add_argument("--frames", type=int, default=600)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--footage", type=Path, help="a folder in which to keep the video")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        video = long_video(options.footage or Path(scratch), 50, options.frames)
        commands = {
            "keepsight track": ["-m", "keepsight", "track", video, "--box", box_text()],
            "OpenCV script": ["-c", _OPENCV, video, box_text(), options.models / "vittrack.onnx"],
        }
        rounds = [[cost(*each) for each in commands.values()] for _ in range(options.rounds)]
    for name, costs in zip(commands, zip(*rounds, strict=True), strict=True):
        wall, cpu = map(median, zip(*costs, strict=True))
        print(f"{name}: {wall:.1f} s, {cpu:.1f} s of CPU")


if __name__ == "__main__":
    main()
