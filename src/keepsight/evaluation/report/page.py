"""The report as one HTML page that needs no other file."""

from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from importlib.resources import files

import numpy as np

from keepsight.core.box import overlap
from keepsight.evaluation.report.style import (
    COLUMNS,
    colours,
    difference_text,
    fault_text,
    figure_text,
)
from keepsight.evaluation.scores import Scores
from keepsight.evaluation.trial import Trial

_MOST_DETAILS = 150  # sequences that get a timeline and a strip
_TIMELINE_POINTS = 250


def render_page(
    title: str, scores: Scores, trials: Sequence[Trial], plots: Mapping[str, bytes]
) -> str:
    trackers = scores["trackers"]
    heading = f"Tracking on {escape(title)}"
    parts = [
        f"<h1>{heading}</h1>",
        f"<p>Sequences in the means: {len(scores['sequences'])}."
        f" Protocol: {scores['protocol_description']}. {scores['frames_with_no_target']}</p>",
    ]
    if scores["left_out"]:
        faults = "".join(f"<li>{escape(fault_text(fault))}</li>" for fault in scores["left_out"])
        parts.append(f"<aside><b>Left out of every tracker's means</b><ul>{faults}</ul></aside>")
    if scores["unscored"]:
        unscored = escape(", ".join(scores["unscored"]))
        parts.append(f"<aside><b>Not scored, as their truth is withheld:</b> {unscored}</aside>")
    overall = [
        [_key(name, scores), *(figure_text(each, key) for key in COLUMNS)]
        for name, each in trackers.items()
    ]
    parts.append(_table(["Tracker", *COLUMNS.values()], overall))
    images = (
        f'<img alt="{escape(name)}" src="{_data_url("image/svg+xml", content)}">'
        for name, content in plots.items()
        if name.endswith(".svg")
    )
    parts.append(f'<div class="plots">{"".join(images)}</div>')

    if scores["differences"]:
        gaps = [
            [escape(pair["first"]), escape(pair["second"])]
            + [difference_text(pair[key]) for key in ("success", "precision")]
            for pair in scores["differences"]
        ]
        parts.append(
            "<h2>Differences</h2><p>With 95% bootstrap intervals over sequences. Where an interval"
            " holds 0, these sequences do not tell the two apart.</p>"
            + _table(["Tracker", "less", "Success", "Precision"], gaps)
        )
    if groups := scores["attributes"]:
        labels = {key: escape(f"{key} ({len(members)})") for key, members in groups.items()}
        parts.append(_breakdown("attribute", labels, scores))

    scored = [trial for trial in trials if trial.scored and trial.runs]
    detailed = sorted(scored, key=lambda trial: _mean_success(trial, scores))[:_MOST_DETAILS]
    links = {t.sequence.name: escape(t.sequence.name) for t in scored} | {
        t.sequence.name: f'<a href="#s{index}">{escape(t.sequence.name)}</a>'
        for index, t in enumerate(detailed)
    }
    if scored:
        parts.append(_breakdown("sequence", links, scores))
        keys = " ".join(_key(name, scores) for name in trackers)
        parts.append(
            f"<h2>Overlap over time</h2><p>{len(detailed)} sequences, hardest first.</p>"
            f'<p class="legend">{keys} <span class="key truth">truth</span></p>'
        )
        parts += [_detail(index, trial, colours(scores)) for index, trial in enumerate(detailed)]
    style = files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{heading}</title><style>{style}</style>\n" + "\n".join(parts) + "</html>\n"
    )


def _mean_success(trial: Trial, scores: Scores) -> float:
    own = (scores["trackers"][name]["sequences"][trial.sequence.name] for name in trial.runs)
    return float(sum(figures["success"] for figures in own) / len(trial.runs))


def _data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{b64encode(content).decode()}"


def _key(name: str, scores: Scores) -> str:
    return f'<span class="key" style="--colour:{colours(scores)[name]}">{escape(name)}</span>'


