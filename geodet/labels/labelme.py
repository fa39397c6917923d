"""LabelMe: one JSON file for each image, with its `shapes`."""

import json
import math
from typing import Any

import numpy as np

from geodet.labels.files import Files, upright_size
from geodet.labels.labelled import Label, LabelledSet, Size, around, blaming, checked, one_image, stated_size

_BOXED = ("polygon", "rectangle", "rotation", "oriented_rectangle", "mask")
"""The kinds of shape whose points span the object."""


def read_labelme(files: Files) -> list[LabelledSet]:
    parts = []
    for path in files.ending(".json"):
        content = path.read_bytes()
        if b'"shapes"' not in content:
            continue
        with blaming(path, "not readable as LabelMe"):
            document = json.loads(content)
            shapes = list(document["shapes"])
            stated = stated_size(document.get("imageWidth"), document.get("imageHeight"))
            image = files.image_of(path, document.get("imagePath"))
        size = upright_size(image, stated, path)
        labels = []
        for n, shape in enumerate(shapes, 1):
            with blaming(path, f"shape {n}"):
                labels.append(_label(shape, size))
        parts.append(one_image(image, size, labels))
    return parts


def _label(shape: dict[str, Any], size: Size) -> Label:
    kind = shape.get("shape_type") or "polygon"
    points = np.array(shape["points"], float).reshape(-1, 2)
    if kind == "circle":
        centre, on_edge = points
        radius = math.dist(centre, on_edge)
        points = np.array([centre - radius, centre + radius])
    elif kind not in _BOXED:
        raise ValueError(f"it is a {kind}, which encloses nothing")
    if not (name := shape["label"].strip()):
        raise KeyError("label")
    is_ignored = shape.get("difficult") or name == "__ignore__"
    return Label(None if is_ignored else name, checked(around(points), size), points if len(points) > 2 else None)
