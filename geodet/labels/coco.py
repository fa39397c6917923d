"""A labelled folder: images beside a COCO `annotations.json`. Training reads only this format."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from geodet.boxes import Floats, corners
from geodet.labels.labelled import (
    LabelledImage,
    LabelledSet,
    Size,
    around,
    blaming,
    checked,
    stack,
    stated_size,
    turned,
)

ANNOTATIONS = "annotations.json"


class _Object(NamedTuple):
    xyxy: list[float]
    outline: Floats
    label: int
    crowd: bool


def read_coco(path: Path) -> LabelledSet:
    """Read a COCO file, or a folder's `annotations.json`."""
    path = path / ANNOTATIONS if path.is_dir() else path
    with blaming(path, "not readable as COCO"):
        coco = json.loads(path.read_bytes())
        labels = {category["id"]: n for n, category in enumerate(coco["categories"])}
        sizes = {image["id"]: stated_size(image.get("width"), image.get("height")) for image in coco["images"]}
        if len(sizes) < len(coco["images"]) or len(labels) < len(coco["categories"]):
            raise ValueError("two images, or two categories, share an id")
        objects = defaultdict(list)
        for n, annotation in enumerate(coco["annotations"], 1):
            with blaming(path, f"annotation {annotation.get('id', n)}"):
                image = annotation["image_id"]
                category = annotation["category_id"]
                if image not in sizes or category not in labels:
                    raise ValueError(f"its image ({image!r}) or its category ({category!r}) is not listed")
                objects[image].append(_object(annotation, labels[category], sizes[image]))
        images = [_image(image, objects[image["id"]], sizes[image["id"]], path.parent) for image in coco["images"]]
        return LabelledSet([str(category["name"]) for category in coco["categories"]], images)


def _object(annotation: dict[str, Any], label: int, size: Size | None) -> _Object:
    if None in annotation["bbox"]:
        raise ValueError("a coordinate is null")
    left, top, width, height = map(float, annotation["bbox"])
    xyxy = [left, top, left + width, top + height]
    checked(xyxy, None)
    outline = _outline(annotation.get("segmentation"), xyxy)
    attributes = annotation.get("attributes")
    # CVAT writes a turned rectangle as it was before the turn.
    if isinstance(attributes, dict) and (degrees := float(attributes.get("rotation") or 0)):
        outline = turned(xyxy, degrees)
        xyxy = around(outline)
    checked(xyxy, size)
    return _Object(xyxy, outline, label, bool(int(annotation.get("iscrowd") or 0)))


def _outline(segmentation: Any, xyxy: list[float]) -> Floats:
    """The points of all of an annotation's polygons. One with a mask or with no outline gets its box's corners."""
    polygons = segmentation if isinstance(segmentation, list) else []
    values = np.hstack([[], *polygons]).astype(np.float32)
    if not np.isfinite(values).all():
        raise ValueError("a coordinate of its outline is null")
    return values.reshape(-1, 2) if len(values) >= 6 else corners(np.array(xyxy, np.float32))


def _image(image: dict[str, Any], objects: list[_Object], size: Size | None, folder: Path) -> LabelledImage:
    real = [each for each in objects if not each.crowd]
    return LabelledImage(
        folder / image["file_name"].replace("\\", "/"),
        stack([each.xyxy for each in real]),
        np.array([each.label for each in real], np.int64),
        np.unique(stack([each.xyxy for each in objects if each.crowd]), axis=0),
        str(image.get("event") or image.get("source") or ""),
        size,
        [each.outline for each in real],
    )


def write_coco(folder: Path, labelled: LabelledSet) -> None:
    """Write the labels of images that lie in `folder` as its `annotations.json`."""
    images = []
    annotations = []
    for n, image in enumerate(labelled.images):
        images.append({"id": n, "file_name": image.path.name, "event": image.event})
        for row, (xyxy, label) in enumerate(zip(image.xyxy, image.label.tolist(), strict=True)):
            outline = {"segmentation": [image.outlines[row].ravel().tolist()]} if image.outlines else {}
            annotations.append({"image_id": n, "category_id": label, "bbox": _bbox(xyxy), "iscrowd": 0} | outline)
        for xyxy in image.ignored:
            annotations.append({"image_id": n, "category_id": 0, "bbox": _bbox(xyxy), "iscrowd": 1})
    categories = [{"id": n, "name": name} for n, name in enumerate(labelled.classes)]
    coco = {"images": images, "annotations": annotations, "categories": categories}
    (folder / ANNOTATIONS).write_text(json.dumps(coco))


def _bbox(xyxy: Floats) -> list[float]:
    left, top, right, bottom = xyxy.tolist()
    return [left, top, right - left, bottom - top]
