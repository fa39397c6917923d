"""Writes plain images at the model's scale, with their labels, for the trainer."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely
from affine import Affine
from PIL import Image
from rasterio.features import geometry_mask

from geodet.boxes import Pixels, corners
from geodet.imagery.grid import Tiling, plan_tasks
from geodet.imagery.photos import read_photo
from geodet.imagery.read import TileImage, read_task
from geodet.imagery.scene import to_map
from geodet.labels.coco import write_coco
from geodet.labels.labelled import LabelledImage, LabelledSet
from geodet.labels.sites import Site
from geodet.survey.looks import resized

Chip = tuple[Pixels, LabelledImage]
MIN_SIDE = 8
"""A thinner sliver of ground shows nothing."""


def site_chips(sites: Sequence[Site], tiling: Tiling) -> Iterator[Chip]:
    """Each site's area, every part of it once. All else is black, so unlabelled buildings teach nothing."""
    for site in sites:
        area = to_map(site.area, site.scene.transform)
        boxes = np.vstack([site.labels.xyxy, site.labels.ignored])
        tree = shapely.STRtree(to_map(shapely.box(*boxes.T), site.scene.transform))
        for task in plan_tasks(site.scene, tiling):
            for image in read_task(task.only(tile.number for tile in task.tiles if tile.outline.intersects(area))):
                yield from _chip(image, image.ground.intersection(area).buffer(0), tree, site)


def _chip(image: TileImage, ground: shapely.Geometry, tree: shapely.STRtree, site: Site) -> Iterator[Chip]:
    """`tree` holds the site's boxes on the map: its labels, then the ignored ones."""
    labels = site.labels
    if ground.is_empty:
        return
    left, top, right, bottom = np.round(to_map(ground, ~image.tile.transform).bounds).astype(int).tolist()
    if min(right - left, bottom - top) < MIN_SIDE:
        return
    to_chip = ~(image.tile.transform @ Affine.translation(left, top))
    shown = to_map(ground, to_chip)
    pixels = image.pixels[top:bottom, left:right].copy()
    pixels[geometry_mask([shown], pixels.shape[:2], Affine.identity())] = 0
    rows = np.sort(tree.query(ground, "intersects"))
    boxes = to_map(tree.geometries[rows], to_chip)
    parts = shapely.intersection(boxes, shown)
    # A cut building is labelled only where most of it is, and so never in both training and the held-out part.
    real = (shapely.area(parts) > shapely.area(boxes) / 2) & (rows < len(labels.label))
    xyxy = shapely.bounds(parts[real])
    ignored = shapely.bounds(parts[~real & (shapely.area(parts) > 1)])
    scene_to_chip = to_chip @ site.scene.transform
    outlines = []
    for row, box in zip(rows[real], xyxy, strict=True):
        outline = labels.outlines[row] if labels.outlines else corners(labels.xyxy[row])
        outlines.append(np.column_stack(scene_to_chip @ tuple(outline.T)).clip(box[:2], box[2:]))
    yield pixels, LabelledImage(labels.path, xyxy, labels.label[rows[real]], ignored, labels.event, outlines=outlines)


def photo_chips(photos: Sequence[LabelledImage], long_side: int) -> Iterator[Chip]:
    for photo in photos:
        upright = read_photo(photo.path).pixels
        pixels = resized(upright, long_side)
        scale = np.tile(np.divide(pixels.shape[1::-1], upright.shape[1::-1]), 2)
        yield pixels, LabelledImage(photo.path, photo.xyxy * scale, photo.label, photo.ignored * scale, photo.event)


def save_chips(chips: Iterator[Chip], classes: list[str], folder: Path) -> LabelledSet:
    """Write a COCO folder."""
    folder.mkdir(parents=True)
    images = []
    for n, (pixels, labels) in enumerate(chips):
        images.append(replace(labels, path=folder / f"{n:06}.png"))
        Image.fromarray(pixels).save(images[-1].path, compress_level=1)
    labelled = LabelledSet(classes, images)
    write_coco(folder, labelled)
    return labelled


def fingerprint(folder: Path) -> str:
    """Of saved chips. A recipe that names it does not resume a checkpoint that was made on other ones."""
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:8]
