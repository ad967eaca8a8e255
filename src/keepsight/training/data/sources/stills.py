"""Stills with COCO, VOC or YOLO labels."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from xml.etree import ElementTree

import numpy as np

from keepsight.core.box import Box
from keepsight.errors import InputError
from keepsight.files import check_size
from keepsight.formats.tables import read_numbers
from keepsight.training.data.sources.labels import Label, Labelled, PictureIndex, polygon_mask
from keepsight.video.pictures import read_picture

_LARGEST_BYTES = 2 << 30  # over four times COCO's own largest


@contextmanager
def _parsing(path: Path, form: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, ElementTree.ParseError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is not a {form} label file: {cause}") from error


def _containing(files: list[Path], suffix: str, mark: bytes) -> list[Path]:
    candidates = [path for path in files if path.suffix.lower() == suffix]
    for path in candidates:
        check_size(path, _LARGEST_BYTES)
    return [path for path in candidates if mark in path.read_bytes()]


def find_coco(root: Path, files: list[Path]) -> list[Path]:
    return _containing(files, ".json", b'"bbox"')


def read_coco(files: list[Path], label_files: list[Path]) -> Iterator[Labelled]:
    pictures = PictureIndex(files)
    for path in label_files:
        with _parsing(path, "COCO"):
            content = json.loads(path.read_bytes())
            objects = defaultdict(list)
            for item in content["annotations"]:
                if not item.get("iscrowd"):
                    objects[item["image_id"]].append(item)
            for image in content["images"]:
                if image["id"] not in objects:
                    continue
                name = PureWindowsPath(image["file_name"])  # splits at either kind of slash
                near = path.parent.joinpath(*name.parent.parts, path.name)
                picture = read_picture(pictures.find(name.stem, near))
                labels = []
                for number, item in enumerate(objects[image["id"]]):
                    polygons = item.get("segmentation")
                    drawn = polygons and isinstance(polygons, list)
                    mask = polygon_mask(polygons, picture.shape) if drawn else None
                    track, kind = f"{path}#{image['id']}#{number}", str(item.get("category_id"))
                    labels.append(Label(track, kind, Box(*map(float, item["bbox"])), mask))
                yield picture, labels


def find_voc(root: Path, files: list[Path]) -> list[Path]:
    return _containing(files, ".xml", b"<bndbox")


def read_voc(files: list[Path], label_files: list[Path]) -> Iterator[Labelled]:
    pictures = PictureIndex(files)
    for path in label_files:
        with _parsing(path, "VOC"):
            content = ElementTree.parse(path)
            labels = []
            for number, item in enumerate(content.findall("object")):
                corners = [
                    float(item.findtext(f"bndbox/{name}", f"no {name}"))
                    for name in ("xmin", "ymin", "xmax", "ymax")
                ]
                kind = item.findtext("name", "")
                labels.append(Label(f"{path}#{number}", kind, Box.bounding(corners)))
        named = PureWindowsPath(content.findtext("filename", "")).stem
        stem = named if path.stem not in pictures and named in pictures else path.stem
        yield read_picture(pictures.find(stem, path)), labels


def find_yolo(root: Path, files: list[Path]) -> list[Path]:
    pictures = PictureIndex(files)
    return [path for path in files if path.suffix.lower() == ".txt" and path.stem in pictures]


def read_yolo(files: list[Path], label_files: list[Path]) -> Iterator[Labelled]:
    pictures = PictureIndex(files)
    for path in label_files:
        picture = read_picture(pictures.find(path.stem, path))
        extent = np.array(picture.shape[1::-1])
        labels = []
        for place, row in read_numbers(path):
            if not row:
                continue
            if len(row) == 6:  # a box and a detector's confidence
                row = row[:5]
            if len(row) < 5 or len(row) % 2 == 0 or not all(-0.5 <= v <= 1.5 for v in row[1:]):
                raise InputError(
                    f"{place}: a YOLO row is a class, then a box or a polygon in 0 to 1"
                )
            points = np.reshape(row[1:], (-1, 2)) * extent
            flat = points.ravel().tolist()
            box = Box.around(*flat) if len(row) == 5 else Box.bounding(points)
            mask = None if len(row) == 5 else polygon_mask([flat], picture.shape)
            labels.append(Label(place, str(row[0]), box, mask))
        yield picture, labels
