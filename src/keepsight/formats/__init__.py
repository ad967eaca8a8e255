"""Tables, and the label formats of other tools. See docs/formats.md."""

# Each after the first is a module here, with `encode(labels: Labels) -> Contents`.
# They are listed by name, so that `--help` imports none of them.
FORMATS = ("csv", "otb", "mot", "cvat", "label-studio", "coco", "yolo")
