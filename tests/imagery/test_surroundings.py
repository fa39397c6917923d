import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from pyproj import Transformer

from geodet.imagery import chips
from geodet.imagery.check import describe
from geodet.imagery.chips import group_nearby, read_surroundings
from geodet.imagery.scene import SceneOptions, Source, to_map

HOUSES = [(40, 50, 70, 70), (300, 310, 330, 350)]
GRIDS = {
    "north-up": ("EPSG:32615", Affine(0.5, 0, 360_000, 0, -0.5, 4_100_000)),
    "south-up": ("EPSG:32615", Affine(0.5, 0, 360_000, 0, 0.5, 4_100_000)),
    "quarter turn": ("EPSG:32615", Affine(0, 0.5, 360_000, 0.25, 0, 4_100_000)),
    "fine": ("EPSG:32615", Affine(0.06, 0, 360_000, 0, -0.06, 4_100_000)),
    "degrees across 180": ("EPSG:4326", Affine(5e-6, 0, 179.999, 0, -5e-6, -17)),
}


def scene_with_houses(path, crs, transform, **options):
    pixels = np.random.default_rng(0).integers(40, 120, (3, 400, 400), np.uint8)
    for left, top, right, bottom in HOUSES:
        pixels[0, top:bottom, left:right] = 240
    with rasterio.open(path, "w", "GTiff", 400, 400, 3, crs, transform, "uint8", **options) as file:
        file.write(pixels)
    on_map = to_map(shapely.box(*np.transpose(HOUSES)), transform)
    lonlat = shapely.transform(on_map, Transformer.from_crs(crs, 4326, always_xy=True).transform, interleaved=False)
    wrapped = shapely.transform(lonlat, lambda xy: (xy + 180) % 360 - 180)
    return describe(Source(str(path)), SceneOptions()), wrapped


@pytest.mark.parametrize("grid", GRIDS)
def test_each_ring_lies_on_its_house(tmp_path, grid):
    scene, outlines = scene_with_houses(tmp_path / "a.tif", *GRIDS[grid])
    around = read_surroundings(scene, outlines, np.array([20, 20]))
    red = around.pixels[..., 0] > 200
    for ring, outline, (left, top, right, bottom) in zip(around.rings, outlines, HOUSES, strict=True):
        (x0, y0), (x1, y1) = np.ceil(ring.min(0)).astype(int), ring.max(0).astype(int)
        assert red[y0:y1, x0:x1].all()
        true_m2 = (right - left) * (bottom - top) * np.prod(scene.metres)
        assert shapely.Polygon(ring * around.metres).area == pytest.approx(true_m2, rel=0.02)
        back = (around.lonlat(ring) + 180) % 360 - 180
        np.testing.assert_allclose(back, shapely.get_coordinates(outline), atol=1e-8)


@pytest.mark.parametrize(("layout", "groups"), [({"tiled": True}, 4), ({"tiled": False}, 2)])
def test_every_building_is_in_one_group_and_strips_are_read_once(tmp_path, monkeypatch, layout, groups):
    monkeypatch.setattr(chips, "GROUP_SIDE", 250)
    crs, transform = GRIDS["north-up"]
    scene, _ = scene_with_houses(tmp_path / "a.tif", crs, transform, **layout)
    points = to_map(shapely.points(np.random.default_rng(1).uniform(-20, 420, (200, 2))), transform)
    lonlat = shapely.transform(points, Transformer.from_crs(crs, 4326, always_xy=True).transform, interleaved=False)
    found = group_nearby(scene, lonlat)
    assert len(found) == groups
    assert sorted(np.concatenate(found)) == list(range(200))
    assert group_nearby(scene, lonlat[:0]) == []
