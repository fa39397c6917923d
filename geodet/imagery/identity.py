"""Tells one picture from another, and notices when a file is no longer the one that was planned."""

import hashlib
from functools import lru_cache
from pathlib import Path

import numpy as np
from rasterio.io import DatasetReader
from rasterio.windows import Window

from geodet.errors import InputError
from geodet.imagery.colour import read_patch
from geodet.imagery.gdal import open_raster
from geodet.imagery.parts import files_of
from geodet.imagery.scene import Colour, Scene

SIDE = 64


def identify(dataset: DatasetReader, size: int | None) -> str:
    """A hash of a raster's grid and of the pixels at its centre, and of its `size` in bytes if those are blank."""
    read = read_patch(dataset, Colour((1, 1, 1)), Window(dataset.width // 2, dataset.height // 2, SIDE, SIDE))
    centre = np.zeros(1) if read is None else read[0][0]
    blank = len(np.unique(centre)) <= 1
    header = dataset.width, dataset.height, dataset.transform[:6], size if blank else None
    return hashlib.sha256(repr(header).encode() + centre.tobytes()).hexdigest()[:32]


def check_grid(dataset: DatasetReader, scene: Scene, overview: int | None) -> None:
    """Raise unless the pixels of a raster that was just opened lie where the scene's did."""
    factor = 1 if overview is None else scene.storage.overviews[overview]
    if abs(dataset.width - scene.width / factor) > 1 or abs(dataset.height - scene.height / factor) > 1:
        if overview is None:
            raise _replaced(scene)
        raise InputError(scene.location, "has an overview of uneven scale", "Rebuild its overviews with gdaladdo")
    for share in (0, 0), (1, 0), (0, 1):
        corner = dataset.transform @ (share[0] * dataset.width, share[1] * dataset.height)
        in_scene = ~scene.transform @ corner
        if not np.allclose(in_scene, (share[0] * scene.width, share[1] * scene.height), rtol=0, atol=factor):
            raise _replaced(scene)


def check_unchanged(scene: Scene) -> None:
    """Raise if a local file has been rewritten. A worker's copy has another time, and is told by its pixels."""
    if scene.storage.stamp is None:
        return
    stamp = local_stamp(scene.href)
    if stamp == scene.storage.stamp:
        return
    same_size = stamp is not None and stamp[0] == scene.storage.stamp[0]
    if not same_size or _identify_file(scene.href, scene.storage.untrusted, stamp) != scene.scene_id:
        raise _replaced(scene)


def local_stamp(href: str) -> tuple[int, int] | None:
    """The size and time of a raster's file, if that is local."""
    try:
        status = Path(files_of(href)[0]).stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


@lru_cache(maxsize=256)
def _identify_file(href: str, untrusted: bool, stamp: tuple[int, int]) -> str:
    with open_raster(href, untrusted) as dataset:
        return identify(dataset, stamp[0])


def _replaced(scene: Scene) -> InputError:
    return InputError(scene.location, "has changed since the run began", "Let the copy finish, and run again")
