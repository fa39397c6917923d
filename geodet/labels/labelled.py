"""Labelled images, whatever format they came in, and the checks that every format's reader makes."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from geodet.boxes import Floats, Integers, corners
from geodet.errors import InputError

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

    def only(self, kept: NDArray[np.bool_]) -> Self:
        """With some of its labels."""
        return replace(self, xyxy=self.xyxy[kept], label=self.label[kept], outlines=list(compress(self.outlines, kept)))


@dataclass(frozen=True)
class LabelledSet:
    classes: list[str]
    images: list[LabelledImage]

    @property
    def counts(self) -> dict[str, int]:
        """How many labels each class has."""
        return {name: sum(int((i.label == n).sum()) for i in self.images) for n, name in enumerate(self.classes)}


def unlabelled(path: Path) -> LabelledImage:
    return LabelledImage(path, stack([]), np.empty(0, np.int64), stack([]), "")


class Label(NamedTuple):
    name: str | None
    """None for a box that is neither taught nor scored."""
    xyxy: Sequence[float]
    outline: Floats | None = None


def one_image(path: Path, size: Size, labels: Sequence[Label]) -> LabelledSet:
    """A set in which every label is a class of its own, until `names.unite` joins them."""
    names = [label.name for label in labels if label.name]
    named = [label for label in labels if label.name]
    xyxy = stack([label.xyxy for label in named])
    outlines = [corners(np.array(label.xyxy)) if label.outline is None else label.outline for label in named]
    ignored = stack([label.xyxy for label in labels if not label.name])
    return LabelledSet(names, [LabelledImage(path, xyxy, np.arange(len(names)), ignored, "", size, outlines)])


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
    if not math.isfinite(sum(xyxy)):
        raise ValueError("a coordinate is not a number")
    if not (right > left and bottom > top):
        raise ValueError("the box has no width or no height")
    if size and (right <= 0 or bottom <= 0 or left >= size[0] or top >= size[1]):
        raise ValueError(f"the box lies outside its image of {size[0]} x {size[1]} px")
    return xyxy


def around(points: Floats) -> list[float]:
    """The box around (k, 2) points."""
    return [*points.min(axis=0).tolist(), *points.max(axis=0).tolist()]


def turned(xyxy: Sequence[float], degrees: float) -> Floats:
    """The corners of a box that is turned clockwise about its centre, as CVAT's `rotation` says."""
    points = corners(np.array(xyxy, float))
    centre = points.mean(axis=0)
    cos = math.cos(math.radians(degrees))
    sin = math.sin(math.radians(degrees))
    return centre + (points - centre) @ np.array([[cos, sin], [-sin, cos]])


def stack(boxes: Sequence[Sequence[float]]) -> Floats:
    return np.array(boxes, np.float32).reshape(-1, 4)


def stated_size(width: Any, height: Any) -> Size | None:
    """Labelling tools write nothing, or 0, for a size that they do not know."""
    size = int(float(width or 0)), int(float(height or 0))
    return size if all(size) else None
