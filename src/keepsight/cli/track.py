"""`keepsight track`."""

import argparse
from functools import partial
from pathlib import Path

from keepsight.cli.options import AddParser, add_set


def add_to(add_parser: AddParser) -> None:
    summary = "follow objects through a video, and write their boxes as CSV"
    parser = add_parser("track", help=summary, description=summary)
    parser.add_argument("video", type=Path, help="a video file, or a folder of pictures")
    parser.add_argument(
        "--box",
        action="append",
        required=True,
        metavar="[NAME=]X,Y,W,H[@FRAME]",
        help="where a target is, in pixels from the top left; repeat a name to correct it",
    )
    parser.add_argument("-o", "--output", type=Path, help="the CSV (default: standard output)")
    parser.add_argument("--render", type=Path, help="also draw the track in this .mp4 or .webm")
    parser.add_argument("--method", default="default", help="the tracking method")
    parser.add_argument("--weights", type=Path, help="a model file from `keepsight train`")
    parser.add_argument("--threads", type=int, default=1, help="for the network (default: 1)")
    add_set(parser, "change one of the method's settings")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    from keepsight.jobs.targets import parse_targets
    from keepsight.jobs.track import track_to_files
    from keepsight.media.files import check_outputs
    from keepsight.media.video import read_video
    from keepsight.tracker import Tracker, resolve_settings

    targets = parse_targets(options.box)
    start = partial(
        Tracker,
        method=options.method,
        weights=options.weights,
        threads=options.threads,
        settings=resolve_settings(options.method, dict(options.set)),
    )
    video = read_video(options.video)
    table = None if options.output == Path("-") else options.output
    check_outputs(
        filter(None, [table, options.render]), filter(None, [*video.files, options.weights])
    )
    track_to_files(video, targets, table, options.render, start)
