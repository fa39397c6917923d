"""A labelled folder: images beside a COCO `annotations.json`. Every other label format is converted to this."""

import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from geodet.boxes import Floats, Integers
from geodet.errors import InputError

ANNOTATIONS = "annotations.json"


@dataclass(frozen=True)
class LabelledImage:
    path: Path
    xyxy: Floats
    label: Integers
    ignored: Floats
    """Boxes that are neither hit nor miss, and no training target (COCO's `iscrowd`)."""
    event: str


@dataclass(frozen=True)
class LabelledSet:
    classes: list[str]
    images: list[LabelledImage]

    @property
    def counts(self) -> dict[str, int]:
        """How many labels each class has."""
        return {name: sum(int((i.label == n).sum()) for i in self.images) for n, name in enumerate(self.classes)}


def _corners(annotations: list[dict[str, Any]]) -> Floats:
    xywh = np.array([annotation["bbox"] for annotation in annotations], np.float32).reshape(len(annotations), 4)
    return np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]])


def read_coco(folder: Path) -> LabelledSet:
    path = folder / ANNOTATIONS
    try:
        coco = json.loads(path.read_bytes())
        label = {category["id"]: n for n, category in enumerate(coco["categories"])}
        objects, crowds = defaultdict(list), defaultdict(list)
        for annotation in coco["annotations"]:
            (crowds if annotation.get("iscrowd") else objects)[annotation["image_id"]].append(annotation)
        images = [
            LabelledImage(
                folder / image["file_name"],
                _corners(objects[image["id"]]),
                np.array([label[annotation["category_id"]] for annotation in objects[image["id"]]], np.int64),
                np.unique(_corners(crowds[image["id"]]), axis=0),
                image.get("event", ""),
            )
            for image in coco["images"]
        ]
        return LabelledSet([category["name"] for category in coco["categories"]], images)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(path, f"cannot be read as COCO ({error!r})", "Export the labels again") from None
