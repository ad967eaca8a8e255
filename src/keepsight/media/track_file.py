"""The track CSV. See docs/formats.md."""

import csv
from collections.abc import Iterable
from typing import NamedTuple, TextIO

from keepsight.core.estimate import Estimate

HEADER = "frame,time,target,x,y,width,height,angle,confidence,status,given"


class Row(NamedTuple):
    frame: int
    time: float | None
    target: str
    estimate: Estimate
    given: bool


class TrackWriter:
    def __init__(self, file: TextIO) -> None:
        self._file, self._csv = file, csv.writer(file, lineterminator="\n")
        self._csv.writerow(HEADER.split(","))

    def write(self, rows: Iterable[Row]) -> None:
        """Write one frame's rows, and hand them to the system so that a kill cannot lose them."""
        for frame, time, target, estimate, given in rows:
            # The user's own boxes keep every digit.
            box = [f"{value:.15g}" if given else f"{value:.2f}" for value in estimate.box]
            seconds = "" if time is None else f"{time:.6f}"
            belief = (f"{estimate.confidence:.3f}", estimate.status)
            angle = "" if estimate.angle is None else f"{estimate.angle:z.1f}"
            self._csv.writerow([frame, seconds, _as_text(target), *box, angle, *belief, int(given)])
        self._file.flush()


def _as_text(name: str) -> str:
    """An apostrophe keeps a spreadsheet from running a name as a formula."""
    return f"'{name}" if name.startswith(("=", "+", "-", "@", "'")) else name
