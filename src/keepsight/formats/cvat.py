"""CVAT for video 1.1."""

from collections.abc import Iterator, Mapping
from xml.etree.ElementTree import Element, SubElement

from keepsight.core.estimate import Status
from keepsight.formats.labels import Contents, LabelledTarget, Labels, decimal, xml_text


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
            facts = {"id": str(target.number - 1), "label": target.category, "source": "semi-auto"}
            yield xml_text(Element("track", facts), 1).replace(" />", ">")  # left open
            for frame in target.visible:
                yield xml_text(_box(labels, target, frame, outside=False), 2)
                # Or CVAT would carry the box on.
                if frame + 1 < labels.video.length and frame + 1 not in target.visible:
                    yield xml_text(_box(labels, target, frame, outside=True), 2)
            yield "  </track>\n"
    yield "</annotations>\n"


def _meta(labels: Labels) -> Element:
    video, meta = labels.video, Element("meta")
    task = SubElement(meta, "task")
    _fill(task, {"name": video.name, "size": video.length, "mode": "interpolation"})
    _fill(task, {"start_frame": 0, "stop_frame": video.length - 1})
    listed = SubElement(task, "labels")
    for category in labels.categories:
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


def _box(labels: Labels, target: LabelledTarget, frame: int, outside: bool) -> Element:
    estimate = target.visible[frame].estimate
    x, y, width, height = labels.video.clip(estimate.box) or estimate.box
    facts = {
        "frame": frame + outside,
        "keyframe": 1,  # the importer drops any other box
        "outside": outside,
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
