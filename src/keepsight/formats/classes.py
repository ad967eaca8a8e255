"""Lists of classes, and their numbers, which count from 0 here whatever a format does."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from keepsight.errors import InputError
from keepsight.formats.tables import read_lines
from keepsight.formats.track_file import check_name
from keepsight.video.pictures import natural_key

MOST_CLASSES = 100_000

type ClassNumbers = Mapping[str, int] | Iterable[str]  # by name, or the names in order


def read_classes(text: str | None) -> dict[str, int]:
    """The classes in a list such as `car,bus`, or in the file that the text names."""
    if text is None:
        return {}
    if "," not in text and text.lower().endswith((".yaml", ".yml", ".names", ".txt")):
        return read_class_file(Path(text))
    return as_numbers(text.split(","))


def read_class_file(path: Path) -> dict[str, int]:
    """The `names` of a YAML file, or the lines of any other."""
    lines = read_lines(path)
    if path.suffix.lower() not in (".yaml", ".yml"):
        return as_numbers(filter(str.strip, lines))
    import yaml

    try:
        # This loader gives only text, so a class called `no` is not taken for False.
        names = yaml.load("\n".join(lines), yaml.BaseLoader)["names"]
        listed = list(names.values()) if isinstance(names, dict) else names
        if not isinstance(listed, list) or not all(isinstance(name, str) for name in listed):
            raise TypeError
        numbers = map(int, names) if isinstance(names, dict) else range(len(listed))
        pairs = list(zip(listed, numbers, strict=True))
    except yaml.YAMLError, KeyError, TypeError, ValueError, RecursionError:
        raise InputError(f"{path} must be YAML with `names`: the classes, by number") from None
    return by_name(pairs)


def as_numbers(classes: ClassNumbers) -> dict[str, int]:
    if isinstance(classes, str):
        raise InputError(f"classes are a list of names, or numbers by name, not {classes!r}")
    if isinstance(classes, Mapping):
        return by_name(classes.items())
    return by_name((name, number) for number, name in enumerate(classes))


def by_name(pairs: Iterable[tuple[str, int]]) -> dict[str, int]:
    """Checked numbers. COCO's category 0 is -1."""
    numbers: dict[str, int] = {}
    for name, number in pairs:
        if not isinstance(number, int) or not -1 <= number < MOST_CLASSES:
            raise InputError(f"the class {name!r} needs a number from 0 to {MOST_CLASSES - 1}")
        if numbers.setdefault(check_name(name, "class"), number) != number:
            raise InputError(f"the class {name!r} has two numbers")
    if len(set(numbers.values())) < len(numbers):
        raise InputError("two classes have the same number")
    return numbers


def check_listed(classes: Iterable[str], listed: Mapping[str, int]) -> None:
    """Refuse a class that the user's list lacks, as its number would differ between videos."""
    if listed and (unlisted := set(classes) - listed.keys()):
        raise InputError(
            f"the class {min(unlisted)!r} is not in --classes; add it, or change it with --class"
        )


def completed(numbers: Mapping[str, int], classes: Iterable[str]) -> dict[str, int]:
    """The numbers in order, and the next ones for any of these classes that lack one."""
    new = sorted(set(classes) - numbers.keys(), key=natural_key)
    added = enumerate(new, max(numbers.values(), default=-1) + 1)
    return dict(sorted(numbers.items(), key=lambda pair: pair[1])) | {c: n for n, c in added}


def without_gaps(numbers: Mapping[str, int]) -> dict[str, int]:
    """For a format that numbers a list of names. An unused number gets a name."""
    names = {number: name for name, number in numbers.items()}
    listed = (names.get(n, f"unused {n}") for n in range(min(0, *names), max(names) + 1))
    return {name: number for number, name in enumerate(listed)}
