"""VOT: `SEQUENCE/color/`, with a file of 0 or 1 a frame for each attribute."""

from dataclasses import replace

from keepsight.datasets.sequence import Sequence


def adapt(sequence: Sequence) -> Sequence:
    tags = sorted(sequence.truth_file.parent.glob("[!.]*.tag"))
    attributes = tuple(path.stem for path in tags if b"1" in path.read_bytes())
    return replace(sequence, attributes=attributes) if attributes else sequence
