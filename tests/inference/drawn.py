import tempfile
from functools import cache
from pathlib import Path

import rasterio

from geodet.demo import write_town


@cache
def _town():
    with tempfile.TemporaryDirectory() as folder:
        write_town(Path(folder, "town.tif"))
        with rasterio.open(Path(folder, "town.tif")) as scene:
            return scene.read((1, 2, 3)).transpose(1, 2, 0)


def town_pixels(height, width):
    """A corner of the demo's town."""
    return _town()[:height, :width].copy()
