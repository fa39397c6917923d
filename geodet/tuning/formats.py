"""Reads a folder of images labelled as COCO, Pascal VOC or YOLO, however it is laid out."""

import logging
import os
import warnings
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import rasterio
from PIL import ExifTags, Image

from geodet.config import read_mapping
from geodet.errors import InputError
from geodet.imagery.photos import RASTER_SUFFIXES, SUFFIXES
from geodet.training.coco import (
    ANNOTATIONS,
    LabelledImage,
    LabelledSet,
    Size,
    blaming,
    checked,
    read_coco,
    stack,
    stated_size,
)
from geodet.tuning.names import key, unite

log = logging.getLogger(__name__)
_CLASS_LISTS = ("classes.txt", "obj.names")
_SIDEWAYS = (5, 6, 7, 8)  # The EXIF orientations that swap width and height.
_FOLDER_FIX = "Give a folder of images with COCO (.json), Pascal VOC (.xml) or YOLO (.txt) labels"


def read_labels(folder: Path, known: Sequence[str]) -> LabelledSet:
    """The labelled images in and below `folder`. The classes are the `known` ones, then the labels' own."""
    if not folder.is_dir():
        raise InputError(folder, "is not a folder", _FOLDER_FIX)
    files = _Files(folder)
    labelled = unite(_coco(files) or _voc(files) or _yolo(files), known)
    if not any(len(image.label) for image in labelled.images):
        raise InputError(folder, "holds no labels", _FOLDER_FIX)
    uses = Counter(image.path for image in labelled.images)
    if repeated := [path for path, count in uses.items() if count > 1]:
        raise InputError(repeated[0], "is labelled twice", "Keep one set of labels in the folder")
    if unlabelled := [path for path in files.ending(*SUFFIXES, *RASTER_SUFFIXES) if path not in uses]:
        log.warning("Left out %d images that no label file covers, such as %s.", len(unlabelled), unlabelled[0])
    return labelled


class _Files:
    """The files below a folder, less hidden ones such as the `._` twins that macOS leaves."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.paths: list[Path] = []
        for parent, folders, names in os.walk(folder, followlinks=True):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            self.paths += [Path(parent, name) for name in sorted(names) if not name.startswith(".")]
        self.images = defaultdict(list)
        for path in self.ending(*SUFFIXES, *RASTER_SUFFIXES):
            self.images[key(path.stem)].append(path)

    def ending(self, *suffixes: str) -> list[Path]:
        return [path for path in self.paths if path.suffix.lower() in suffixes]

    def image(self, like: Path, labels: Path) -> Path:
        """The image with the stem of `like` that shares most of its path, since tools store stale paths."""
        shared = {
            path: len(set(map(key, path.parts)) & set(map(key, like.parts))) for path in self.images[key(like.stem)]
        }
        best = [like] if like in shared else [path for path in shared if shared[path] == max(shared.values())]
        if not best:
            raise InputError(labels, f"its image `{like.stem}` is not in {self.folder}", "Add it, or remove its labels")
        if len(best) > 1:
            raise InputError(labels, f"could describe {best[0]} or {best[1]}", "Rename or remove one of them")
        return best[0]


def _size(path: Path, stated: Size | None, labels: Path) -> Size:
    """The image's upright size, which must be the one that its labels were drawn on."""
    try:
        if path.suffix.lower() in RASTER_SUFFIXES:
            with warnings.catch_warnings(action="ignore"), rasterio.open(path) as raster:
                size = raster.width, raster.height
        else:
            with Image.open(path) as image:
                size = image.size[::-1] if image.getexif().get(ExifTags.Base.Orientation) in _SIDEWAYS else image.size
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(path, f"cannot be read as an image ({error})", "Copy it again, or remove its labels") from None
    if stated and stated != size:
        cause = "says {} is {} x {} px, but it is {} x {} px".format(path.name, *stated, *size)
        raise InputError(labels, cause, "Use the image that was labelled, not a resized or rotated copy")
    return size


def _named(path: Path, size: Size, objects: list[tuple[str | None, Sequence[float]]]) -> LabelledSet:
    """One image with its (class name, box) pairs. A box with no name is ignored."""
    names = [name for name, _ in objects if name]
    xyxy, ignored = stack([box for name, box in objects if name]), stack([box for name, box in objects if not name])
    return LabelledSet(names, [LabelledImage(path, xyxy, np.arange(len(names)), ignored, "", size)])


