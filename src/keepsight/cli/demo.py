"""`keepsight demo`."""

import argparse
from pathlib import Path

from keepsight.cli.options import AddParser


def add_to(add_parser: AddParser) -> None:
    summary = "generate a clip, track it, and write the CSV and a rendered video"
    parser = add_parser("demo", help=summary, description=summary)
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("keepsight-demo"),
        help="the folder to write in (default: keepsight-demo)",
    )
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    from fractions import Fraction

    from keepsight.datasets.synthetic import drifting_fish
    from keepsight.files import Drafts, check_outputs
    from keepsight.jobs.outputs import check_files, track_to_files
    from keepsight.jobs.pipeline import Job
    from keepsight.jobs.targets import Target
    from keepsight.video.encoding import VideoWriter
    from keepsight.video.opening import read_video

    clip, table, render = (
        options.output / name for name in ("demo-clip.mp4", "demo-track.csv", "demo-track.mp4")
    )
    options.output.mkdir(parents=True, exist_ok=True)
    check_outputs([clip, table, render], [])
    check_files(table, render)
    check_files(None, clip)
    truth = []
    drafts = Drafts()
    with VideoWriter(drafts.place_for(clip), Fraction(30)) as writer:
        for number, (pixels, box) in enumerate(drifting_fish()):
            writer.write(pixels, number / 30)
            truth.append(box)
    drafts.finish()
    track_to_files(Job(read_video(clip), [Target("fish", {0: truth[0]})], None), table, render)
    first = ",".join(map(str, truth[0]))
    print(f"Tracked {len(truth)} frames. Watch {render}; the boxes are in {table}.")
    print(
        f"The same by hand: keepsight track {clip} --box fish={first} -o {table} --render {render}"
    )
