"""A labelled folder: images beside a COCO `annotations.json`. Every other label format is converted to this."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from geodet.boxes import Floats, Integers, corners
from geodet.errors import InputError

ANNOTATIONS = "annotations.json"
Size = tuple[int, int]
"""Width and height in pixels."""


@dataclass(frozen=True)
class LabelledImage:
    path: Path
    xyxy: Floats
    label: Integers
    ignored: Floats
    """Boxes that are neither hit nor miss, and no training target (COCO's `iscrowd`)."""
    event: str
    size: Size | None = None
    """The size of the image that the labels were drawn on, if they say."""
    outlines: Sequence[Floats] = ()
    """Per box, the (k, 2) points of its outline; empty if there are only boxes."""


@dataclass(frozen=True)
class LabelledSet:
    classes: list[str]
    images: list[LabelledImage]

    @property
    def counts(self) -> dict[str, int]:
        """How many labels each class has."""
        return {name: sum(int((i.label == n).sum()) for i in self.images) for n, name in enumerate(self.classes)}


@contextmanager
def blaming(path: Path, part: str) -> Iterator[None]:
    """Report whatever goes wrong while parsing as a fault in that `part` of the label file."""
    try:
        yield
    except (OSError, ValueError, OverflowError, KeyError, TypeError, AttributeError, SyntaxError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise InputError(path, f"{part}: {cause}", "Correct it, or export the labels again") from None


def checked(xyxy: Sequence[float], size: Size | None) -> Sequence[float]:
    """The box, unless no labelling tool would have drawn it. It may overhang the image."""
    left, top, right, bottom = xyxy
    if not (right > left and bottom > top and math.isfinite(sum(xyxy))):
        raise ValueError("the box has no width or no height")
    if size and (right <= 0 or bottom <= 0 or left >= size[0] or top >= size[1]):
        raise ValueError(f"the box lies outside its image of {size[0]} x {size[1]} px")
    return xyxy


def stack(boxes: Sequence[Sequence[float]]) -> Floats:
    return np.array(boxes, np.float32).reshape(-1, 4)


def _outline(segmentation: Any, box: Sequence[float]) -> Floats:
    """The points of all of an annotation's polygons. One with a mask or with no outline gets its box's corners."""
    points = np.hstack([[], *segmentation] if isinstance(segmentation, list) else [[]]).astype(np.float32)
    return points.reshape(-1, 2) if len(points) >= 6 else corners(np.array(box, np.float32))


def stated_size(width: Any, height: Any) -> Size | None:
    """Labelling tools write nothing, or 0, for a size that they do not know."""
    size = int(float(width or 0)), int(float(height or 0))
    return size if all(size) else None


def read_coco(path: Path) -> LabelledSet:
    """Read a COCO file, or a folder's `annotations.json`."""
    path = path / ANNOTATIONS if path.is_dir() else path
    with blaming(path, "not readable as COCO"):
        coco = json.loads(path.read_bytes())
        label = {category["id"]: n for n, category in enumerate(coco["categories"])}
        sizes = {image["id"]: stated_size(image.get("width"), image.get("height")) for image in coco["images"]}
        if len(sizes) < len(coco["images"]) or len(label) < len(coco["categories"]):
            raise ValueError("two images, or two categories, share an id")
        objects, crowds = defaultdict(list), defaultdict(list)
        for n, annotation in enumerate(coco["annotations"], 1):
            with blaming(path, f"annotation {annotation.get('id', n)}"):
                image, category = annotation["image_id"], annotation["category_id"]
                if image not in sizes or category not in label:
                    raise ValueError(f"its image ({image!r}) or its category ({category!r}) is not listed")
                left, top, width, height = map(float, annotation["bbox"])
                box = checked((left, top, left + width, top + height), sizes[image])
                if int(annotation.get("iscrowd") or 0):
                    crowds[image].append(box)
                else:
                    objects[image].append((box, label[category], _outline(annotation.get("segmentation"), box)))
        images = [
            LabelledImage(
                path.parent / image["file_name"].replace("\\", "/"),
                stack([box for box, _, _ in objects[image["id"]]]),
                np.array([number for _, number, _ in objects[image["id"]]], np.int64),
                np.unique(stack(crowds[image["id"]]), axis=0),
                str(image.get("event") or image.get("source") or ""),
                sizes[image["id"]],
                [outline for _, _, outline in objects[image["id"]]],
            )
            for image in coco["images"]
        ]
        return LabelledSet([str(category["name"]) for category in coco["categories"]], images)


def write_coco(folder: Path, labelled: LabelledSet) -> None:
    """Write the boxes of images that lie in `folder` as its `annotations.json`."""
    images, annotations = [], []
    for n, image in enumerate(labelled.images):
        images.append({"id": n, "file_name": image.path.name, "event": image.event})
        boxes = np.vstack([image.xyxy, image.ignored])
        for bbox, label in zip_longest(np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]]), image.label.tolist()):
            crowd = int(label is None)
            annotations.append({"image_id": n, "category_id": label or 0, "bbox": bbox.tolist(), "iscrowd": crowd})
    categories = [{"id": n, "name": name} for n, name in enumerate(labelled.classes)]
    coco = {"images": images, "annotations": annotations, "categories": categories}
    (folder / ANNOTATIONS).write_text(json.dumps(coco))
