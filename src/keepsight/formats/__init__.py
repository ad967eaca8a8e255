"""Tables, and the label formats of other tools. See docs/formats.md."""

from importlib import import_module
from types import ModuleType

# Each after the first is a module here, with `encode(labels: Labels) -> Contents` and
# `decode(source: Source) -> Imported | None`. A source is offered to the last one first.
# They are listed by name, so that `--help` imports none of them.
FORMATS = ("csv", "otb", "mot", "cvat", "label-studio", "coco", "yolo")


def module_of(format: str) -> ModuleType:
    return import_module(f"keepsight.formats.{format.replace('-', '_')}")
