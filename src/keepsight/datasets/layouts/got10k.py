"""GOT-10k: `SPLIT/SEQUENCE/`, with a `list.txt` in each split. The test split has one box each."""

from dataclasses import replace

from keepsight.datasets.sequence import Sequence, flags_beside


def adapt(sequence: Sequence) -> Sequence:
    folder = sequence.truth_file.parent
    if flags := flags_beside(sequence.truth_file, {"absence.label": 1, "cover.label": 0}):
        sequence = replace(sequence, flag_files={**sequence.flag_files, **flags})
    if not (folder.name.startswith("GOT-10k") or (folder.parent / "list.txt").exists()):
        return sequence
    splits = (name for name in ("train", "val", "test") if name == folder.parent.name.lower())
    return replace(sequence, first_box_only=True, split=next(splits, None))
