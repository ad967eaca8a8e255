"""CVAT 1.1: written for video, and read for video or for images."""

from collections.abc import Iterator, Mapping
from xml.etree.ElementTree import Element, SubElement

from keepsight.core.box import Box
from keepsight.core.estimate import Status
from keepsight.errors import InputError
from keepsight.formats.classes import as_numbers, without_gaps
from keepsight.formats.imported import (
    END,
    Imported,
    ImportedTarget,
    Mark,
    add_absences,
    rounded,
    targets_of,
    upright,
)
from keepsight.formats.labels import Contents, LabelledTarget, Labels, decimal, xml_text
from keepsight.formats.source import Source
from keepsight.formats.track_file import DEFAULT_CATEGORY

HAS_KEYFRAMES = True

_UNSET = (None, "", "false", "False")  # an attribute's text


def decode(source: Source) -> Imported | None:
    roots = {file: source.xml(file) for file in source.ending(".xml")}
    if not (files := [file for file, root in roots.items() if root.tag == "annotations"]):
        return None
    root = roots[source.only(files)]
    _check_meta(root, source)
    targets = [_track(track, source) for track in root.iterfind("track")]
    targets += targets_of(_marks(root.findall("image"), source), source.left_out)
    classes = dict.fromkeys(name.text or "" for name in root.iterfind("meta//labels/label/name"))
    return Imported([each for each in targets if each], as_numbers(list(classes)))


def _check_meta(root: Element, source: Source) -> None:
    if len(root.findall("meta/project/tasks/task")) > 1:
        raise InputError("it has several of a project's tasks; export this video's task alone")
    for size in root.iterfind("meta//original_size"):
        source.check_size(int(size.findtext("width") or 0), int(size.findtext("height") or 0))
    # A job, or a task that starts late or skips frames, covers only part of its video.
    for task in root.iterfind("meta//task[mode='interpolation'][start_frame='0']"):
        if (length := int(task.findtext("size") or 0)) - 1 == int(task.findtext("stop_frame") or 0):
            source.check_length(length)


def _track(track: Element, source: Source) -> ImportedTarget | None:
    """The boxes between keyframes are CVAT's own straight lines, so they are dropped."""
    shapes = track.findall("box")
    keys = [shape for shape in shapes if shape.get("keyframe") != "0"]
    source.left_out["polygons and other shapes"] += len(track) - len(shapes)
    if not shapes:
        return None
    target = ImportedTarget("", track.get("label", DEFAULT_CATEGORY), int(track.attrib["id"]))
    by_frame = {int(shape.attrib["frame"]): shape for shape in keys or shapes}
    if len(by_frame) < len(keys or shapes):
        raise InputError(f"the track {target.id} has two boxes on one frame")
    hidden: int | None = 0  # since when; a track begins at its first keyframe
    for frame in sorted(by_frame):
        if by_frame[frame].get("outside") == "1":
            hidden = frame if hidden is None else hidden
            continue
        if hidden is not None:
            target.add_absence(hidden, frame)
        hidden = None
        target.boxes[frame], attributes = _shape(by_frame[frame], source)
        target.name = target.name or attributes.get("name", "")
    if hidden is not None:
        target.add_absence(hidden, END)
    if not keys:  # as Datumaro writes rows from a format that has no keyframes
        add_absences([target])
    return target


def _marks(images: list[Element], source: Source) -> Iterator[Mark]:
    frames = source.frames_of([image.attrib["name"] for image in images])
    for image in (image for image in images if image.attrib["name"] in frames):
        source.check_size(int(image.get("width") or 0), int(image.get("height") or 0))
        shapes = image.findall("box")
        source.left_out["polygons and other shapes"] += len(image) - len(shapes)
        for shape in (shape for shape in shapes if shape.get("outside") != "1"):
            box, attributes = _shape(shape, source)
            number = int(float(attributes.get("track_id", -1)))
            frame, category = frames[image.attrib["name"]], shape.get("label", DEFAULT_CATEGORY)
            yield Mark(
                frame, None if number < 0 else number, category, box, attributes.get("name", "")
            )


def _shape(shape: Element, source: Source) -> tuple[Box, dict[str, str]]:
    """A box, and those of its attributes that we understand."""
    facts, attributes = shape.attrib, {}
    left, top = float(facts["xtl"]), float(facts["ytl"])
    box = rounded(left, top, float(facts["xbr"]) - left, float(facts["ybr"]) - top)
    if degrees := float(facts.get("rotation", 0)):
        source.left_out["rotations"] += 1
        box = upright(box, degrees, box.centre)
    if facts.get("occluded") == "1":
        source.left_out["occlusion flags"] += 1
    for each in shape:
        if (key := each.get("name", "")) in ("name", "track_id") and each.text:
            attributes[key] = each.text.strip()
        elif each.text not in _UNSET:
            source.left_out["attributes"] += 1
    return box, attributes


def encode(labels: Labels) -> Contents:
    # The file does not name its pictures, and readers look for these.
    pictures = {frame: f"images/frame_{frame:06}.png" for frame in labels.frames}
    return Contents([("annotations.xml", _document(labels))], pictures)


def _document(labels: Labels) -> Iterator[str]:
    """The XML, a box at a time, since a whole tree would take more memory than the tracking."""
    yield '<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n  <version>1.1</version>\n'
    yield xml_text(_meta(labels), 1)
    for target in labels.targets.values():
        if target.visible:
            facts = {"id": str(target.number), "label": target.category, "source": "semi-auto"}
            yield xml_text(Element("track", facts), 1).replace(" />", ">")  # left open
            for frame in target.visible:
                yield xml_text(_box(labels, target, frame), 2)
                # Or CVAT would carry the box on.
                if (end := target.ends.get(frame, END)) < labels.video.length:
                    yield xml_text(_box(labels, target, frame, outside_at=end), 2)
            yield "  </track>\n"
    yield "</annotations>\n"


def _meta(labels: Labels) -> Element:
    video, meta = labels.video, Element("meta")
    task = SubElement(meta, "task")
    _fill(task, {"name": video.name, "size": video.length, "mode": "interpolation"})
    _fill(task, {"start_frame": 0, "stop_frame": video.length - 1})
    listed = SubElement(task, "labels")
    for category in without_gaps(labels.class_numbers):
        label = _fill(SubElement(listed, "label"), {"name": category})
        attribute = SubElement(SubElement(label, "attributes"), "attribute")
        _fill(attribute, {"name": "name", "mutable": False, "input_type": "text"})
        _fill(attribute, {"default_value": "", "values": ""})
    _fill(SubElement(task, "original_size"), {"width": video.width, "height": video.height})
    return meta


def _fill(parent: Element, children: Mapping[str, object]) -> Element:
    for tag, value in children.items():
        SubElement(parent, tag).text = str(value)
    return parent


def _box(labels: Labels, target: LabelledTarget, frame: int, outside_at: int = 0) -> Element:
    estimate = target.visible[frame].estimate
    x, y, width, height = labels.video.clip(estimate.box) or estimate.box
    facts = {
        "frame": outside_at or frame,
        "keyframe": 1,  # the importer drops any other box
        "outside": bool(outside_at),
        "occluded": estimate.status == Status.OCCLUDED,
        "xtl": x,
        "ytl": y,
        "xbr": x + width,
        "ybr": y + height,
        "z_order": 0,
    }
    box = Element("box", {key: decimal(value) for key, value in facts.items()})
    SubElement(box, "attribute", name="name").text = target.name
    return box
