"""What several subcommands share."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from keepsight.errors import InputError
from keepsight.methods import METHODS

AddParser = Callable[..., argparse.ArgumentParser]


def add_set(parser: argparse.ArgumentParser, help_text: str) -> None:
    parser.add_argument(
        "--set", action="append", default=[], type=_setting, metavar="KEY=VALUE", help=help_text
    )


def add_method(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--method",
        default="default",
        help=", ".join(METHODS),
    )
    parser.add_argument("--weights", type=Path, help="a model file from `keepsight train`")
    parser.add_argument("--threads", type=int, default=1, help="for the network (default: 1)")
    add_device(parser)
    add_set(parser, "change one of the method's settings")


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", default="cpu", help="cpu (the default), cuda or cuda:N")


def method_options(options: argparse.Namespace) -> dict[str, Any]:
    """What `add_method` asks for, as keywords of `Tracker`."""
    chosen = {key: getattr(options, key) for key in ("method", "weights", "threads", "device")}
    return chosen | {"settings": dict(options.set)}


def add_workers(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--workers", type=int, help="processes to use (default: one a core)")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="use this Dask cluster instead")


def report_faults(faults: list[str]) -> None:
    """A line for each, the last as the command's error."""
    for fault in faults[:-1]:
        print("keepsight:", fault, file=sys.stderr)
    if faults:
        raise InputError(faults[-1])


def add_labels(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--boxes",
        type=Path,
        metavar="FILE",
        help="start from these labels: a file, folder or zip in any format that `convert` writes",
    )


def add_class_list(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--classes",
        dest="class_list",
        metavar="LIST",
        help="the classes in the order of their numbers, as car,bus or in a data.yaml",
    )


def add_export_details(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--class",
        dest="classes",
        action="append",
        default=[],
        metavar="[NAME=]CLASS",
        help="a target's class, or that of all others (default: object)",
    )
    add_class_list(parser)
    parser.add_argument("--images", action="store_true", help="export the frames too")


def _setting(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected KEY=VALUE, not {text!r}")
    return key.strip(), value
