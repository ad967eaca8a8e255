"""Each paper's experiment on OTB sequences, beside published trackers' saved boxes.

The report has the success and precision plots, the scores by attribute and the frame strips.
"""

import argparse
from pathlib import Path

from peers import opencv_trackers

import keepsight
from keepsight.evaluation.report.style import difference_text, fault_text, terminal_table
from keepsight.evaluation.scores import Scores

OURS = {1: ("siamrpn-kalman", "siamrpn"), 2: ("cfnet", "kcf", "siamfc", "dcf")}
PUBLISHED = {
    1: ("SiamRPN", "SiamFC-3s", "CFNet-conv2", "DSST", "SRDCF"),
    2: ("CFNet-conv2", "SiamFC-3s", "KCF"),
}


def gain(scores: Scores, first: str, second: str) -> str:
    """The difference between two trackers, the better one first."""
    pair = next(p for p in scores["differences"] if {p["first"], p["second"]} == {first, second})
    figures = (f"{key} {difference_text(pair[key])}" for key in ("success", "precision"))
    return f"{pair['first']} less {pair['second']}: {', '.join(figures)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paper", type=int, choices=OURS, help="1 is SiamRPN's and 2 is CFNet's")
    parser.add_argument("sequences", type=Path)
    parser.add_argument("otb", type=Path, help="the folder with attributes.tsv and results/")
    parser.add_argument("-o", "--output", type=Path, required=True, help="the report's folder")
    parser.add_argument("--csrt", type=Path, help="boxes that peers.py saved, as CSRT is slow")
    parser.add_argument("--workers", type=int, default=1, help="more than one spoils the speeds")
    options = parser.parse_args()

    ours = {name: name for name in OURS[options.paper]}
    saved, peers = [options.otb / "results" / name for name in PUBLISHED[options.paper]], {}
    if options.csrt:
        saved.append(options.csrt)
    elif options.paper == 1:
        peers = opencv_trackers(Path(), ["CSRT"])
    scores = keepsight.evaluate(
        options.sequences,
        ours | peers,
        results=saved,
        output=options.output,
        attributes=options.otb / "attributes.tsv",
        attribute_plots=True,
        workers=options.workers,
    )
    print(terminal_table(scores), *map(fault_text, scores["left_out"]), sep="\n")
    print("One pass,", gain(scores, *OURS[options.paper][:2]))
    if options.paper == 1:
        where = {"output": options.output / "starts", "workers": options.workers}
        several = keepsight.evaluate(options.sequences, ours, protocol="tre5", **where)
        print("Five starts,", gain(several, *ours))
    else:
        print("Table 1: median precision, and updates a second")
        for name in ours:
            figures = scores["trackers"][name]
            print(
                f"{name:7} {figures['median_precision']:6.1%} {figures['updates_per_second']:5.0f}"
            )


if __name__ == "__main__":
    main()