def _coco(files: _Files) -> list[LabelledSet]:
    own = files.folder / ANNOTATIONS
    parts = []
    for labels in (
        [own] if own.is_file() else [path for path in files.ending(".json") if b'"images"' in path.read_bytes()]
    ):
        part, images = read_coco(labels), []
        for image in part.images:
            path = files.image(image.path, labels)
            images.append(replace(image, path=path, size=_size(path, image.size, labels)))
        parts.append(LabelledSet(part.classes, images))
    return parts


def _voc(files: _Files) -> list[LabelledSet]:
    parts = []
    for labels in files.ending(".xml"):
        with blaming(labels, "not readable as Pascal VOC"):
            root = ElementTree.parse(labels).getroot()
            stated = stated_size(root.findtext("size/width"), root.findtext("size/height"))
        if root.tag != "annotation":  # GIS programs leave XML beside images too.
            continue
        path, objects = files.image(labels, labels), []
        size = _size(path, stated, labels)
        for n, element in enumerate(root.findall("object"), 1):
            with blaming(labels, f"object {n}"):
                box = [float(_text(element, f"bndbox/{side}")) for side in ("xmin", "ymin", "xmax", "ymax")]
                difficult = element.findtext("difficult", "").strip() == "1"
                objects.append((None if difficult else _text(element, "name"), checked(box, size)))
        parts.append(_named(path, size, objects))
    return parts


def _text(element: ElementTree.Element, tag: str) -> str:
    if not (text := element.findtext(tag, "").strip()):
        raise KeyError(tag)
    return text


def _yolo(files: _Files) -> list[LabelledSet]:
    texts = [path for path in files.ending(".txt") if path.name.lower() not in _CLASS_LISTS]
    # A text file is a label file if it is named after an image, or lies in a `labels` folder.
    texts = [path for path in texts if files.images[key(path.stem)] or path.parent.name.lower() == "labels"]
    names, parts = _yolo_names(files) if texts else {}, []
    for labels in texts:
        path = files.image(labels, labels)
        size, objects = _size(path, None, labels), []
        for n, line in enumerate(_lines(labels), 1):
            if line.strip():
                with blaming(labels, f"line {n}"):
                    objects.append(_yolo_object(line, names, size))
        parts.append(_named(path, size, objects))
    return parts


def _yolo_object(line: str, names: dict[int, str], size: Size) -> tuple[str | None, Sequence[float]]:
    """A line is a class number, then a box's centre and size or an outline's points, as shares of the image."""
    number, *shares = map(float, line.split())
    if len(shares) < 4 or len(shares) % 2:
        raise ValueError("it is not `class x y width height`")
    if not (number.is_integer() and names.get(int(number))):
        raise ValueError(f"class {number:g} is not in the list of class names")
    if max(shares) > 2:  # Boxes may overhang a little.
        raise ValueError("its numbers must be shares of the image, from 0 to 1, not pixels")
    points = np.reshape(shares, (-1, 2)) * size
    if len(points) == 2:
        return names[int(number)], checked([*(points[0] - points[1] / 2), *(points[0] + points[1] / 2)], size)
    return names[int(number)], checked([*points.min(axis=0), *points.max(axis=0)], size)


def _yolo_names(files: _Files) -> dict[int, str]:
    lists = {path: _lines(path) for path in files.paths if path.name.lower() in _CLASS_LISTS}
    lists |= {path: names for path in files.ending(".yaml", ".yml") if (names := read_mapping(path).get("names"))}
    found: dict[int, str] = {}
    for path, names in lists.items():
        with blaming(path, "class names"):
            for n, name in enumerate(names) if isinstance(names, list) else names.items():
                text = "" if name is None else str(name).strip()
                if text and key(found.setdefault(int(n), text)) != key(text):
                    raise ValueError(f"class {n} is `{text}` here, but `{found[int(n)]}` in another list")
    if not found:
        fix = "Add a classes.txt with one name per line, or a data.yaml with `names`"
        raise InputError(files.folder, "has YOLO labels but no class names", fix)
    return found


def _lines(path: Path) -> list[str]:
    with blaming(path, "not UTF-8 text"):
        return path.read_text(encoding="utf-8-sig").splitlines()
