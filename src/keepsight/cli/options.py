"""What several subcommands share."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from keepsight.jobs.legs import Start

FORMATS = "otb, mot, cvat, label-studio, coco, yolo or csv"

AddParser = Callable[..., argparse.ArgumentParser]


def add_set(parser: argparse.ArgumentParser, help_text: str) -> None:
    parser.add_argument(
        "--set", action="append", default=[], type=_setting, metavar="KEY=VALUE", help=help_text
    )


def add_method(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--method",
        default="default",
        help="default, siamrpn, siamrpn-kalman, siamfc, cfnet, dcf or kcf",
    )
    parser.add_argument("--weights", type=Path, help="a model file from `keepsight train`")
    parser.add_argument("--threads", type=int, default=1, help="for the network (default: 1)")
    add_set(parser, "change one of the method's settings")


def chosen_method(options: argparse.Namespace) -> "Start":
    from keepsight.jobs.track import starter

    return starter(
        method=options.method,
        weights=options.weights,
        threads=options.threads,
        settings=dict(options.set),
    )


def add_export_details(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--class",
        dest="classes",
        action="append",
        default=[],
        metavar="[NAME=]CLASS",
        help="a target's class in exports, or that of all others (default: object)",
    )
    parser.add_argument("--images", action="store_true", help="export the frames too")


def _setting(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected KEY=VALUE, not {text!r}")
    return key.strip(), value
