"""Decodes a window of a scene from top to bottom, each block once, shrinking it by a whole number as it goes.

A strip is RGB, or RGBA if the file declares any of it empty. Alpha is then how valid each cell is.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

import cv2
import numpy as np
from rasterio.io import DatasetReader
from rasterio.windows import Window

from geodet.boxes import Pixels
from geodet.imagery.colour import read_rgb
from geodet.imagery.gdal import guard, open_dataset
from geodet.imagery.jpeg import is_plain_jpeg, read_jpeg
from geodet.imagery.scene import Scene

STRIP_PIXELS = 1 << 20
"""Decoded at a time, or a row of blocks if that is more. Buffers of this size are reused, which is faster."""


def read_strips(scene: Scene, overview: int | None, cells: Window, shrink: tuple[int, int]) -> Iterator[Pixels]:
    """Strips of cells, each cell the mean of `shrink` pixels across and down."""
    untrusted, sidecars = scene.storage.untrusted, bool(scene.storage.files)
    with guard(scene.href, untrusted, sidecars):
        dataset = open_dataset(scene.href, untrusted, overview)
    with dataset:
        wanted = Window(*np.multiply(cells.flatten(), shrink * 2).tolist())
        (top, bottom), (left, right) = wanted.crop(dataset.height, dataset.width).toranges()
        block = dataset.block_shapes[0][0]
        step = math.ceil(STRIP_PIXELS / (right - left) / block) * block
        spare: list[Pixels] = []
        for start, stop in pairwise([top, *range(top // step * step + step, bottom, step), bottom]):
            with guard(scene.href, untrusted, sidecars):  # Never held across a yield: it belongs to the thread.
                strip = stack([*spare, _decode(dataset, scene, Window(left, start, right - left, stop - start))])
            rows, columns = len(strip) // shrink[1], strip.shape[1] // shrink[0]
            whole, rest = np.split(strip, [rows * shrink[1]])
            spare = [rest] if len(rest) else []
            if rows:
                yield resize(whole[:, : columns * shrink[0]], columns, rows)


def stack(strips: Sequence[Pixels]) -> Pixels:
    if len({strip.shape[2] for strip in strips}) > 1:
        strips = [s if s.shape[2] == 4 else cv2.cvtColor(s, cv2.COLOR_RGB2RGBA).view(np.uint8) for s in strips]
    return strips[0] if len(strips) == 1 else np.concatenate(strips)


def resize(image: Pixels, width: int, height: int) -> Pixels:
    """Filtered as in training: averaged when shrinking, and linear when enlarging."""
    if image.shape[:2] == (height, width):
        return image
    method = cv2.INTER_AREA if image.shape[0] >= height and image.shape[1] >= width else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(image, (width, height), interpolation=method))


def _decode(dataset: DatasetReader, scene: Scene, window: Window) -> Pixels:
    if is_plain_jpeg(dataset, scene):
        pixels = read_jpeg(dataset, scene.href, window)
        valid = dataset.read_masks(1, window=window) > 0 if scene.colour.has_mask else None
    else:
        pixels, valid = read_rgb(dataset, scene.colour, window)
    if valid is None or valid.all():
        return pixels
    opaque = cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA)
    return np.asarray(cv2.copyTo(opaque, valid.view(np.uint8), np.zeros_like(opaque)))
