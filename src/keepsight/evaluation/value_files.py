"""VOT's `.value` files: a confidence or a status for each row of the box file beside them."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from keepsight.core.estimate import Status
from keepsight.datasets.sequence import Loaded
from keepsight.errors import InputError
from keepsight.evaluation.runs import Runs
from keepsight.formats.tables import read_lines, to_numbers

ENDINGS = _CONFIDENCE, _STATUS = "_confidence.value", "_status.value"


def format_values(runs: Runs, run: int) -> dict[str, bytes]:
    """The files for one run, by the endings of their names. One with nothing to say is left out."""
    files = {}
    if runs.has_confidence:
        files[_CONFIDENCE] = format_lines(runs.confidence[run].tolist())
    if runs.status[run][~runs.tracking[run]].any():
        files[_STATUS] = format_lines(runs.status[run].astype(str).tolist())
    return files


def format_lines(values: Iterable[object]) -> bytes:
    return "".join(f"{value}\n" for value in values).encode()


def read_values(runs: Runs, boxes: Path, loaded: Loaded) -> None:
    """Fill in a saved run from the files beside its `boxes`, if there are any."""
    if rows := _rows(boxes.with_name(boxes.stem + _CONFIDENCE), loaded):
        runs.confidence[0] = [to_numbers([text], place)[0] for place, text in rows]
    if rows := _rows(boxes.with_name(boxes.stem + _STATUS), loaded):
        for place, text in rows:
            if text and text not in Status:
                raise InputError(f"{place} must be tracking, occluded or lost, not {text[:40]!r}")
        runs.status[0] = np.array([text or Status.TRACKING.value for _, text in rows])


def _rows(path: Path, loaded: Loaded) -> list[tuple[str, str]]:
    """The place and the text of each scored frame's line. A blank line is a frame with no value."""
    if not path.exists():
        return []
    lines, length = [line.strip().lower() for line in read_lines(path)], len(loaded.truth)
    last = max((number for number, line in enumerate(lines, 1) if line), default=0)
    skipped = loaded.skipped if last > length else 0
    if len(lines) < skipped + length or (last > skipped + length and not loaded.cut_results):
        raise InputError(f"{path} has {len(lines)} lines, but there are {length} frames")
    return [(f"{path}, line {n + 1}", lines[n]) for n in range(skipped, skipped + length)]
