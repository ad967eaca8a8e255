"""`keepsight annotate`."""

import argparse
from importlib import import_module
from pathlib import Path
from threading import Thread

from keepsight.cli.options import AddParser, add_class_list, add_labels, add_method, method_options
from keepsight.errors import InputError, need_extra


def add_to(add_parser: AddParser) -> None:
    summary = "label a video in a local page: draw boxes, correct the tracks and export them"
    parser = add_parser("annotate", help=summary, description=summary)
    parser.add_argument("video", help="a video file, or a folder of pictures")
    parser.add_argument(
        "--labels",
        type=Path,
        metavar="FILE",
        help="where the work is saved and resumed from (default: VIDEO.labels.db)",
    )
    add_labels(parser)
    add_class_list(parser)
    parser.add_argument("--port", type=_port, default=0, help="(default: any free one)")
    parser.add_argument("--no-browser", action="store_true", help="only print the page's address")
    add_method(parser)
    parser.set_defaults(run=run)


def _port(text: str) -> int:
    if not (text.isdecimal() and int(text) < 1 << 16):
        raise argparse.ArgumentTypeError(f"expected a port up to 65535, not {text!r}")
    return int(text)


def run(options: argparse.Namespace) -> None:
    need_extra("annotate", "the page", "flask", "waitress")
    from keepsight.annotate.frames import odd_picture
    from keepsight.annotate.session import Session
    from keepsight.files import begins_with, check_outputs, check_replaceable
    from keepsight.formats.classes import read_classes
    from keepsight.jobs.importing import read_labels
    from keepsight.tracker import TrackerConfig
    from keepsight.video.opening import is_live, read_video

    if is_live(options.video):
        raise InputError("a live source cannot be labelled; record it first, or use `track`")
    config, video = TrackerConfig.of(**method_options(options)), read_video(options.video)
    Thread(target=import_module, args=["flask"]).start()  # while the first frame is decoded
    if (options.weights, options.threads, options.device) != (None, 1, "cpu"):
        config.check()  # so that a mistake shows now, and not in the page
    labels = options.labels or Path(f"{Path(options.video).resolve()}.labels.db")
    check_outputs([labels], filter(None, [*video.files, options.boxes]))
    check_replaceable(labels, "a labels file", begins_with(b"SQLite format 3\0"))
    if (odd := odd_picture(video)) and not labels.exists():  # saved work must still open
        raise InputError(f"{odd}; resize it, or move it away")
    classes = read_classes(options.class_list)
    start = options.boxes and read_labels(options.boxes, video=video, class_numbers=classes)
    with Session(video, labels, config, start, classes, odd) as session:
        from keepsight.annotate.server import serve

        serve(session, options.port, browse=not options.no_browser)
    print(f"Your work is in {labels}; the same command opens it again.")
