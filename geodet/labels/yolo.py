"""YOLO: one text file for each image, with a line for each object, and a list of the class names."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from geodet.classes import spelling_key
from geodet.config import read_mapping
from geodet.errors import InputError
from geodet.labels.files import Files, upright_size
from geodet.labels.labelled import Label, LabelledSet, Size, around, blaming, checked, one_image

_CLASS_LISTS = ("classes.txt", "_classes.txt", "labels.txt")
_CLASS_LIST_SUFFIXES = (".names", ".labels")
_BOX = 4
"""The numbers of a box: its centre's x and y, its width and its height."""
_MAX_SHARE = 2
"""Boxes may overhang a little. A larger number counts pixels."""


@dataclass(frozen=True)
class _Layout:
    """What the folder's other files say of its lines."""

    names: dict[int, str]
    keypoints: bool


def read_yolo(files: Files) -> list[LabelledSet]:
    texts = [path for path in files.ending(".txt") if _holds_labels(path, files)]
    if not texts:
        return []
    layout = _layout(files)
    parts = []
    for path in texts:
        image = files.image(path, path)
        size = upright_size(image, None, path)
        labels = []
        for n, line in enumerate(_lines(path), 1):
            if line.strip():
                with blaming(path, f"line {n}"):
                    labels.append(_label(line, layout, size))
        parts.append(one_image(image, size, labels))
    return parts


def _is_class_list(path: Path) -> bool:
    return path.name.lower() in _CLASS_LISTS or path.suffix.lower() in _CLASS_LIST_SUFFIXES


def _holds_labels(path: Path, files: Files) -> bool:
    beside_its_image = bool(files.namesakes(path))
    return not _is_class_list(path) and (beside_its_image or path.parent.name.lower() == "labels")


def _label(line: str, layout: _Layout, size: Size) -> Label:
    """A line is a class number, then a box or an outline's points, as shares of the image.

    Keypoints may follow a box, and a confidence may end either.
    """
    number, *shares = map(float, line.split())
    if len(shares) < _BOX:
        raise ValueError("it is not `class x y width height`")
    if not (number.is_integer() and layout.names.get(int(number))):
        raise ValueError(f"class {number:g} is not in the list of class names")
    if layout.keypoints or _has_keypoints(shares):
        shares = shares[:_BOX]
    elif len(shares) % 2:
        shares = shares[:-1]
    if max(shares) > _MAX_SHARE:
        raise ValueError("its numbers must be shares of the image, from 0 to 1, not pixels")
    points = np.reshape(shares, (-1, 2)) * size
    if len(shares) == _BOX:
        centre, extent = points
        points = np.array([centre - extent / 2, centre + extent / 2])
    return Label(layout.names[int(number)], checked(around(points), size), points if len(points) > 2 else None)


def _has_keypoints(shares: list[float]) -> bool:
    """A keypoint is x, y and a visibility of 0, 1 or 2. An outline that is cut by the edge has 0 and 1, but no 2."""
    after_box = shares[_BOX:]
    visibilities = set(after_box[2::3])
    return len(after_box) % 3 == 0 and 2 in visibilities and visibilities <= {0, 1, 2}


def _layout(files: Files) -> _Layout:
    lists: dict[Path, Any] = {path: _lines(path) for path in files.paths if _is_class_list(path)}
    keypoints = False
    for path in files.ending(".yaml", ".yml"):
        settings = read_mapping(path)
        keypoints |= "kpt_shape" in settings
        if settings.get("names"):
            lists[path] = settings["names"]
    found: dict[int, str] = {}
    for path, names in lists.items():
        with blaming(path, "class names"):
            for n, name in enumerate(names) if isinstance(names, list) else names.items():
                text = "" if name is None else str(name).strip()
                if text and spelling_key(found.setdefault(int(n), text)) != spelling_key(text):
                    raise ValueError(f"class {n} is `{text}` here, but `{found[int(n)]}` in another list")
    if not found:
        fix = "Add a classes.txt with one name per line, or a data.yaml with `names`"
        raise InputError(files.folder, "has YOLO labels but no class names", fix)
    return _Layout(found, keypoints)


def _lines(path: Path) -> list[str]:
    with blaming(path, "not UTF-8 text"):
        return path.read_text(encoding="utf-8-sig").splitlines()