def _table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    """Cells are HTML already."""
    head = "".join(f"<th>{cell}</th>" for cell in header)
    body = "".join("<tr>" + "".join(f"<td>{cell}</td>" for cell in row) + "</tr>" for row in rows)
    return f'<div class="table"><table><thead><tr>{head}</tr></thead>{body}</table></div>'


def _breakdown(kind: str, labels: Mapping[str, str], scores: Scores) -> str:
    rows = []
    for key, label in labels.items():
        each = [tracker[f"{kind}s"].get(key, {}) for tracker in scores["trackers"].values()]
        best = max(figures.get("success", 0) for figures in each)
        cells = [
            f'<span class="{"best" * (figures.get("success") == best)}">'
            f"{figure_text(figures, 'success')}</span>"
            f" <small>{figure_text(figures, 'precision')}</small>"
            for figures in each
        ]
        rows.append([label, *cells])
    header = [kind.title(), *(_key(name, scores) for name in scores["trackers"])]
    about = "<p>Success, with the best in bold, and precision.</p>"
    return f"<h2>By {kind}</h2>{about}{_table(header, rows)}"


def _detail(index: int, trial: Trial, colour: Mapping[str, str]) -> str:
    """A timeline of each tracker's overlap in its first run, and a strip of frames."""
    length = len(trial.truth)
    shown = np.flatnonzero(~np.isnan(trial.truth[:, 0]))
    step = -(-length // _TIMELINE_POINTS)
    # A line breaks where there is no target, and a point is the mean over `step` frames.
    breaks = np.flatnonzero(np.diff(shown, prepend=-step - 2) > step)
    bins = np.union1d(breaks, np.arange(0, len(shown), step))
    moves = np.where(np.isin(bins, breaks), "M", "L").tolist()
    places = [f"{move}{frame} " for move, frame in zip(moves, shown[bins].tolist(), strict=True)]
    lines = []
    for name in reversed([name for name in colour if name in trial.runs]):
        overlaps = overlap(trial.runs[name].boxes[0], trial.truth)
        means = np.add.reduceat(overlaps[shown], bins) / np.diff(bins, append=len(shown))
        heights = map(str, np.rint(100 - 100 * means).astype(int).tolist())
        path = "".join(map(str.__add__, places, heights, strict=False))
        lines.append(f'<path stroke="{colour[name]}" d="{path}"/>')
    strip = "".join(_still(trial, number, colour) for number in sorted(trial.strip))
    about = escape(" ".join(trial.sequence.attributes))
    return (
        f'<section id="s{index}"><h3>{escape(trial.sequence.name)} <small>{about}</small></h3>'
        '<div class="timeline"><div class="scale"><i>1</i><i>0.5</i><i>0</i></div>'
        f'<svg viewBox="0 -2 {length - 1} 104" preserveAspectRatio="none">'
        f'<path stroke="#ddd" d="M0 50H{length}"/>{"".join(lines)}</svg><i></i>'
        f'<div class="frames"><i>frame 0</i><i>{length - 1}</i></div></div>'
        f'<div class="strip">{strip}</div></section>'
    )


def _still(trial: Trial, number: int, colour: Mapping[str, str]) -> str:
    assert trial.frame_size
    width, height = trial.frame_size
    boxes = [(f'stroke="{colour[n]}"', runs.boxes[0, number]) for n, runs in trial.runs.items()]
    rectangles = "".join(
        '<rect {} x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}"/>'.format(style, *box)
        for style, box in [*boxes, ('class="truth"', trial.truth[number])]
        if np.isfinite(box).all() and min(box[2:]) > 0
    )
    picture = _data_url("image/jpeg", trial.strip[number])
    return (
        f'<figure><svg viewBox="0 0 {width} {height}">'
        f'<image width="{width}" height="{height}" href="{picture}"/>{rectangles}</svg>'
        f"<figcaption>#{number}</figcaption></figure>"
    )
