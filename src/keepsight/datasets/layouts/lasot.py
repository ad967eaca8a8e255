"""LaSOT: `CLASS/SEQUENCE/img/`, with lists of the two splits beside the classes."""

from dataclasses import replace

from keepsight.datasets.sequence import Sequence, flags_beside
from keepsight.formats.tables import read_lines

_SPLITS = {"testing_set.txt": "test", "training_set.txt": "train"}


def adapt(sequence: Sequence) -> Sequence:
    """Its toolkit cuts a result that has more rows than the truth, so published ones do."""
    truth = sequence.truth_file
    if flags := flags_beside(truth, {"full_occlusion.txt": 1, "out_of_view.txt": 1}):
        sequence = replace(sequence, flag_files={**sequence.flag_files, **flags}, cut_results=True)
    for path in (folder / name for folder in truth.parents[:3] for name in _SPLITS):
        if path.is_file() and sequence.name in map(str.strip, read_lines(path)):
            return replace(sequence, split=_SPLITS[path.name], split_list=path, cut_results=True)
    return sequence
