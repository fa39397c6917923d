"""Checking and reading imagery, without the network."""

import time
from pathlib import Path

import cv2
import numpy as np
import rasterio
from rasterio.transform import from_origin
from rasterio.windows import Window

from benchmarks.timing import GEODET, process, seconds
from geodet.detect.tiles import OVERLAP_M
from geodet.imagery.delivery import open_delivery
from geodet.imagery.grid import Tiling, plan_tasks
from geodet.imagery.read import read_task
from geodet.imagery.scene import SceneOptions

TILING = Tiling(resolution_m=0.5, size=1024, overlap_m=OVERLAP_M)
JPEG = {
    "compress": "jpeg",
    "photometric": "ycbcr",
    "jpeg_quality": 90,
    "tiled": True,
    "blockxsize": 512,
    "blockysize": 512,
}
LAYOUTS = {
    "JPEG tiles at 0.5 m": (0.5, JPEG),
    "JPEG tiles at 0.14 m": (0.14, JPEG),
    "deflate tiles at 0.5 m": (0.5, {"compress": "deflate", "zlevel": 1, "tiled": True}),
    "LZW strips at 0.05 m": (0.05, {"compress": "lzw", "predictor": 2}),
}


def measure(work: Path, data: Path, quick: bool) -> dict[str, float]:
    cv2.setNumThreads(1)
    with rasterio.open(data / "scenes/joplin_after.tif") as raster:
        pixels = raster.read(window=Window(0, 0, 2048, 2048))
    repeats = 1 if quick else 4
    files = 20 if quick else 2000
    figures = {}
    for number, (name, (metres, layout)) in enumerate(LAYOUTS.items()):
        path = work / f"imagery-{repeats}-{number}.tif"
        if not path.exists():
            write(path, np.tile(pixels, (1, repeats, repeats)), from_origin(5e5, 3e6, metres, metres), layout)
        megapixels = (2048 * repeats) ** 2 / 1e6
        figures[f"{name}, GDAL decoding alone (ms/Mpx)"] = cpu_ms(decode, path) / megapixels
        figures[f"{name}, read as tiles with coverage (ms/Mpx)"] = cpu_ms(read_tiles, path) / megapixels
    folder = work / f"imagery-{files}-files"
    if not folder.exists():
        folder.mkdir()
        for number in range(files):
            write(folder / f"{number}.tif", pixels[:, :256, :256], from_origin(5e5 + 128 * number, 3e6, 0.5, 0.5), JPEG)
    figures["opening a file (ms)"] = seconds(lambda: open_delivery([str(folder)], SceneOptions())) * 1000 / files
    figures["inspect, one file (s)"] = process([*GEODET, "inspect", folder / "0.tif"])[0]
    figures[f"inspect, {files} files (s)"] = process([*GEODET, "inspect", folder])[0]
    return figures


def write(path, pixels, transform, layout):
    _, height, width = pixels.shape
    with rasterio.open(path, "w", "GTiff", width, height, 3, "EPSG:32617", transform, "uint8", **layout) as raster:
        raster.write(pixels)


def cpu_ms(function, path):
    start = time.process_time()
    function(path)
    return (time.process_time() - start) * 1000


def decode(path):
    with rasterio.open(path) as raster:
        for top in range(0, raster.height, 512):
            raster.read(window=Window(0, top, raster.width, 512))


def read_tiles(path):
    (scene,) = open_delivery([str(path)], SceneOptions()).scenes
    return sum(image.ground.area for task in plan_tasks(scene, TILING) for image in read_task(task))
