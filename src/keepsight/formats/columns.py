"""The columns that several kinds of table share: a box and a frame."""

import re

from keepsight.core.box import Box
from keepsight.formats.tables import Table

_NUMBER_OF = "(number|num|nr|no|n|index|idx|ind|id)?"
FRAME = ("frame", f"(start|first|init|initial)?frame(start)?{_NUMBER_OF}")
KEYFRAME = f"keyframe{_NUMBER_OF}"

_LEFT, _TOP = "x|left|xmin|x1|xtl", "y|top|ymin|y1|ytl"
_SIZES = ("w|width", "h|height")
_CENTRE = ("cx|xc|xcenter|xcentre|centerx|centrex", "cy|yc|ycenter|ycentre|centery|centrey")
# Corners come first, since a width and height beside them may be the picture's.
_FORMS = {
    "corners": (_LEFT, _TOP, "right|xmax|x2|xbr", "bottom|ymax|y2|ybr"),
    "size": (_LEFT, _TOP, *_SIZES),
    "centre": (*_CENTRE, *_SIZES),
}
_PREFIX = "(b?box|bb)"


def box_form(names: list[str]) -> str | None:
    """How columns of these names give a box: by "corners", "size" or "centre", if at all."""
    for form, sides in _FORMS.items():
        if all(any(re.fullmatch(f"{_PREFIX}?({side})", name) for name in names) for side in sides):
            return None if "x3" in names else form  # with a third point it is a polygon
    return None


class BoxColumns:
    """The four columns that give a box, in a table whose names have a `box_form`."""

    def __init__(self, table: Table) -> None:
        self._table, self._form = table, box_form(table.names) or ""
        found = (
            table.column(f"box's {field}", f"{_PREFIX}({side})", *side.split("|"))
            for field, side in zip(Box._fields, _FORMS[self._form], strict=True)
        )
        self.indices = [index for index in found if index is not None]

    def box(self, cells: list[str], place: str) -> Box:
        """The box in a row that has a cell for each column."""
        a, b, c, d = self._table.numbers([cells[index] for index in self.indices], place)
        if self._form == "centre":
            return Box.around(a, b, c, d)
        return Box(a, b, c - a, d - b) if self._form == "corners" else Box(a, b, c, d)
