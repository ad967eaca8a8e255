"""Success, precision and calibration plots, as PDF and SVG files."""

import io
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from reportlab.graphics import renderPDF, renderSVG
from reportlab.graphics.shapes import Circle, Drawing, Group, Line, PolyLine, Rect, String
from reportlab.lib.colors import HexColor, black, gray, white
from reportlab.pdfbase.pdfmetrics import registerFont, stringWidth
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.pdfgen.canvas import Canvas

from keepsight.evaluation.metrics import OVERLAPS, PIXELS, SHARES, Values
from keepsight.evaluation.report.style import colours
from keepsight.evaluation.scores import Scores
from keepsight.files import safe_name


class _Kind(NamedTuple):
    title: str
    curve: str
    thresholds: Values
    x_label: str
    y_label: str


_ERROR = "Location error threshold"
_KINDS = {
    "success": _Kind("Success", "success_curve", OVERLAPS, "Overlap threshold", "Success rate"),
    "precision": _Kind("Precision", "precision_curve", PIXELS, f"{_ERROR} (pixels)", "Precision"),
    "normalised_precision": _Kind(
        "Normalised precision", "normalised_curve", SHARES, f"{_ERROR} (box sizes)", "Precision"
    ),
    "calibration": _Kind(
        "Calibration", "calibration_curve", OVERLAPS, "Confidence", "Share of boxes on the target"
    ),
}
_PAGE, _CORNER, _WIDTH, _HEIGHT = (300, 252), (38, 32), 252, 198  # in points
_DASHES = (None, (5, 2), (6, 2, 1.5, 2), (1.5, 2))
_GRID = HexColor("#e4e4e4")

# ReportLab's own font is embedded in the PDF, as publishers ask. In the SVG, this name is generic.
_FONT = "sans-serif"
registerFont(TTFont(_FONT, "Vera.ttf"))


def draw_plots(scores: Scores, *, by_attribute: bool) -> dict[str, bytes]:
    """The files' contents by name."""
    trackers, files = scores["trackers"], {}
    pens = {
        name: {"strokeColor": HexColor(colour), "strokeDashArray": _DASHES[rank % len(_DASHES)]}
        for rank, (name, colour) in enumerate(colours(scores).items())
    }
    groups = {"": scores["sequences"]} | (scores["attributes"] if by_attribute else {})
    for attribute, members in groups.items():
        group = {n: t["attributes"][attribute] if attribute else t for n, t in trackers.items()}
        subject = f"{attribute} ({len(members)})" if attribute else scores["protocol"].upper()
        for key, kind in _KINDS.items():
            if not (drawn := {name: own for name, own in group.items() if own[kind.curve]}):
                continue
            drawing = _plot(key, subject, drawn, pens)
            stem = f"{key}-{safe_name(attribute)}" if attribute else key
            files[f"{stem}.pdf"] = _pdf(drawing)
            files[f"{stem}.svg"] = renderSVG.drawToString(drawing).encode(errors="replace")
    return files


def _text(x: float, y: float, text: str, size: float = 9, anchor: str = "middle") -> String:
    return String(x, y, text, fontName=_FONT, fontSize=size, textAnchor=anchor)


def _plot(key: str, subject: str, group: Scores, pens: Mapping[str, Scores]) -> Drawing:
    """One plot, whose legend ranks the trackers by its own score."""
    kind = _KINDS[key]
    plot = _axes(kind, subject)
    calibration = key == "calibration"  # whose score is an error, and whose points are bins
    score = {name: own["calibration_error" if calibration else key] for name, own in group.items()}
    ranked = sorted(score, key=score.__getitem__, reverse=calibration)
    if calibration:
        plot.add(Line(0, 0, _WIDTH, _HEIGHT, strokeColor=gray, strokeWidth=0.7))
    for name in ranked:
        curve, colour = np.array(group[name][kind.curve]), pens[name]["strokeColor"]
        shares = (
            curve[:, :2] if calibration else np.c_[kind.thresholds / kind.thresholds[-1], curve]
        )
        points = (shares * (_WIDTH, _HEIGHT)).round(2)
        plot.add(PolyLine(points.ravel().tolist(), strokeWidth=1.6, **pens[name]))
        for x, y in points.tolist() if calibration else ():
            plot.add(Circle(x, y, 2, fillColor=colour, strokeColor=None))

    labels = [f"[{score[name]:.3f}] {name[:40]}" for name in ranked]
    line = min(11, (_HEIGHT - 16) / len(labels))
    width = 32 + max(stringWidth(label, _FONT, line * 0.7) for label in labels)
    left = 5 if key == "success" else _WIDTH - 5 - width  # the corner that the curves leave free
    plot.add(Rect(left, 5, width, 5 + line * len(labels), fillColor=white, strokeColor=_GRID))
    for row, (name, label) in enumerate(zip(ranked, labels, strict=True)):
        y = 7.5 + line * (row + 0.5)
        plot.add(Line(left + 4, y, left + 22, y, strokeWidth=1.6, **pens[name]))
        plot.add(_text(left + 26, y - line / 4, label, line * 0.7, "start"))
    plot.translate(*_CORNER)
    return Drawing(*_PAGE, plot, initialFontName=_FONT)


def _axes(kind: _Kind, subject: str) -> Group:
    axes = Group(_text(_WIDTH / 2, _HEIGHT + 7, f"{kind.title}: {subject}", 10.5))
    for share in np.linspace(0, 1, 6).tolist():
        x, y = share * _WIDTH, share * _HEIGHT
        axes.add(Line(x, 0, x, _HEIGHT, strokeColor=_GRID, strokeWidth=0.7))
        axes.add(Line(0, y, _WIDTH, y, strokeColor=_GRID, strokeWidth=0.7))
        axes.add(_text(x, -12, f"{share * kind.thresholds[-1]:.2g}", 8.5))
        axes.add(_text(-4, y - 3, f"{share:.2g}", 8.5, "end"))
    axes.add(Rect(0, 0, _WIDTH, _HEIGHT, fillColor=None, strokeColor=black, strokeWidth=0.7))
    axes.add(_text(_WIDTH / 2, -26, kind.x_label))
    axes.add(Group(_text(_HEIGHT / 2, 25, kind.y_label), transform=(0, 1, -1, 0, 0, 0)))
    return axes


def _pdf(drawing: Drawing) -> bytes:
    canvas = Canvas(content := io.BytesIO(), _PAGE, invariant=True, initialFontName=_FONT)
    renderPDF.draw(drawing, canvas, 0, 0)
    canvas.save()
    return content.getvalue()
