"""The benchmarks' clips in memory."""

import weakref

import numpy as np
from clips import run_clip
from stand_ins import Still

from keepsight import Entrant
from keepsight.evaluation.scores import summarise


def test_a_clip_in_memory_is_scored_and_its_frames_are_let_go():
    frame, box = np.zeros((40, 40, 3), np.uint8), (5, 5, 10, 10)
    done = run_clip("clip", [(frame, box)] * 3 + [(frame, [np.nan] * 4)], {"still": Entrant(Still)})
    figures = summarise([done], ["still"])["trackers"]["still"]
    assert (figures["average_overlap"], figures["wrong_but_trusted"]) == (1, 1 / 3)
    held = weakref.ref(frame)
    del frame
    assert held() is None
