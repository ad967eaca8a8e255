"""The report folder: scores, raw boxes, plots and a page."""

import json
from collections.abc import Sequence
from pathlib import Path

from keepsight.datasets.finding import REPORT_MARK
from keepsight.errors import InputError
from keepsight.evaluation.report.page import render_page
from keepsight.evaluation.report.plots import draw_plots
from keepsight.evaluation.scores import Scores
from keepsight.evaluation.sequence_runs import SequenceRuns
from keepsight.files import safe_name, write_atomically
from keepsight.formats.box_file import format_boxes


def prepare_report(folder: Path, runners: Sequence[str], inputs: Sequence[Path]) -> Path:
    """Check that the report harms no input, and return the folder for finished runs."""
    written = [folder.resolve() / "results" / safe_name(name) for name in runners]
    if len({str(path).casefold() for path in written}) < len(written):
        raise InputError("two trackers' names give the same folder name; rename one")
    for source in map(Path.resolve, inputs):
        if source == folder.resolve() or any(map(source.is_relative_to, written)):
            raise InputError(
                f"a report in {folder} would write into {source}; choose another folder"
            )
    (folder / REPORT_MARK).mkdir(parents=True, exist_ok=True)
    return (folder / REPORT_MARK).resolve()


def write_report(
    folder: Path,
    title: str,
    scores: Scores,
    sequences: Sequence[SequenceRuns],
    runners: Sequence[str],
    attribute_plots: bool,
) -> None:
    """Write the scores, plots and page, and the boxes of `runners`, the trackers that ran here."""
    for name in runners:
        for sequence in sequences:
            _write_boxes(folder / "results" / safe_name(name), sequence, name, scores["protocol"])
    write_atomically(folder / "scores.json", json.dumps(scores, allow_nan=False).encode())
    plots = draw_plots(scores, by_attribute=attribute_plots) if scores["sequences"] else {}
    for name, content in plots.items():
        write_atomically(folder / "plots" / name, content)
    write_atomically(folder / "index.html", render_page(title, scores, sequences, plots).encode())


def _write_boxes(folder: Path, sequence: SequenceRuns, tracker: str, protocol: str) -> None:
    """One pass as got10k's toolkit lays it out; several runs as numbered files."""
    name, files = sequence.name, {}
    nested = protocol != "ope" or name.startswith("GOT-10k")
    folder = folder if protocol == "ope" else folder / protocol
    if runs := sequence.runs.get(tracker):
        for number, boxes in enumerate(runs.boxes, 1):
            files[f"{name}/{name}_{number:03}.txt" if nested else f"{name}.txt"] = format_boxes(
                boxes
            )
        times = "".join(
            ",".join(map("{:.8f}".format, row)) + "\n" for row in runs.seconds.T.tolist()
        )
        files[f"{name if nested else 'times'}/{name}_time.txt"] = times.encode()
    else:  # an earlier run's boxes must not pass for this one's
        for stale in (f"{name}.txt", f"{name}/{name}_001.txt"):
            (folder / stale).unlink(missing_ok=True)
    for path, content in files.items():
        write_atomically(folder / path, content)
