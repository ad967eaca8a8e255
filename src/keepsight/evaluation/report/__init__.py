"""The report folder: scores, raw boxes, plots and a page."""

import json
import re
from pathlib import Path

from keepsight.datasets.finding import REPORT_MARK
from keepsight.datasets.sequence import Sequence
from keepsight.errors import InputError
from keepsight.evaluation.report.page import render_page
from keepsight.evaluation.report.plots import draw_plots
from keepsight.evaluation.scores import Scores
from keepsight.evaluation.sequence_runs import SequenceRuns
from keepsight.evaluation.value_files import ENDINGS, format_lines, format_values
from keepsight.files import check_replaceable, safe_name, write_atomically
from keepsight.formats.box_file import format_boxes

# How each of these has begun in every version of the report.
_SIGNATURES = {
    "index.html": re.compile(rb'<!doctype html><html lang="en">.*?<title>Tracking on '),
    "scores.json": re.compile(rb'\{\s*"format_version": ?\d+,\s*"protocol"'),
}


def prepare_report(
    folder: Path, runners: list[str], sequences: list[Sequence], inputs: list[Path]
) -> Path:
    """Check that the report replaces nothing but a report, and return the folder for its cache."""
    _check_distinct("trackers", {name: safe_name(name) for name in runners})
    _check_distinct("sequences", {each.name: _stem(each) for each in sequences if runners})
    written = [folder.resolve() / "results" / safe_name(name) for name in runners]
    for source in map(Path.resolve, inputs):
        if source == folder.resolve() or any(map(source.is_relative_to, written)):
            raise InputError(
                f"a report in {folder} would write into {source}; choose another folder"
            )
    check_replaceable(folder, "a report", _is_report)
    (folder / REPORT_MARK).mkdir(parents=True, exist_ok=True)
    return (folder / REPORT_MARK).resolve()


def _is_report(folder: Path) -> bool:
    """Whether it holds a report, whose cache may have been deleted, or an interrupted one."""
    ours = [
        signature.match(path.read_bytes())
        for name, signature in _SIGNATURES.items()
        if (path := folder / name).exists()
    ]
    return all(ours) and (bool(ours) or (folder / REPORT_MARK).is_dir())


def _check_distinct(kind: str, file_names: dict[str, str]) -> None:
    taken: dict[str, str] = {}
    for name, file_name in file_names.items():
        if (other := taken.setdefault(file_name.casefold(), name)) != name:
            raise InputError(f"the {kind} {other!r} and {name!r} would share a file; rename one")


def _stem(sequence: Sequence) -> str:
    """The name of a sequence's files. Only a target's name does not come from a file's own."""
    return sequence.name if sequence.target is None else safe_name(sequence.name)


def write_report(
    folder: Path,
    title: str,
    scores: Scores,
    sequences: list[SequenceRuns],
    runners: list[str],
    attribute_plots: bool,
) -> None:
    """Write the scores, plots and page, and the boxes of `runners`, the trackers that ran here."""
    for name in runners:
        for sequence in sequences:
            _write_runs(folder / "results" / safe_name(name), sequence, name, scores["protocol"])
    write_atomically(folder / "scores.json", json.dumps(scores, allow_nan=False).encode())
    plots = draw_plots(scores, by_attribute=attribute_plots) if scores["sequences"] else {}
    _replace(folder / "plots", plots, ["calibration.pdf", "calibration.svg"])
    page = render_page(title, scores, sequences, plots)
    write_atomically(
        folder / "index.html", page.encode(errors="replace")
    )  # a name may be any bytes


def _write_runs(folder: Path, sequence: SequenceRuns, tracker: str, protocol: str) -> None:
    """Write one pass as got10k lays it out, and several runs as numbered files."""
    name, files = _stem(sequence.source), {}
    nested = protocol != "ope" or name.startswith("GOT-10k")
    if runs := sequence.runs.get(tracker):
        for run, boxes in enumerate(runs.boxes):
            stem = f"{name}/{name}_{run + 1:03}" if nested else name
            files[f"{stem}.txt"] = format_boxes(boxes)
            # With withheld truth the folder is for a server, which expects only boxes and times.
            if sequence.scored:
                files |= {stem + end: text for end, text in format_values(runs, run).items()}
        times = (",".join(map("{:.8f}".format, row)) for row in runs.seconds.T.tolist())
        files[f"{name if nested else 'times'}/{name}_time.txt"] = format_lines(times)
    stems = [f"{name}/{name}_{run:03}" for run in range(1, len(sequence.initialisations) + 2)]
    earlier = [stem + end for stem in (name, *stems) for end in (".txt", *ENDINGS)]
    _replace(folder if protocol == "ope" else folder / protocol, files, earlier)


def _replace(folder: Path, files: dict[str, bytes], earlier: list[str]) -> None:
    """Write these files, and delete the other `earlier` ones, which would pass for this run's."""
    for name, content in files.items():
        write_atomically(folder / name, content)
    for name in set(earlier) - files.keys():
        (folder / name).unlink(missing_ok=True)
