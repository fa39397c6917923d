"""Labelled images in memory, and views of them through an affine transform."""

from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

from geodet.boxes import Floats, Integers, Pixels, area, corners
from geodet.errors import InputError
from geodet.imagery.photos import turn_upright
from geodet.labels.labelled import LabelledImage
from geodet.nets.network import IGNORED
from geodet.training.recipe import Recipe

_ANGLES = np.linspace(0, 2 * np.pi, 16, endpoint=False) + 0.01
_DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)])
MIN_VISIBLE = 0.3
"""An object cut down to less of itself than this is ignored."""


@dataclass(frozen=True)
class Example:
    pixels: Pixels
    hulls: Floats
    """(n, 16, 2): each object's outermost points in sixteen directions, which give a tight box at any rotation."""
    labels: Integers
    """Classes, or `IGNORED`."""

    @property
    def xyxy(self) -> Floats:
        return _bounds(self.hulls)


def _bounds(hulls: Floats) -> Floats:
    return np.hstack([hulls.min(1), hulls.max(1)])


def _hull(outline: Floats) -> Floats:
    """The four extreme points are always among the sixteen, so the unrotated box is exact."""
    chosen = (outline @ _DIRECTIONS).argmax(0)
    if len(outline) > 4:
        chosen[::4] = outline[:, 0].argmax(), outline[:, 1].argmax(), outline[:, 0].argmin(), outline[:, 1].argmin()
    return outline[chosen]


def hulls_of(image: LabelledImage) -> Floats:
    """Those of its labels, then those of what is ignored."""
    outlines = [*(image.outlines or corners(image.xyxy)), *corners(image.ignored)]
    return np.array([_hull(outline) for outline in outlines], np.float32).reshape(-1, len(_ANGLES), 2)


def read_pixels(image: LabelledImage) -> Pixels:
    try:
        with Image.open(image.path) as file:
            turn_upright(file)
            stored = np.asarray(file.convert("RGB"))
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(image.path, f"cannot be read ({error})", "Restore it, or leave it out") from None
    if image.size and image.size != stored.shape[1::-1]:
        cause = "is not the {} x {} px image that was labelled".format(*image.size)
        raise InputError(image.path, cause, "Use that one, not a resized or rotated copy")
    return stored


def load(image: LabelledImage, recipe: Recipe) -> Example:
    """The image at the scale that the model works at."""
    stored = read_pixels(image)
    if recipe.resolution_m is None:
        scale = recipe.input_size / max(stored.shape)
    else:
        stored_m = recipe.finer_m.get(image.path.parent, recipe.data_resolution_m or recipe.resolution_m)
        scale = stored_m / recipe.resolution_m
    size = [max(1, round(side * scale)) for side in stored.shape[1::-1]]
    pixels = cv2.resize(stored, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)
    labels = np.concatenate([image.label, np.full(len(image.ignored), IGNORED)])
    return Example(pixels.astype(np.uint8), hulls_of(image) * scale, labels)


def warp(
    pixels: Pixels, linear: Floats, centre: Floats, size: tuple[int, int], border: int = cv2.BORDER_CONSTANT
) -> Pixels:
    """A picture of `size` (width, height) with `centre` in its middle, turned and zoomed by the 2 x 2 `linear`."""
    shift = np.array(size) / 2 - linear @ centre
    # OpenCV counts from pixel centres, and outlines from pixel corners.
    matrix = np.column_stack([linear, shift + linear.sum(1) / 2 - 0.5])
    return np.asarray(cv2.warpAffine(pixels, matrix, size, flags=cv2.INTER_LINEAR, borderMode=border), np.uint8)


def view(example: Example, linear: Floats, centre: Floats, size: tuple[int, int]) -> Example:
    """The example as `warp` shows it."""
    pixels = warp(example.pixels, linear, centre, size)
    hulls = (example.hulls - centre) @ linear.T + np.array(size) / 2
    inside = hulls.clip(0, size)
    visible = area(_bounds(inside))
    labels = np.where(visible < MIN_VISIBLE * area(_bounds(hulls)), IGNORED, example.labels)
    return Example(pixels, inside[visible > 4].astype(np.float32), labels[visible > 4])
