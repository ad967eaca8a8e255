"""`keepsight evaluate`."""

import argparse
from pathlib import Path

from keepsight.cli.options import AddParser, add_device, add_set, add_workers, report_faults
from keepsight.errors import InputError

_MOST_FAULTS_SHOWN = 20


def add_to(add_parser: AddParser) -> None:
    summary = "score trackers on a data set, and write a report"
    parser = add_parser("evaluate", help=summary, description=summary)
    parser.add_argument("dataset", type=Path, help="the data set's folder")
    parser.add_argument(
        "--method",
        action="append",
        default=[],
        metavar="NAME[=WEIGHTS]",
        help="a method to run; without this or --results, `default`",
    )
    parser.add_argument(
        "--results",
        action="extend",
        nargs="+",
        default=[],
        type=Path,
        metavar="DIR",
        help="another tracker's saved boxes, as DIR/SEQUENCE.txt",
    )
    parser.add_argument("-o", "--output", type=Path, required=True, help="the report's folder")
    parser.add_argument(
        "--protocol",
        default="ope",
        choices=("ope", "tre", "tre5", "sre"),
        help="one pass (the default), 20 or 5 start frames, or 12 shifted first boxes",
    )
    parser.add_argument("--split", help="score only this part of the data set, such as test")
    parser.add_argument("--attributes", type=Path, help="a table of each sequence's attributes")
    parser.add_argument("--attribute-plots", action="store_true", help="also plot each attribute")
    add_workers(parser)
    add_device(parser)
    add_set(parser, "change a setting of every --method")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    from keepsight.evaluation.entrants import Entrant
    from keepsight.evaluation.evaluate import evaluate
    from keepsight.evaluation.report.style import fault_text, terminal_table

    texts = list(dict.fromkeys(options.method)) or ([] if options.results else ["default"])
    if options.set and not texts:
        raise InputError("--set changes a --method, and none is given")
    choices = [(method, weights) for method, _, weights in (text.partition("=") for text in texts)]
    short = [f"{method}={Path(weights).stem}" if weights else method for method, weights in choices]
    trackers = {
        name if short.count(name) == 1 else text: Entrant.of_method(
            method, weights=weights or None, device=options.device, settings=dict(options.set)
        )
        for name, text, (method, weights) in zip(short, texts, choices, strict=True)
    }
    scores = evaluate(
        options.dataset,
        trackers,
        results=options.results,
        output=options.output,
        protocol=options.protocol,
        split=options.split,
        attributes=options.attributes,
        attribute_plots=options.attribute_plots,
        workers=options.workers,
        scheduler=options.scheduler,
    )
    if scores["sequences"]:
        print(terminal_table(scores))
    if scores["unscored"]:
        print(f"Not scored, as their truth is withheld: {len(scores['unscored'])} sequences.")
    print(f"Report: {options.output / 'index.html'}", flush=True)
    faults = [f"left out {fault_text(fault)}" for fault in scores["left_out"]]
    if (more := len(faults) - _MOST_FAULTS_SHOWN) > 0:
        faults[_MOST_FAULTS_SHOWN:] = [f"left out {more} more, which the report names"]
    report_faults(faults)
