"""The `keepsight` command. Each module adds one subcommand, and imports heavily only to run it."""

import argparse
import io
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from keepsight.cli import annotate, batch, convert, demo, evaluate, track, train
from keepsight.errors import InputError, one_line


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see `{self.prog} --help`)\n")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print("keepsight", version("keepsight"))
        parser.exit()


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _Parser(prog="keepsight", description="Follow an object through a video from one box.")
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for command in (annotate, batch, convert, demo, evaluate, track, train):
        command.add_to(commands.add_parser)
    options = parser.parse_args(_attach_boxes(sys.argv[1:] if arguments is None else arguments))
    if isinstance(sys.stdout, io.TextIOWrapper):  # a message may name a file in any script
        sys.stdout.reconfigure(errors="backslashreplace")
    # A polite kill then closes files as Ctrl-C does.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        options.run(options)
        sys.stdout.flush()
    except BrokenPipeError:
        # Or Python complains at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (KeyboardInterrupt, InputError, OSError, MemoryError) as error:
        print("keepsight:", one_line(error), file=sys.stderr)
        return 130 if isinstance(error, KeyboardInterrupt) else 1
    finally:
        signal.signal(signal.SIGTERM, previous)
    return 0


def _attach_boxes(arguments: Sequence[str]) -> list[str]:
    """Join `--box -5,0,9,9` into one word, which argparse would take for two options."""
    words = iter(arguments)
    return [f"--box={next(words, '')}" if word == "--box" else word for word in words]
