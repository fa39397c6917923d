"""Tiles of the imagery that runs were made from, in the colours that the model saw, and tiles of terrain."""

import math
import threading
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from affine import Affine
from cachetools import LRUCache, cached
from morecantile import Tile
from pyproj import CRS
from rasterio.transform import from_bounds
from rasterio.warp import Resampling, reproject, transform_bounds
from rio_tiler.constants import WEB_MERCATOR_CRS, WEB_MERCATOR_TMS
from rio_tiler.errors import EmptyMosaicError, TileOutsideBounds
from rio_tiler.io import Reader
from rio_tiler.models import ImageData
from rio_tiler.mosaic import mosaic_reader

from geodet.imagery.gdal import open_raster
from geodet.imagery.read import Picture, read_picture
from geodet.imagery.scene import Scene

TILE_PX = 512
TERRAIN_PX = 256
WHOLE_PX = 4096  # A scene that is seen this small is read whole and kept, since it may have no overviews.
WHOLE_CACHE_BYTES = 256 << 20


def imagery_tile(scenes: list[Scene], xyz: tuple[int, int, int]) -> ImageData | None:
    """The first scene that shows a pixel wins."""
    try:
        return mosaic_reader(scenes, _scene_tile, Tile(*xyz), threads=0)[0]
    except EmptyMosaicError:
        return None


def _scene_tile(scene: Scene, tile: Tile) -> ImageData:
    bounds = WEB_MERCATOR_TMS.xy_bounds(tile)
    tile_m = (bounds.right - bounds.left) * math.cos(math.radians(scene.footprint.centroid.y))
    scene_px = max(scene.width * scene.metres[0], scene.height * scene.metres[1]) / tile_m * TILE_PX
    if scene_px <= WHOLE_PX:
        picture = _whole(scene, 2 ** math.ceil(math.log2(max(scene_px, 2))))
    else:
        margin = np.array([-1, -1, 1, 1]) * (bounds.right - bounds.left) / 64  # So that tiles meet without a seam.
        window = np.array(transform_bounds(WEB_MERCATOR_CRS, scene.crs, *bounds + margin))
        if CRS(scene.crs).is_geographic:  # A scene in degrees may run on past 180.
            window[::2] += 360 * round((scene.outline.centroid.x - window[0]) / 360)
        picture = read_picture(scene, tuple(window), TILE_PX)
    warped = np.zeros((3, TILE_PX, TILE_PX), np.uint8)
    places = {"src_transform": picture.transform, "dst_transform": from_bounds(*bounds, TILE_PX, TILE_PX)}
    systems = {"src_crs": scene.crs, "dst_crs": WEB_MERCATOR_CRS}
    bands = picture.pixels.transpose(2, 0, 1)
    reproject(bands, warped, **places, **systems, src_nodata=0, resampling=Resampling.bilinear)
    empty = np.broadcast_to(~warped.any(axis=0), warped.shape)
    return ImageData(np.ma.MaskedArray(warped, empty.copy()), bounds=bounds, crs=WEB_MERCATOR_CRS)


@cached(LRUCache(WHOLE_CACHE_BYTES, lambda picture: picture.pixels.nbytes), condition=threading.Condition())
def _whole(scene: Scene, size: int) -> Picture:
    if scene.storage.overviews or size >= min(WHOLE_PX, max(scene.width, scene.height)):
        return read_picture(scene, size=size)
    larger = _whole(scene, 2 * size)  # Decode the file once for all zooms.
    height, width, _ = larger.pixels.shape
    half = cv2.resize(larger.pixels, (math.ceil(width / 2), math.ceil(height / 2)), interpolation=cv2.INTER_AREA)
    transform = larger.transform @ Affine.scale(width / half.shape[1], height / half.shape[0])
    return replace(larger, pixels=np.asarray(half, np.uint8), valid=None, transform=transform)


def terrain_tile(path: Path, xyz: tuple[int, int, int]) -> ImageData:
    """Heights in the Terrarium encoding. Beyond the model the ground is level, not a cliff down to the sea."""
    with open_raster(str(path)) as dataset:
        try:
            heights = Reader(None, dataset=dataset).tile(*xyz, TERRAIN_PX, indexes=1, reproject_method="bilinear").array
        except TileOutsideBounds:
            heights = np.ma.masked_all((1, TERRAIN_PX, TERRAIN_PX))
    steps = ((np.ma.masked_invalid(heights.astype(float)).filled(_usual_height(path)) + 32768) * 256).astype(int)
    return ImageData(np.concatenate([steps >> 16, steps >> 8, steps]).astype(np.uint8))


@lru_cache(maxsize=1)
def _usual_height(path: Path) -> float:
    with open_raster(str(path)) as dataset:
        return float(np.ma.median(np.ma.masked_invalid(dataset.read(1, out_shape=(64, 64), masked=True))))
