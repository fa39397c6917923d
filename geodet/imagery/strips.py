"""Decodes a window of a scene from top to bottom, each block once, reducing it by a whole number as it goes.

A strip is RGB, or RGBA if the file declares any of it empty. Alpha is then how valid each reduced pixel is.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial

import cv2
import numpy as np
from rasterio.io import DatasetReader
from rasterio.windows import Window

from geodet.boxes import Pixels
from geodet.errors import InputError
from geodet.hrefs import is_remote
from geodet.imagery.colour import read_mask, read_rgb
from geodet.imagery.gdal import guard, open_dataset
from geodet.imagery.identity import check_grid, check_unchanged
from geodet.imagery.jpeg import is_plain_jpeg, read_jpeg
from geodet.imagery.scene import Scene

STRIP_PIXELS = 1 << 20
"""Decoded at a time, or a row of blocks if that is more. Buffers of this size are reused, which is faster."""
REOPENINGS = 2


def read_strips(scene: Scene, overview: int | None, window: Window, shrink: tuple[int, int]) -> Iterator[Pixels]:
    """A window, given in stored pixels, as strips in which each pixel is the mean of `shrink` across and down."""
    across, down = shrink
    spare: list[Pixels] = []
    for decoded in _decode_strips(scene, overview, window):
        strip = stack([*spare, decoded])
        rows = len(strip) // down
        columns = strip.shape[1] // across
        whole, rest = np.split(strip, [rows * down])
        spare = [rest] if len(rest) else []
        if rows:
            yield resize(whole[:, : columns * across], columns, rows)


def read_whole(scene: Scene, overview: int | None, window: Window, shrink: tuple[int, int]) -> Pixels:
    """The same as one picture. Each strip's memory serves the next, since fresh pages cost as much as decoding."""
    height = window.height // shrink[1]
    strips = read_strips(scene, overview, window, shrink)
    first = next(strips)
    whole = first
    filled = len(first)
    for strip in strips:
        if whole is first:
            whole = np.empty((height, *first.shape[1:]), np.uint8)
            whole[:filled] = first
        if strip.shape[2] > whole.shape[2]:
            whole = _with_alpha(whole)
        whole[filled : filled + len(strip)] = _with_alpha(strip) if whole.shape[2] == 4 else strip
        filled += len(strip)
    return whole[:filled]


def stack(strips: Sequence[Pixels]) -> Pixels:
    if len({strip.shape[2] for strip in strips}) > 1:
        strips = [_with_alpha(strip) for strip in strips]
    return strips[0] if len(strips) == 1 else np.concatenate(strips)


def _with_alpha(strip: Pixels) -> Pixels:
    return strip if strip.shape[2] == 4 else cv2.cvtColor(strip, cv2.COLOR_RGB2RGBA).view(np.uint8)


def resize(image: Pixels, width: int, height: int) -> Pixels:
    """Filtered as in training: averaged when shrinking, and linear when enlarging."""
    if image.shape[:2] == (height, width):
        return image
    method = cv2.INTER_AREA if image.shape[0] >= height and image.shape[1] >= width else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(image, (width, height), interpolation=method))


def _decode_strips(scene: Scene, overview: int | None, window: Window) -> Iterator[Pixels]:
    """GDAL does not retry a response that is cut short, so a remote file is then opened again where it stopped."""
    guarded = partial(guard, scene.href, scene.storage.untrusted, sidecars=bool(scene.storage.files))
    top = window.row_off
    failures = 0
    while True:
        try:
            with guarded():  # Never held across a yield, since it belongs to the thread.
                dataset = open_dataset(scene.href, scene.storage.untrusted, overview)
            with closing(dataset):
                check_unchanged(scene)
                check_grid(dataset, scene, overview)
                (_, bottom), (left, right) = window.crop(dataset.height, dataset.width).toranges()
                block_height = dataset.block_shapes[0][0]
                step = math.ceil(STRIP_PIXELS / (right - left) / block_height) * block_height
                while top < bottom:
                    rows = min(step - top % step, bottom - top)
                    with guarded():
                        strip = _decode(dataset, scene, Window(left, top, right - left, rows))
                    check_unchanged(scene)
                    top += rows
                    failures = 0
                    yield strip
            return
        except InputError:
            failures += 1
            if not is_remote(scene.href) or failures > REOPENINGS:
                raise


def _decode(dataset: DatasetReader, scene: Scene, window: Window) -> Pixels:
    decoded = read_jpeg(dataset, scene, window) if is_plain_jpeg(dataset, scene) else None
    if decoded is None:
        pixels, valid = read_rgb(dataset, scene.colour, window)
    else:
        pixels = decoded
        valid = read_mask(dataset, window) if scene.colour.has_mask else None
    if valid is None or valid.all():
        return pixels
    opaque = cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA)
    return np.asarray(cv2.copyTo(opaque, valid.view(np.uint8), np.zeros_like(opaque)))
