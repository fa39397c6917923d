"""Reads a folder of labelled images, whatever its format and however it is laid out."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from geodet.classes import NO_GRADE, known_meaning
from geodet.errors import InputError
from geodet.labels.coco import ANNOTATIONS, read_coco
from geodet.labels.files import Files, upright_size
from geodet.labels.labelled import LabelledSet
from geodet.labels.labelme import read_labelme
from geodet.labels.names import unite
from geodet.labels.voc import read_voc
from geodet.labels.yolo import read_yolo

log = logging.getLogger(__name__)
_FOLDER_FIX = "Give a folder of images with COCO or LabelMe (.json), Pascal VOC (.xml) or YOLO (.txt) labels"


def read_folder(folder: Path, known: Sequence[str]) -> LabelledSet:
    """The labelled images in and below `folder`. The classes are the `known` ones, then the labels' own."""
    if not folder.is_dir():
        raise InputError(folder, "is not a folder", _FOLDER_FIX)
    files = Files(folder)
    parts = _read_coco_files(files) or read_labelme(files) or read_voc(files) or read_yolo(files)
    labelled = unite([_graded(part) for part in parts], known)
    if not any(len(image.label) for image in labelled.images):
        raise InputError(folder, "holds no labels", _FOLDER_FIX)
    uses = Counter(image.path for image in labelled.images)
    if repeated := [path for path, count in uses.items() if count > 1]:
        raise InputError(repeated[0], "is labelled twice", "Keep one set of labels in the folder")
    if unlabelled := [path for path in files.images if path not in uses]:
        log.warning("Left out %d images that no label file covers, such as %s.", len(unlabelled), unlabelled[0])
    return labelled


def _graded(part: LabelledSet) -> LabelledSet:
    """A label whose name says that it has no grade, such as xBD's `un-classified`, is neither taught nor scored."""
    no_grade = np.array([known_meaning(name) == NO_GRADE for name in part.classes], bool)
    images = []
    for image in part.images:
        ungraded = no_grade[image.label]
        images.append(replace(image.only(~ungraded), ignored=np.vstack([image.ignored, image.xyxy[ungraded]])))
    return LabelledSet(part.classes, images)


def _read_coco_files(files: Files) -> list[LabelledSet]:
    own = files.folder / ANNOTATIONS
    paths = [own] if own.is_file() else [path for path in files.ending(".json") if b'"images"' in path.read_bytes()]
    parts = []
    for path in paths:
        part = read_coco(path)
        images = []
        for image in part.images:
            found = files.image(image.path, path)
            images.append(replace(image, path=found, size=upright_size(found, image.size, path)))
        parts.append(LabelledSet(part.classes, images))
    return parts
