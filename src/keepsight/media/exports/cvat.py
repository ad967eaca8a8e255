"""CVAT for video 1.1."""

from collections.abc import Mapping
from xml.etree.ElementTree import Element, SubElement

from keepsight.core.estimate import Status
from keepsight.media.exports.labels import Labelled, Labels, Layout, decimal, xml_text


def lay_out(labels: Labels) -> Layout:
    footage, root = labels.footage, Element("annotations")
    _fill(root, {"version": "1.1"})
    task = SubElement(SubElement(root, "meta"), "task")
    last = footage.length - 1
    _fill(task, {"name": footage.name, "size": footage.length, "mode": "interpolation"})
    _fill(task, {"start_frame": 0, "stop_frame": last})
    listed = SubElement(task, "labels")
    for category in labels.categories:
        label = _fill(SubElement(listed, "label"), {"name": category})
        attribute = SubElement(SubElement(label, "attributes"), "attribute")
        _fill(attribute, {"name": "name", "mutable": False, "input_type": "text"})
        _fill(attribute, {"default_value": "", "values": ""})
    _fill(SubElement(task, "original_size"), {"width": footage.width, "height": footage.height})

    for target in labels.targets.values():
        if target.seen:
            facts = {"id": str(target.number - 1), "label": target.category, "source": "semi-auto"}
            track = SubElement(root, "track", facts)
            for frame in target.seen:
                _add_box(track, labels, target, frame, outside=False)
                if frame < last and frame + 1 not in target.seen:  # or CVAT would carry it on
                    _add_box(track, labels, target, frame, outside=True)
    text = '<?xml version="1.0" encoding="utf-8"?>\n' + xml_text(root)
    # The file does not name its pictures, and readers look for these.
    pictures = {frame: f"images/frame_{frame:06}.png" for frame in labels.frames}
    return Layout([("annotations.xml", text)], pictures)


def _fill(parent: Element, children: Mapping[str, object]) -> Element:
    for tag, value in children.items():
        SubElement(parent, tag).text = str(value)
    return parent


def _add_box(track: Element, labels: Labels, target: Labelled, frame: int, outside: bool) -> None:
    estimate = target.seen[frame].estimate
    x, y, width, height = labels.footage.clip(estimate.box) or estimate.box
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
    box = SubElement(track, "box", {key: decimal(value) for key, value in facts.items()})
    SubElement(box, "attribute", name="name").text = target.name
