"""Targets, and the boxes that the user gives for them."""

import re
from collections.abc import Iterable

from keepsight.core.box import Box
from keepsight.errors import InputError

Targets = dict[str, dict[int, Box]]
"""For each target's name, its given boxes by frame number."""

_FORM = re.compile(r"(?:(?P<name>.*)=)?(?P<box>[^=@]*)(?:@\s*(?P<frame>[0-9]{1,12})\s*)?")


def parse_targets(texts: Iterable[str]) -> Targets:
    """Targets from `[NAME=]X,Y,W,H[@FRAME]`. Unnamed boxes get the first free numbers.

    >>> parse_targets(["1,2,3,4", "car=5,6,7,8@9"])["car"]
    {9: Box(x=5.0, y=6.0, width=7.0, height=8.0)}
    """
    boxes = [_parse(text) for text in texts]
    names = {name for name, _, _ in boxes}
    free = (str(number) for number in range(1, len(boxes) + 1) if str(number) not in names)
    targets: Targets = {}
    for name, frame, box in boxes:
        given = targets.setdefault(name or next(free), {})
        if frame in given:
            raise InputError(f"the target {name!r} has two boxes on frame {frame}")
        given[frame] = box
    return targets


def _parse(text: str) -> tuple[str, int, Box]:
    if parts := _FORM.fullmatch(text):
        numbers = re.split(r"\s*[,;]\s*|\s+", parts["box"].strip("()[] "))
        try:
            return (
                (parts["name"] or "").strip(),
                int(parts["frame"] or 0),
                Box(*map(float, numbers)),
            )
        except (TypeError, ValueError):
            pass
    raise InputError(f"a box is [NAME=]X,Y,W,H[@FRAME], such as 163,53,45,174, not {text!r}")
