"""`keepsight convert`."""

import argparse
import re
from pathlib import Path

from keepsight.cli.options import AddParser, add_export_details
from keepsight.formats import FORMATS


def add_to(add_parser: AddParser) -> None:
    summary = "write a track CSV in another tool's format"
    parser = add_parser("convert", help=summary, description=summary)
    parser.add_argument("track", type=Path, help="a CSV from `keepsight track` or `annotate`")
    parser.add_argument(
        "--to", required=True, type=str.lower, metavar="FORMAT", help=", ".join(FORMATS)
    )
    parser.add_argument(
        "-o", "--output", type=Path, required=True, help="a new or empty folder; for csv, a file"
    )
    footage = parser.add_mutually_exclusive_group()
    footage.add_argument("--video", type=Path, help="the video or folder that was tracked")
    footage.add_argument("--size", type=_size, metavar="WxH", help="its size, if it is not at hand")
    add_export_details(parser)
    parser.set_defaults(run=run, refuse=parser.error)


def _size(text: str) -> tuple[int, int]:
    if not (sides := re.fullmatch(r"([1-9][0-9]{0,5})[xX]([1-9][0-9]{0,5})", text)):
        raise argparse.ArgumentTypeError(f"expected a size such as 1920x1080, not {text!r}")
    return int(sides[1]), int(sides[2])


def run(options: argparse.Namespace) -> None:
    from keepsight.formats.export import check_export, export
    from keepsight.formats.track_file import read_track
    from keepsight.jobs.targets import parse_classes

    check_export(options.to, options.output, [options.track])
    if options.to != "csv" and not (options.video or options.size):
        options.refuse(f"{options.to} needs --video, or --size for the width and height")
    rows = read_track(options.track)
    done = export(
        rows,
        options.to,
        options.output,
        video=options.video,
        size=options.size,
        classes=parse_classes(options.classes, {row.target for row in rows}),
        images=options.images,
    )
    print(done)
