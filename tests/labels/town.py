"""A drawn town whose every roof has a colour of its own, so that any pixel can be traced to its building."""

import geopandas
import numpy as np
import rasterio
import shapely
from affine import Affine
from PIL import Image
from rasterio.features import rasterize

from geodet.labels.coco import write_coco
from geodet.labels.labelled import LabelledImage, LabelledSet

CRS, WEST, NORTH = "EPSG:32617", 500_000, 3_000_000
SIDE, SPACING, ROOF = 12, 25, 12
"""Houses along a side; metres."""
GROUND, ROOF_RED = 90, 250
SHADOW = 25
"""Without shadows the town would look hazy, and its colours would be corrected."""


def buildings():
    """Roof n has the colour (ROOF_RED, n, 200 if it is `toit arraché`)."""
    corners = [(WEST + 6 + SPACING * column, NORTH - 18 - SPACING * row) for row, column in np.ndindex(SIDE, SIDE)]
    names = ["toit arraché" if n % 5 == 0 else "Undamaged" for n in range(len(corners))]
    return geopandas.GeoDataFrame(
        {"Class": names}, geometry=[shapely.box(x, y, x + ROOF, y + ROOF) for x, y in corners], crs=CRS
    )


def draw(path, metres=0.5, south_up=False):
    town, side = buildings(), round(SIDE * SPACING / metres)
    transform = Affine(metres, 0, WEST, 0, -metres, NORTH)
    if south_up:
        transform @= Affine(1, 0, 0, 0, -1, side)
    bands = [ROOF_RED] * len(town), range(len(town)), 200 * (town["Class"] != "Undamaged")
    shadows = [(shadow, SHADOW) for shadow in town.translate(3, 3)]
    layers = [[*shadows, *zip(town.geometry, band, strict=True)] for band in bands]
    pixels = [rasterize(layer, (side, side), GROUND, transform=transform, dtype="uint8") for layer in layers]
    with rasterio.open(path, "w", "GTiff", side, side, 3, CRS, transform, "uint8", photometric="RGB") as scene:
        scene.write(np.array(pixels))
    return path


def coco_folder(folder, metres=0.5, classes=("undamaged", "toit arraché")):
    """The town as one PNG with no georeference."""
    folder.mkdir()
    with rasterio.open(draw(folder.with_suffix(".tif"), metres)) as scene:
        Image.fromarray(scene.read().transpose(1, 2, 0)).save(folder / "town.png")
        boxes = buildings().affine_transform((~scene.transform).to_shapely()).bounds.to_numpy()
    label = (buildings()["Class"] != "Undamaged").to_numpy(int) % len(classes)
    write_coco(
        folder, LabelledSet(list(classes), [LabelledImage(folder / "town.png", boxes, label, boxes[:0], "storm")])
    )
    return folder
