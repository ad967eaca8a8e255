"""Success and precision plots, as PDF and SVG files."""

import io
import warnings
from typing import NamedTuple

from keepsight.evaluation.metrics import OVERLAPS, PIXELS, SHARES, Values
from keepsight.evaluation.report.style import colours
from keepsight.evaluation.scores import Scores
from keepsight.media.files import safe_name


class _Kind(NamedTuple):
    title: str
    curve: str
    thresholds: Values
    x_label: str
    y_label: str
    legend: str


KINDS = {
    "success": _Kind(
        "Success", "success_curve", OVERLAPS, "Overlap threshold", "Success rate", "lower left"
    ),
    "precision": _Kind(
        "Precision",
        "precision_curve",
        PIXELS,
        "Location error threshold (pixels)",
        "Precision",
        "lower right",
    ),
    "normalised_precision": _Kind(
        "Normalised precision",
        "normalised_curve",
        SHARES,
        "Location error threshold (box sizes)",
        "Precision",
        "lower right",
    ),
}
_DASHES = ("-", "--", "-.", ":")
# TrueType, since publishers refuse Type 3 fonts; no dates or random ids, so that files repeat.
_STYLE = {"font.size": 9, "pdf.fonttype": 42, "svg.hashsalt": "keepsight", "text.parse_math": False}
_UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


def draw_plots(scores: Scores, *, by_attribute: bool) -> dict[str, bytes]:
    """The files' contents by name. Each legend ranks the trackers by that plot's own score."""
    import matplotlib
    from matplotlib.figure import Figure

    trackers, files = scores["trackers"], {}
    groups = {"": scores["sequences"]} | (scores["attributes"] if by_attribute else {})
    # A name with a character that the font lacks gets a blank for it, and needs no warning.
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):
        figure = Figure((4.2, 3.5))
        axes = figure.add_axes((0.13, 0.13, 0.84, 0.79), ylim=(0, 1))
        axes.grid(color="0.9")
        lines = {
            name: axes.plot([], [], _DASHES[rank % 4], color=colour, linewidth=1.6)[0]
            for rank, (name, colour) in enumerate(colours(scores).items())
        }
        for attribute, members in groups.items():
            group = {n: t["attributes"][attribute] if attribute else t for n, t in trackers.items()}
            subject = f"{attribute} ({len(members)})" if attribute else scores["protocol"].upper()
            for key, kind in KINDS.items():
                ranked = sorted(group, key=lambda name: -group[name][key])
                for name in ranked:
                    lines[name].set_data(kind.thresholds, group[name][kind.curve])
                labels = [f"[{group[name][key]:.3f}] {name}" for name in ranked]
                axes.legend([lines[name] for name in ranked], labels, loc=kind.legend, fontsize=8)
                axes.set(xlim=(0, kind.thresholds[-1]), xlabel=kind.x_label, ylabel=kind.y_label)
                axes.set_title(f"{kind.title}: {subject}", y=1)
                for form, metadata in _UNDATED.items():
                    figure.savefig(content := io.BytesIO(), format=form, metadata=metadata)
                    stem = f"{key}-{safe_name(attribute)}" if attribute else key
                    files[f"{stem}.{form}"] = content.getvalue()
    return files
