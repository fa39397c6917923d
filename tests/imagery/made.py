"""Rasters made by code, and ways to read them whole."""

import cv2
import numpy as np
import rasterio
from affine import Affine

from geodet.imagery.delivery import open_delivery
from geodet.imagery.grid import Tiling, plan_tasks
from geodet.imagery.read import read_task
from geodet.imagery.scene import SceneOptions

UTM = "EPSG:32617"
TILING = Tiling(resolution_m=0.5, size=256, overlap_m=16)
JPEG = {"compress": "jpeg", "photometric": "ycbcr", "tiled": True, "blockxsize": 128, "blockysize": 128}


def north_up(metres=0.5, east=500_000, north=3_000_000):
    return Affine(metres, 0, east, 0, -metres, north)


def land(height=500, width=600, seed=0):
    """Texture at the scale of houses, with neither black nor white in it."""
    random = np.random.default_rng(seed)
    size = height // 6 + 2, width // 6 + 2
    coarse = random.integers(10, 170, (*size, 1), np.uint8) + random.integers(20, (50, 60, 40), (*size, 3), np.uint8)
    return cv2.resize(coarse, (width, height))


def save(path, pixels=None, transform=None, *, mask=None, overviews=(), colours=None, tags=None, **profile):
    pixels = np.atleast_3d(land() if pixels is None else pixels)
    height, width, count = pixels.shape
    profile = {"driver": "GTiff", "crs": UTM, "transform": transform or north_up(), "dtype": pixels.dtype} | profile
    path.parent.mkdir(parents=True, exist_ok=True)
    with rasterio.open(path, "w", width=width, height=height, count=count, **profile) as raster:
        if colours:
            raster.colorinterp = [rasterio.enums.ColorInterp[name] for name in colours]
        raster.update_tags(**(tags or {}))
        raster.write(pixels.transpose(2, 0, 1))
        if mask is not None:
            raster.write_mask(mask)
        if overviews:
            raster.build_overviews(overviews, rasterio.enums.Resampling.average)
    return path


def vrt(path, sources, width=600, height=500):
    """A mosaic of files of one size, side by side."""
    bands = "".join(
        f'<VRTRasterBand dataType="Byte" band="{band}">'
        + "".join(
            f'<SimpleSource><SourceFilename relativeToVRT="1">{source}</SourceFilename><SourceBand>{band}</SourceBand>'
            f'<SrcRect xOff="0" yOff="0" xSize="{width}" ySize="{height}"/>'
            f'<DstRect xOff="{place * width}" yOff="0" xSize="{width}" ySize="{height}"/></SimpleSource>'
            for place, source in enumerate(sources)
        )
        + "</VRTRasterBand>"
        for band in (1, 2, 3)
    )
    path.write_text(
        f'<VRTDataset rasterXSize="{width * len(sources)}" rasterYSize="{height}"><SRS>{UTM}</SRS>'
        f"<GeoTransform>{', '.join(map(str, north_up().to_gdal()))}</GeoTransform>{bands}</VRTDataset>"
    )
    return path


def scene_of(href, **options):
    delivery = open_delivery([str(href)], SceneOptions(**options))
    delivery.require_scenes()
    (scene,) = delivery.scenes
    return scene


def images_of(scene, tiling=TILING, side=4):
    """Every tile, from north-west to south-east."""
    images = [image for task in plan_tasks(scene, tiling, side=side) for image in read_task(task)]
    return sorted(images, key=lambda image: image.tile.offset[::-1])


def pixels_of(href, **options):
    return np.stack([image.pixels for image in images_of(scene_of(href, **options))]).astype(int)


def assessed_share(scene, tiling=TILING):
    return sum(image.ground.area for image in images_of(scene, tiling)) / scene.outline.area
