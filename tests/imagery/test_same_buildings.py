"""One real mosaic, saved in many ways, gives the same buildings in the same places. `-s` prints each agreement."""

import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from rasterio.warp import Resampling, reproject, transform_bounds

import geodet
from tests.imagery.made import save

UTM_15 = "EPSG:32615"
MISSOURI_FEET = "ESRI:102698"
TO_ANTIMERIDIAN = 274.49


@pytest.fixture(scope="module")
def joplin(data):
    with rasterio.open(data / "scenes/joplin_after.tif") as raster:
        return raster.read().transpose(1, 2, 0), raster.transform


@pytest.fixture(scope="module")
def run(client, tmp_path_factory):
    return lambda path: geodet.run(path, out=tmp_path_factory.mktemp("out"), client=client, device="cpu")


@pytest.fixture(scope="module")
def original(data, run):
    found = run(data / "scenes/joplin_after.tif")
    assert len(found) > 200
    return found


def lonlat(path, pixels, transform, **profile):
    return save(path, pixels, transform, crs="EPSG:4326", **profile)


def warped(path, pixels, transform, crs, step, degrees=0):
    """Resampled onto a square grid, with an undeclared black collar."""
    west, south, east, north = transform_bounds(
        4326, crs, *rasterio.transform.array_bounds(*pixels.shape[:2], transform)
    )
    side = int(np.hypot(east - west, north - south) / step)
    grid = Affine.translation((west + east) / 2, (south + north) / 2) @ Affine.rotation(degrees)
    grid @= Affine.scale(step, -step) @ Affine.translation(-side / 2, -side / 2)
    out = np.zeros((3, side, side), np.uint8)
    places = {"src_transform": transform, "src_crs": "EPSG:4326", "dst_transform": grid, "dst_crs": crs}
    reproject(pixels.transpose(2, 0, 1), out, resampling=Resampling.bilinear, **places)
    save(path, out.transpose(1, 2, 0), grid, crs=crs)


def cut(path, pixels, transform):
    for top in range(0, pixels.shape[0], 1024):
        for left in range(0, pixels.shape[1], 1024):
            part = pixels[top : top + 1064, left : left + 1064]
            lonlat(path.with_name(f"{top}-{left}.tif"), part, transform @ Affine.translation(left, top))


# In the first group the model sees the same pixels.
SAME_PIXELS = {
    "BGR": lambda path, p, t: lonlat(path, p[..., ::-1], t, colours=["blue", "green", "red"], photometric="minisblack"),
    "uint16": lambda path, p, t: lonlat(path, p.astype("uint16") * 16, t),
    "south-up": lambda path, p, t: lonlat(path, p[::-1], t @ Affine(1, 0, 0, 0, -1, len(p))),
    "quarter turn": lambda path, p, t: lonlat(path, np.rot90(p), t @ Affine(0, -1, p.shape[1], 1, 0, 0)),
    "across 180": lambda path, p, t: lonlat(path, p, Affine.translation(TO_ANTIMERIDIAN, 0) @ t),
}
# In the second, scores near the threshold fall on either side of it. The crop shows how much of that is the model.
NEW_PIXELS = {
    "feet": lambda path, p, t: warped(path, p, t, MISSOURI_FEET, 1.64),
    "turned 30 degrees": lambda path, p, t: warped(path, p, t, UTM_15, 0.5, 30),
    "overlapping files": cut,
    "cropped by 7 pixels": lambda path, p, t: lonlat(path, p[7:, 7:], t @ Affine.translation(7, 7)),
}


@pytest.mark.parametrize("way", SAME_PIXELS | NEW_PIXELS)
def test_the_same_buildings_are_found(tmp_path, joplin, original, run, way):
    (SAME_PIXELS | NEW_PIXELS)[way](tmp_path / "scene.tif", *joplin)
    found = run(tmp_path)
    if way == "across 180":
        assert found.total_bounds[0] < -179.99 and found.total_bounds[2] > 179.99
        found.geometry = shapely.transform(found.geometry, lambda xy: xy % (360, 90) - (TO_ANTIMERIDIAN, 0))
    a, b = (table.to_crs(UTM_15).make_valid().to_numpy() for table in (original, found))
    i, j = shapely.STRtree(b).query(a)
    same = shapely.area(shapely.intersection(a[i], b[j])) > 0.5 * shapely.area(shapely.union(a[i], b[j]))
    i, j = i[same], j[same]
    agreement = (len(set(i)) + len(set(j))) / (len(a) + len(b))
    classes = np.mean(original["class"].to_numpy()[i] == found["class"].to_numpy()[j])
    shift = np.median(
        shapely.get_coordinates(shapely.centroid(a[i])) - shapely.get_coordinates(shapely.centroid(b[j])), 0
    )
    print(f"\n{way}: {len(b)} of {len(a)}, {agreement:.1%} matched, {classes:.1%} in class, shifted {shift.round(2)} m")
    assert agreement > (0.99 if way in SAME_PIXELS else 0.6)
    assert classes > (0.99 if way in SAME_PIXELS else 0.8)
    assert np.hypot(*shift) < 0.5
