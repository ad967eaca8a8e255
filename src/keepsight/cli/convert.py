"""`keepsight convert`."""

import argparse
import re
from pathlib import Path

from keepsight.cli.options import AddParser, add_export_details
from keepsight.formats import FORMATS


def add_to(add_parser: AddParser) -> None:
    summary = "write a track or labels in another format"
    parser = add_parser("convert", help=summary, description=summary)
    parser.add_argument(
        "labels", type=Path, help="a track CSV, a labels file, or any format's file, folder or zip"
    )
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
    from keepsight.formats.classes import check_listed, read_classes
    from keepsight.formats.export import check_export, export
    from keepsight.jobs.importing import read_source, report_left_out
    from keepsight.jobs.targets import parse_classes
    from keepsight.video.opening import read_video

    check_export(options.to, options.output, [options.labels, *options.labels.rglob("*.csv")])
    if options.to != "csv" and not (options.video or options.size):
        options.refuse(f"{options.to} needs --video, or --size for the width and height")
    video, listed = options.video and read_video(options.video), read_classes(options.class_list)
    found, left_out = read_source(options.labels, video, options.size, listed)
    classes = {target.name: target.category for target in found.targets}
    classes |= parse_classes(options.classes, classes)
    check_listed(classes.values(), listed)
    done = export(
        found.all_rows(video.outline().times if video else ()),
        options.to,
        options.output,
        video=video,
        size=options.size,
        classes=classes,
        images=options.images,
        ids=found.ids,
        class_numbers=found.class_numbers,
        keyframed=found.keyframed,
    )
    report_left_out(options.labels, left_out)
    print(done)
