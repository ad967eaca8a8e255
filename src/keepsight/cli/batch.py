"""`keepsight batch`."""

import argparse
from pathlib import Path

from keepsight.cli.options import AddParser, add_method, add_workers, method_options, report_faults


def add_to(add_parser: AddParser) -> None:
    summary = "track a table of videos and boxes on all cores, into a CSV for each video"
    parser = add_parser("batch", help=summary, description=summary)
    parser.add_argument(
        "table",
        type=Path,
        help="a CSV of video, x, y, width, height, optionally target, frame; or of video, labels",
    )
    parser.add_argument(
        "-o", "--output", type=Path, required=True, help="the folder; a batch there is resumed"
    )
    add_workers(parser)
    add_method(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    from keepsight.formats.track_file import read_track
    from keepsight.jobs.batch import batch
    from keepsight.jobs.doubts import doubtful, rank, summary

    outcomes = batch(
        options.table,
        options.output,
        workers=options.workers,
        scheduler=options.scheduler,
        **method_options(options),
    )
    tracked = sum(each.track is not None for each in outcomes)
    reused = sum(each.reused for each in outcomes)
    earlier = f", {reused} of them from an earlier run" if reused else ""
    print(
        f"{tracked} of {len(outcomes)} videos have tracks in {options.output}{earlier}.", flush=True
    )
    tracks = (each.track for each in outcomes if each.track)
    ranges = [(each, path) for path in tracks for each in doubtful(read_track(path))]
    ranges.sort(key=lambda pair: rank(pair[0]))
    folder = options.output.resolve()
    for line in summary((f"{p.relative_to(folder)}, {r.target}", r.frames) for r, p in ranges):
        print(line, flush=True)
    report_faults([f"{each.video}: {each.fault}" for each in outcomes if each.fault])
