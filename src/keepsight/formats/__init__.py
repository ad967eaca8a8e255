"""Tables, and the label formats of other tools. See docs/formats.md."""

# Each is a module here with a `lay_out` function. Names only, so that `--help` imports nothing.
LABEL_FORMATS = ("otb", "mot", "cvat", "label-studio", "coco", "yolo")
FORMATS = ("csv", *LABEL_FORMATS)
