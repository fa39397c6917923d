"""Labelled overhead imagery as scenes, which are then read exactly as `geodet run` reads them."""

import logging
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil
import shapely
from affine import Affine
from pyproj.enums import TransformDirection

from geodet.boxes import Floats, area
from geodet.errors import InputError
from geodet.imagery.check import describe
from geodet.imagery.grid import near
from geodet.imagery.placement import UnreferencedError, to_lonlat
from geodet.imagery.scene import Scene, SceneOptions, Source, to_map
from geodet.inference.models import DEFAULT
from geodet.labels.labelled import LabelledImage
from geodet.vectors.sizes import LARGEST_TYPICAL_BUILDING_M2, areas_m2, is_too_large

log = logging.getLogger(__name__)
GAP_M = 1000
"""Between the made-up places of images that have none."""
STEP_DEGREES = 0.001
"""Over this distance, a straight line is straight in any CRS."""


@dataclass(frozen=True)
class Site:
    """A scene with its labels and the ground on which everything is labelled, both in the scene's pixels."""

    scene: Scene
    labels: LabelledImage
    area: shapely.Geometry

    @property
    def centres(self) -> Floats:
        """The labels' longitudes and latitudes."""
        x, y = (self.labels.xyxy[:, :2] + self.labels.xyxy[:, 2:]).T.astype(float) / 2
        return np.column_stack(to_lonlat(self.scene.crs).transform(*(self.scene.transform @ (x, y))))


def building_sized(site: Site, classes: Sequence[str]) -> Site:
    """Without the labels that mark an area, such as a `Background` drawn over the whole image."""
    labels = site.labels
    on_map = to_map(shapely.box(*labels.xyxy.T), site.scene.transform)
    lonlat = shapely.transform(on_map, to_lonlat(site.scene.crs).transform, interleaved=False)
    fills_image = area(labels.xyxy) > whole(site.scene).area / 2
    too_large = is_too_large(lonlat) | (fills_image & (areas_m2(lonlat) > LARGEST_TYPICAL_BUILDING_M2))
    if not too_large.any():
        return site
    names = ", ".join(classes[label] for label in np.unique(labels.label[too_large]))
    log.warning("Left out of %s, as too large for a building: %d labels (%s).", labels.path, too_large.sum(), names)
    return replace(site, labels=labels.only(~too_large))


def whole(scene: Scene) -> shapely.Polygon:
    return shapely.box(0, 0, scene.width, scene.height)


def in_pixels(ground: shapely.Geometry, scene: Scene) -> shapely.Geometry:
    """The part of `ground`, given in longitude and latitude, that the scene shows."""
    local = near(ground, scene.footprint.buffer(STEP_DEGREES)).buffer(0).segmentize(STEP_DEGREES)
    projected = shapely.transform(
        local,
        lambda x, y: to_lonlat(scene.crs).transform(x, y, direction=TransformDirection.INVERSE),
        interleaved=False,
    )
    return to_map(projected, ~scene.transform).buffer(0).intersection(whole(scene))


def folder_sites(
    images: list[LabelledImage], options: SceneOptions, stated_m: float | None, model_m: float, scratch: Path
) -> list[Site]:
    """Images with no georeference are laid along the equator in name order, by VRTs written to `scratch`.

    Their metres per pixel are `stated_m`, or else the model's.
    """
    resolution_m = stated_m or model_m
    sites: dict[Path, Site] = {}
    east = 0.0
    for image in sorted(images, key=lambda image: image.path):
        try:
            scene = describe(Source(str(image.path)), options)
        except UnreferencedError:
            placed = scratch / f"{len(sites)}.vrt"
            rasterio.shutil.copy(image.path.absolute(), placed, driver="VRT")
            with warnings.catch_warnings(action="ignore"), rasterio.open(placed, "r+") as raster:
                raster.crs = "EPSG:3857"
                raster.transform = Affine(resolution_m, 0, east, 0, -resolution_m, 0)
                east += raster.width * resolution_m + GAP_M
            scene = describe(Source(str(placed)), SceneOptions(bands=options.bands))
        if image.size not in (None, (scene.width, scene.height)):
            raise InputError(image.path, "is turned by its EXIF tag, which map programs ignore", "Save it upright")
        sites[image.path] = Site(scene, image, whole(scene))
    if east and not stated_m:
        log.warning("Images with no georeference are taken as overhead at %g m per pixel; see --resolution.", model_m)
        if any(len(image.label) for image in images):
            log.warning("If they are ground-level photos, give --model %s.", DEFAULT["ground"])
    return [sites[image.path] for image in images]
