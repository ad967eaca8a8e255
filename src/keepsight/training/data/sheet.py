"""A picture of sample pairs, for checking labels by eye."""

import io
from pathlib import Path

from PIL import Image, ImageDraw
from PIL.PngImagePlugin import PngInfo
from torch import Tensor

from keepsight.core.box import Box
from keepsight.core.crop import PADDING
from keepsight.training.data.batches import Batch

_COLUMNS, _GAP = 3, 8
_MARK = "Training pairs drawn by Keepsight"


def draw_sheet(batch: Batch) -> Image.Image:
    """Each scene's template and two searches. A search with no box has no target."""
    small, side = batch.templates.shape[2], batch.searches.shape[2]
    width, height = small + 2 * side + 3 * _GAP, side + _GAP
    rows = -(-len(batch.templates) // _COLUMNS)
    sheet = Image.new("RGB", (_COLUMNS * width, rows * height), "white")
    for scene, template in enumerate(batch.templates):
        left, top = scene % _COLUMNS * width, scene // _COLUMNS * height
        box = Box.around(small / 2, small / 2, *batch.template_sizes[scene].tolist())
        sheet.paste(_boxed(template, box), (left, top))
        for column in range(2):
            pair = 2 * scene + column
            truth = Box.around(*batch.boxes[pair].tolist()) if batch.present[pair] else None
            place = left + small + 2 + column * (side + 2)
            sheet.paste(_boxed(batch.searches[pair], truth), (place, top))
    return sheet


def sheet_bytes(sheet: Image.Image, suffix: str) -> bytes:
    """The picture's file, with a comment by which `is_sheet` knows it."""
    file, notes = io.BytesIO(), PngInfo()
    notes.add_text("Comment", _MARK)
    sheet.save(file, Image.registered_extensions()[suffix.lower()], comment=_MARK, pnginfo=notes)
    return file.getvalue()


def is_sheet(path: Path) -> bool:
    with path.open("rb") as file:
        return _MARK.encode() in file.read(4096)


def _boxed(crop: Tensor, box: Box | None) -> Image.Image:
    picture = Image.fromarray((crop + PADDING).byte().permute(1, 2, 0).numpy())
    if box:
        corners = (box.x, box.y, box.x + box.width, box.y + box.height)
        ImageDraw.Draw(picture).rectangle(corners, outline="lime")
    return picture
