"""How scores and trackers look, in the terminal, the plots and the page alike."""

from keepsight.evaluation.scores import Scores

COLUMNS = {
    "success": "Success",
    "precision": "Precision",
    "median_precision": "Median precision",
    "normalised_precision": "Norm. precision",
    "average_overlap": "AO",
    "success_rate_50": "SR 0.5",
    "success_rate_75": "SR 0.75",
    "long_term_precision": "LT precision",
    "long_term_recall": "LT recall",
    "f_score": "F-score",
    "wrong_but_trusted": "Wrong, trusted",
    "updates_per_second": "Updates/s",
}
_IN_TERMINAL = (
    "success",
    "precision",
    "normalised_precision",
    "average_overlap",
    "f_score",
    "wrong_but_trusted",
    "updates_per_second",
)
# Okabe and Ito's colours, which colour-blind readers can tell apart, and then three more.
_COLOURS = (
    "#d55e00",
    "#0072b2",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#7f3c8d",
    "#8c6d31",
    "#777777",
    "#b5b800",
)


def colours(scores: Scores) -> dict[str, str]:
    return {name: _COLOURS[rank % len(_COLOURS)] for rank, name in enumerate(scores["trackers"])}


def figure_text(figures: Scores, key: str) -> str:
    value = figures.get(key)
    form = {"updates_per_second": ".0f", "wrong_but_trusted": ".1%"}.get(key, ".3f")
    return "-" if value is None else format(value, form)


def scope_text(scores: Scores) -> str:
    """Which sequences and frames the figures cover."""
    split = f", of the {scores['split']} split" if scores["split"] else ""
    return (
        f"Sequences: {len(scores['sequences'])}{split}. Frames with no target count only in the"
        " long-term scores and the wrong but trusted share. A frame with a target and no box is a"
        " miss."
    )


def difference_text(gap: Scores) -> str:
    interval = " ({:+.3f} to {:+.3f})".format(*gap["interval"]) if gap["interval"] else ""
    return f"{gap['difference']:+.3f}{interval}"


def fault_text(fault: Scores) -> str:
    tracker = f" ({fault['tracker']})" if fault["tracker"] else ""
    return f"{fault['sequence']}{tracker}: {fault['cause']}"


def terminal_table(scores: Scores) -> str:
    keys = _IN_TERMINAL
    rows = [["Tracker", *(COLUMNS[key] for key in keys)]]
    rows += [[n, *(figure_text(f, key) for key in keys)] for n, f in scores["trackers"].items()]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = [
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths, strict=False)])
        for name, *cells in rows
    ]
    for pair in scores["differences"][:1]:
        gap = difference_text(pair["success"])
        lines.append(f"Success of {pair['first']} less {pair['second']}, with 95% interval: {gap}")
    lines.append(scope_text(scores))
    return "\n".join(lines)
