"""Scenes of flat-coloured buildings, and a detector that finds them exactly, so that no network blurs a test."""

import os

import cv2
import numpy as np
import rasterio
from affine import Affine
from rasterio.warp import Resampling, calculate_default_transform, reproject

from geodet.boxes import Boxes

CLASSES = ["undamaged", "damaged", "destroyed"]
CRS, GRID = "EPSG:32615", Affine(0.5, 0, 360_000, 0, -0.5, 4_100_000)
STRONG = 250
WEAK = 170
FIELD_PX = 12
FIELD_LEVELS = (40, 70, 100, 135)
GREENISH = (-4, 4, -16)


class PaintDetector:
    """A building's class is its bright band, and it scores 0.9, or 0.2 if it is only half bright."""

    batch_size = 3

    def detect(self, images, min_score=None):
        return [Boxes.join([self._find(image, label, min_score or 0.5) for label in range(3)]) for image in images]

    def _find(self, image, label, min_score):
        band = image[..., label]
        x, y, width, height, _ = cv2.connectedComponentsWithStats((band > 150).astype(np.uint8))[2][1:].T
        score = np.where(band[y + height // 2, x + width // 2] == WEAK, 0.2, 0.9)
        boxes = Boxes(np.column_stack([x, y, x + width, y + height]).astype(float), score, np.full(len(x), label))
        return boxes[(score >= min_score) & (width >= 3) & (height >= 3)]


def paint(boxes, side, label=0, value=STRONG):
    """The ground is a patchwork of fields in ordinary tones, or it would be brightened or left unassessed."""
    random = np.random.default_rng(0)
    fields = random.choice(FIELD_LEVELS, (side // FIELD_PX + 1,) * 2)
    ground = fields.repeat(FIELD_PX, 0).repeat(FIELD_PX, 1)[:side, :side] + np.reshape(GREENISH, (3, 1, 1))
    pixels = (ground + random.integers(0, 8, (3, side, side))).astype(np.uint8)
    for left, top, right, bottom in np.array(boxes, int).reshape(-1, 4):
        pixels[label, top:bottom, left:right] = value
    return pixels


def save(path, pixels, transform=GRID, crs=CRS, taken=None, **options):
    _, height, width = pixels.shape
    profile = {"tiled": True, "blockxsize": 128, "blockysize": 128, "compress": "deflate"} | options
    with rasterio.open(path, "w", "GTiff", width, height, 3, crs, transform, "uint8", **profile) as file:
        file.write(pixels)
        if taken:
            file.update_tags(TIFFTAG_DATETIME=taken)
    return path


def save_part(path, pixels, window, crs=CRS, **options):
    """Save a window of a picture that lies on GRID, warped to another CRS if one is given."""
    left, top, right, bottom = window
    part, transform = pixels[:, top:bottom, left:right], GRID @ Affine.translation(left, top)
    if crs == CRS:
        return save(path, part, transform, **options)
    bounds = rasterio.transform.array_bounds(*part.shape[1:], transform)
    target, width, height = calculate_default_transform(CRS, crs, right - left, bottom - top, *bounds)
    warped = np.zeros((3, height, width), np.uint8)
    reproject(part, warped, transform, src_crs=CRS, dst_transform=target, dst_crs=crs, resampling=Resampling.bilinear)
    return save(path, warped, target, crs, nodata=0, **options)


def in_pixels(table):
    """The bounds of a table's shapes on GRID."""
    west, south, east, north = table.to_crs(CRS).bounds.to_numpy().T
    return np.column_stack([*(~GRID @ (west, north)), *(~GRID @ (east, south))])


def spoil(path, column, row):
    """Overwrite one block with bytes that do not decode, and return a function that restores it."""
    with rasterio.open(path) as file:
        start = int(file.get_tag_item(f"BLOCK_OFFSET_{column}_{row}", "TIFF", bidx=1))
    sound, times = path.read_bytes(), (path.stat().st_atime_ns, path.stat().st_mtime_ns)

    def write(content):
        path.write_bytes(content)
        os.utime(path, ns=times)

    write(sound[:start] + b"\xff" * 64 + sound[start + 64 :])
    return lambda: write(sound)
