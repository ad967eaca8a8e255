"""The changes that the page can ask for."""

from collections.abc import Mapping
from itertools import count
from typing import Any

from keepsight.errors import InputError
from keepsight.formats.track_file import DEFAULT_CATEGORY
from keepsight.jobs.labels_file import Targets
from keepsight.jobs.targets import MOST_TARGETS, Target, range_at
from keepsight.tracker import check_box
from keepsight.video.video import Outline


def edited(targets: Targets, edit: Mapping[str, Any], outline: Outline) -> Targets:
    """The targets after an edit, whose `action` says which other keys it has."""

    def frame(key: str = "frame") -> int:
        if type(value := edit.get(key)) is not int or not 0 <= value < len(outline.times):
            raise InputError(f"{key} must be a frame from 0 to {len(outline.times) - 1}")
        return value

    action, number = edit.get("action"), edit.get("id")
    if action == "add":
        box = check_box(edit.get("box", ()), *outline.size)
        return {**targets, max(targets, default=0) + 1: _new_target(targets, {frame(): box})}
    if not isinstance(number, int) or number not in targets:
        raise InputError("that target no longer exists")
    old = targets[number]
    name, category, boxes, absent = old.name, old.category, dict(old.boxes), list(old.absent)
    match action:
        case "box":
            boxes[frame()] = check_box(edit.get("box", ()), *outline.size)
            if absence := range_at(old.absent, frame()):  # the target is back from here on
                absent[absent.index(absence)] = range(absence.start, frame())
        case "unbox":
            boxes.pop(frame(), None)
        case "absent":
            absent.append(range(min(frame(), frame("to")), max(frame(), frame("to")) + 1))
        case "present":
            absent = [absence for absence in absent if frame() not in absence]
        case "name":
            name, category = edit.get("name", name), edit.get("class", category)
        case "delete":
            boxes = {}
        case _:
            raise InputError(f"unknown action {str(action)[:40]!r}")
    others = {key: target for key, target in targets.items() if key != number}
    if not boxes:
        return others
    new = Target(name, boxes, absent=filter(None, absent), category=category)
    if any(other.name == new.name for other in others.values()):
        raise InputError(f"another target is called {new.name!r}")
    return {**targets, number: new}


def _new_target(targets: Targets, boxes: Mapping[int, Any]) -> Target:
    """With the first free number as its name, and the class of the target before it."""
    if len(targets) >= MOST_TARGETS:
        raise InputError(f"a video can have {MOST_TARGETS} targets at most")
    names = {target.name for target in targets.values()}
    name = next(str(number) for number in count(1) if str(number) not in names)
    return Target(
        name, boxes, category=targets[max(targets)].category if targets else DEFAULT_CATEGORY
    )
