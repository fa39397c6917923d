"""Made-up runs that have imagery: red roofs on green ground."""

import json

import numpy as np
import rasterio
import shapely
from pyproj import Transformer
from rasterio.features import rasterize
from rasterio.transform import from_origin

from geodet.publish.folder import RunFolder
from geodet.publish.whereabouts import write_whereabouts
from tests.publish.made import JOPLIN

GROUND = (60, 110, 60)
ROOF = (200, 60, 50)


def paint(path, roofs, ground=(0, 0, 300, 300), crs="EPSG:32615", pixel=0.5, driver="GTiff", **profile):
    """A scene of some `ground` in metres, with a roof on each box. `pixel` is in the units of the CRS."""
    to_crs = Transformer.from_crs("EPSG:4326", crs, always_xy=True)

    def placed(boxes):
        return shapely.transform(boxes, lambda metres: np.column_stack(to_crs.transform(*JOPLIN.degrees(metres).T)))

    west, south, east, north = placed(shapely.box(*ground)).bounds
    transform = from_origin(west, north, pixel, pixel)
    shape = (round((north - south) / pixel), round((east - west) / pixel))
    is_roof = rasterize(placed(shapely.box(*np.reshape(roofs, (-1, 4)).T)), shape, transform=transform)
    pixels = np.array([GROUND, ROOF])[is_roof] + np.random.default_rng(0).integers(-20, 20, (*shape, 1))
    with rasterio.open(path, "w", driver, shape[1], shape[0], 3, crs, transform, "uint8", **profile) as file:
        file.write(pixels.astype(np.uint8).transpose(2, 0, 1))
    return path


def show(run: RunFolder, after, before=None, trusted=False):
    """Make these the files that a made-up run was made from."""
    hrefs = {"after": {f"{run.path.name}.tif": str(after)}, "before": {before.name: str(before)} if before else {}}
    write_whereabouts(run.path.parent.parent, run.path.name, hrefs, trusted)


def logged(out, collection):
    """The records of the review log."""
    path = out / collection / "reviews.jsonl"
    lines = path.read_text().splitlines() if path.exists() else []
    return [record for line in lines for record in json.loads(line)["records"]]
