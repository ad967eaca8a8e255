"""Clips held in memory, as sequences that `evaluate`'s runner takes."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from keepsight import Entrant
from keepsight.datasets.sequence import Loaded, Sequence
from keepsight.evaluation.sequence_runs import SequenceRuns, run_sequences
from keepsight.video.video import Video, VideoFrame


class _Frames(Video):
    def __init__(self, frames: list[np.ndarray]) -> None:
        self._frames = frames

    def numbered(self) -> Iterator[VideoFrame]:
        return (VideoFrame(number, None, pixels) for number, pixels in enumerate(self._frames))


@dataclass(frozen=True, kw_only=True)
class _InMemory(Sequence):
    loaded: Loaded

    def load(self, length: int | None = None) -> Loaded:
        return self.loaded


def run_clip(name: str, clip: Iterable[tuple], entrants: Mapping[str, Entrant]) -> SequenceRuns:
    """Every entrant's run on a clip, each of whose items starts with a frame and its true box."""
    frames, boxes = zip(*(item[:2] for item in clip), strict=True)
    loaded = Loaded(_Frames(frames), np.array(boxes, float))
    (done,) = run_sequences([_InMemory(name, Path(), loaded=loaded)], entrants, {})
    if done.faults:
        raise RuntimeError(f"{name}: {done.faults}")
    done.source = Sequence(name, Path())  # lets the frames go
    return done
