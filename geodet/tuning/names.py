"""Class names as people type them: `Destroyed ` and `destroyed` are one class."""

import unicodedata
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from geodet.training.coco import LabelledSet


def key(name: str) -> str:
    """The same for every spelling that differs only in case, spacing, or how accents are encoded."""
    return unicodedata.normalize("NFKC", " ".join(name.split())).casefold()


def unite(parts: Sequence[LabelledSet], known: Sequence[str]) -> LabelledSet:
    """One set, whose classes are the `known` ones, in their spelling and order, then any others that have labels."""
    spelling = {key(name): name for name in known}
    for part in parts:
        for name in (part.classes[n] for image in part.images for n in np.unique(image.label)):
            spelling.setdefault(key(name), " ".join(name.split()))
    index = {name: n for n, name in enumerate(spelling)}
    images = []
    for part in parts:
        renumbered = np.array([index.get(key(name), -1) for name in part.classes], np.int64)
        images += [replace(image, label=renumbered[image.label]) for image in part.images]
    return LabelledSet(list(spelling.values()), images)


def own_classes(labelled: LabelledSet) -> LabelledSet:
    """Without the classes that have no labels."""
    return unite([labelled], [name for name, count in labelled.counts.items() if count])
