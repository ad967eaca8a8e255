"""Whole commands on generated video: start-up, sizes, targets, workers and memory. Needs Linux."""

import argparse
import csv
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from urllib.request import Request, urlopen

from footage import SIZES, box_text, first_box, long_video
from processes import measure

from keepsight.datasets.finding import find_sequences

_STRETCH = 50  # frames from one keyframe to the next
_USUAL = 500  # frames


def clip(footage: Path, size: str, frames: int) -> tuple[Path, str]:
    return long_video(footage, _STRETCH, frames, SIZES[size]), box_text(SIZES[size])


def start_up(footage: Path, _: Path) -> Iterator[str]:
    def until_line(number: int, *arguments: object) -> float:
        command, began = [sys.executable, "-m", "keepsight", *arguments], time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            assert all(process.stdout.readline() for _ in range(number))
            seconds = time.perf_counter() - began
            process.kill()
        return seconds

    yield f"--help: {median(until_line(1, '--help') for _ in range(7)):.2f} s"
    for size in SIZES:
        video, box = clip(footage, size, _STRETCH)
        seconds = median(until_line(3, "track", video, "--box", box) for _ in range(7))
        yield f"first tracked frame, {size}: {seconds:.2f} s"


def sizes(footage: Path, scratch: Path) -> Iterator[str]:
    for size, frames in {"240p": 1000, "1080p": 300, "4K": 100}.items():
        video, box = clip(footage, size, frames)
        variants = {"": [], " with --render": ["--render", scratch / "t.mp4"]}
        for label, more in variants.items():
            cost = measure("track", video, "--box", box, *more)
            yield (
                f"track{label}, {frames} frames of {size}: {frames / cost.seconds:.0f} a second,"
                f" {cost.megabytes:.0f} MB"
            )


def targets(footage: Path, _: Path) -> Iterator[str]:
    video, box = clip(footage, "1080p", 100)
    for count in (1, 10, 50):
        cost = measure("track", video, *["--box", box] * count)
        yield f"targets: {count}, on 1080p: {cost.seconds:.1f} s, {cost.megabytes:.0f} MB"


def write_table(path: Path, video: Path, box: str, copies: int) -> Path:
    for number in range(copies):
        path.with_name(f"{path.stem}-{number}.mp4").symlink_to(video.resolve())
    rows = (f"{path.stem}-{number}.mp4,{box}\n" for number in range(copies))
    path.write_text("video,x,y,width,height\n" + "".join(rows))
    return path


def workers(footage: Path, scratch: Path) -> Iterator[str]:
    yield compare_workers(write_table(scratch / "720p.csv", *clip(footage, "720p", _USUAL), 12))


def real_workers(dataset: Path, scratch: Path) -> str:
    sequences = [sequence.load() for sequence in find_sequences(dataset)]
    with (table := scratch / "sequences.csv").open("w", newline="") as file:
        rows = ([each.video.files[0].resolve(), *each.truth[0]] for each in sequences)
        csv.writer(file).writerows([["video", *"xywh"], *rows])
    return compare_workers(table)


def compare_workers(table: Path) -> str:
    one, two = (
        measure("batch", table, "-o", table.with_suffix(f".{count}"), "--workers", count)
        for count in (1, 2)
    )
    return (
        f"batch of {table.stem}: {one.seconds:.1f} s on one worker, which kept"
        f" {one.cpu_seconds / one.seconds:.1f} cores busy, and {two.seconds:.1f} s on two:"
        f" {one.seconds / two.seconds:.2f}x"
    )


def label(server: subprocess.Popen) -> None:
    """Draw the first box as the page would, wait for its track, and stop the server."""
    address = server.stdout.readline().split()[1]
    edit = json.dumps({"action": "add", "frame": 0, "box": first_box(SIZES["360p"])})
    urlopen(Request(f"{address}edit", edit.encode(), {"Content-Type": "application/json"}))
    while json.load(urlopen(f"{address}state?revision={1 << 30}"))["busy"]:
        time.sleep(0.2)
    server.terminate()


def memory(footage: Path, scratch: Path) -> Iterator[str]:
    peaks: dict[str, list[float]] = {}
    for frames in (_USUAL, 10 * _USUAL):
        (data := (folder := scratch / str(frames)) / "data").mkdir(parents=True)
        video, box = clip(footage, "360p", frames)
        (data / "clip.mp4").symlink_to(video.resolve())
        table, track = data / "clip.csv", ["track", video, "--box"]
        commands = {
            "track": [*track, box, "-o", table],
            "track --render": [*track, box, "--render", folder / "t.mp4"],
            "track --export": [*track, box, "--export", f"coco={folder / 'coco'}"],
            "track backwards": [*track, f"{box}@{frames - 1}"],
            "convert": ["convert", table, "--to", "cvat", "--video", video, "-o", folder / "cvat"],
            "batch": ["batch", write_table(folder / "t.csv", video, box, 1), "-o", folder / "out"],
            "evaluate": ["evaluate", data, "-o", folder / "report"],
            "annotate": ["annotate", video, "--no-browser", "--labels", folder / "labels.db"],
            "train": ["train", data, "--from", "default", "--pairs", 48, "-o", folder / "run"],
        }
        for name, command in commands.items():
            cost = measure(*command, meanwhile=label if name == "annotate" else None)
            peaks.setdefault(name, []).append(cost.megabytes)
    for name, (usual, long) in peaks.items():
        yield f"{name}: {usual:.0f} MB, then {long:.0f} MB: {long / usual - 1:+.0%}"


def main() -> None:
    parts = {part.__name__: part for part in (start_up, sizes, targets, workers, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="*", choices=parts, default=parts)
    parser.add_argument("--footage", type=Path, help="a folder in which to keep the videos")
    parser.add_argument("--sequences", type=Path, help="real videos, to time `batch` on too")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.only:
            (folder := Path(scratch, name)).mkdir()
            for line in parts[name](options.footage or Path(scratch), folder):
                print(line, flush=True)
        if options.sequences:
            print(real_workers(options.sequences, Path(scratch)))


if __name__ == "__main__":
    main()
