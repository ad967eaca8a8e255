"""The report as one HTML page that needs no other file. page.html is its template."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from keepsight.core.box import overlap
from keepsight.evaluation.report import style
from keepsight.evaluation.scores import Scores
from keepsight.evaluation.sequence_runs import SequenceRuns

_MOST_DETAILS = 150  # sequences that get a timeline and a strip
_TIMELINE_POINTS = 250


def render_page(
    title: str, scores: Scores, sequences: Sequence[SequenceRuns], plots: Mapping[str, bytes]
) -> str:
    def mean_success(each: SequenceRuns) -> float:
        return fmean(scores["trackers"][n]["sequences"][each.name]["success"] for n in each.runs)

    def figures_on(kind: str, name: str) -> list[Scores]:
        return [own[f"{kind}s"].get(name, {"success": None}) for own in scores["trackers"].values()]

    scored = [each for each in sequences if each.scored and each.runs]
    hardest = sorted(scored, key=mean_success)[:_MOST_DETAILS]
    jinja = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined
    )
    jinja.filters["base64"] = lambda content: b64encode(content).decode()
    jinja.tests["box"] = lambda box: np.isfinite(box).all() and min(box[2:]) > 0
    return jinja.get_template("page.html").render(
        scores,
        scores=scores,
        title=title,
        style=style,
        colours=style.colours(scores),
        plots=plots,
        scored=[each.name for each in scored],
        hardest=hardest,
        anchors={each.name: f"s{index}" for index, each in enumerate(hardest)},
        figures_on=figures_on,
        timelines=_timelines,
    )


def _timelines(sequence: SequenceRuns) -> dict[str, str]:
    """Each tracker's overlap in its first run, as an SVG path that is 100 high."""
    shown = np.flatnonzero(~np.isnan(sequence.truth[:, 0]))
    step = -(-len(sequence.truth) // _TIMELINE_POINTS)
    # A line breaks where there is no target, and a point is the mean over `step` frames.
    breaks = np.flatnonzero(np.diff(shown, prepend=-step - 2) > step)
    bins = np.union1d(breaks, np.arange(0, len(shown), step))
    moves = np.where(np.isin(bins, breaks), "M", "L").tolist()
    path = "".join(map("{}{} %d".format, moves, shown[bins].tolist(), strict=True))
    overlaps = overlap([runs.boxes[0] for runs in sequence.runs.values()], sequence.truth)
    means = np.add.reduceat(overlaps[:, shown], bins, 1) / np.diff(bins, append=len(shown))
    heights = np.rint(100 - 100 * means).astype(int).tolist()
    return {name: path % tuple(own) for name, own in zip(sequence.runs, heights, strict=True)}
