"""`keepsight track`."""

import argparse
import shlex
import sys
from pathlib import Path

from keepsight.cli.options import (
    AddParser,
    add_export_details,
    add_labels,
    add_method,
    method_options,
)
from keepsight.errors import DamagedVideoError, InputError
from keepsight.formats import FORMATS


def add_to(add_parser: AddParser) -> None:
    summary = "follow objects through a video, and write their boxes as CSV"
    parser = add_parser("track", help=summary, description=summary)
    parser.add_argument("video", help="a video file, a folder of pictures, a URL, or camera:0")
    parser.add_argument(
        "--box",
        action="append",
        default=[],
        metavar="[NAME=]X,Y,W,H[@FRAME]",
        help="where a target is, in pixels from the top left; repeat a name to correct it",
    )
    add_labels(parser)
    parser.add_argument(
        "--absent",
        action="append",
        default=[],
        metavar="[NAME=]FIRST-LAST",
        help="frames in which a target is not there",
    )
    parser.add_argument("--frames", metavar="FIRST-LAST", help="track only these frames")
    parser.add_argument("-o", "--output", type=Path, help="the CSV (default: standard output)")
    parser.add_argument("--render", type=Path, help="also draw the track in this .mp4 or .webm")
    parser.add_argument(
        "--show-distractors", action="store_true", help="draw the look-alikes that are followed too"
    )
    parser.add_argument(
        "--export",
        action="append",
        default=[],
        type=_export,
        metavar="FORMAT=FOLDER",
        help=f"also write the track as {', '.join(FORMATS)}",
    )
    add_export_details(parser)
    add_method(parser)
    parser.set_defaults(run=run, refuse=parser.error)


def _export(text: str) -> tuple[str, Path]:
    form, _, path = text.partition("=")
    if not path:
        raise argparse.ArgumentTypeError(f"expected FORMAT=FOLDER, such as yolo=set, not {text!r}")
    return form.lower(), Path(path)


def run(options: argparse.Namespace) -> None:
    from keepsight.files import check_apart, check_outputs
    from keepsight.formats.classes import check_listed, read_classes
    from keepsight.formats.export import check_export, export
    from keepsight.formats.track_file import Row
    from keepsight.jobs.doubts import Doubts, summary
    from keepsight.jobs.outputs import ends_job, track_to_files
    from keepsight.jobs.pipeline import Job
    from keepsight.jobs.targets import Target, parse_frames, parse_targets, within
    from keepsight.tracker import TrackerConfig
    from keepsight.video.opening import is_live, read_stream, read_video

    live = is_live(options.video)
    if not (options.box or options.boxes):
        shown = "VIDEO" if live else shlex.quote(options.video)
        options.refuse(
            f"give --box X,Y,W,H or --boxes FILE, or draw the box with `keepsight annotate {shown}`"
        )
    if options.images and (live or not options.export):
        options.refuse("--images needs --export, and a video file or a folder of pictures")
    if options.show_distractors and not options.render:
        options.refuse("--show-distractors needs --render")
    frames = None if options.frames is None else parse_frames(options.frames)
    config = TrackerConfig.of(**method_options(options))
    video = read_stream(options.video) if live else read_video(options.video)
    known, ids = list[Target](), dict[str, int]()
    numbers = listed = read_classes(options.class_list)
    if options.boxes:
        from keepsight.jobs.importing import read_labels

        found = read_labels(options.boxes, video=video, class_numbers=listed)
        known, ids = within(found, frames) if frames else found, found.ids
        numbers = found.class_numbers
        if not (known or options.box):
            raise InputError(f"{options.boxes} has no box in the frames {options.frames}")
    targets = parse_targets(options.box, options.absent, options.classes, known)
    check_listed((target.category for target in targets), listed)
    table = None if options.output == Path("-") else options.output
    files, inputs = list(filter(None, [table, options.render])), [*video.files, options.weights]
    if options.boxes:
        inputs += [options.boxes, *options.boxes.rglob("*.csv")]
    check_outputs(files, filter(None, inputs))
    for form, path in options.export:
        check_export(form, path, filter(None, inputs))
    check_apart([path for _, path in options.export], files)

    job, rows, doubts = Job(video, targets, frames, config), list[Row](), Doubts()

    def keep(final: list[Row]) -> None:
        doubts.add(final)
        if options.export:
            rows.extend(final)

    stopped: BaseException | None = None
    try:
        track_to_files(job, table, options.render, keep, distractors=options.show_distractors)
    except (DamagedVideoError, KeyboardInterrupt) as error:
        if job.size is None or not ends_job(job, error):
            raise
        stopped = error
    for form, path in options.export:
        done = export(
            rows,
            form,
            path,
            video=video,
            size=job.size,
            images=options.images,
            ids=ids,
            class_numbers=numbers,
        )
        print(done, file=sys.stderr)
    for line in summary(each[:2] for each in doubts.worst_first()):
        print(line, file=sys.stderr)
    if stopped:
        raise stopped
