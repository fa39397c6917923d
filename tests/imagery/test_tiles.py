"""The tile grid, and the pixels that it leads to."""

import pickle
from dataclasses import replace

import cv2
import numpy as np
import pytest
import rasterio
import rasterio.shutil
import shapely
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st

from geodet.errors import InputError
from geodet.imagery import jpeg, strips
from geodet.imagery.grid import Tiling, plan_grid, plan_tasks
from geodet.imagery.read import read_picture, read_task, read_window
from tests.imagery.made import JPEG, TILING, assessed_share, images_of, land, north_up, pixels_of, save, scene_of


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    return scene_of(save(tmp_path_factory.mktemp("tiles") / "plain.tif"))


@given(
    size=st.tuples(st.integers(1, 3000), st.integers(1, 3000)),
    metres=st.tuples(st.floats(0.03, 1), st.floats(0.03, 1)),
    flips=st.tuples(st.booleans(), st.booleans()),
    transposed=st.booleans(),
    side=st.integers(1, 6),
)
def test_tiles_cover_a_scene_once_and_keep_their_overlap(scene, size, metres, flips, transposed, side):
    changes = {"width": size[0], "height": size[1], "metres": metres, "flips": flips, "transposed": transposed}
    scene = replace(scene, **changes)
    tiles = [tile for task in plan_tasks(scene, Tiling(0.5, 512, 32), side=side) for tile in task.tiles]
    outlines = [tile.outline for tile in tiles]
    assert sorted(tile.number for tile in tiles) == list(range(len(tiles)))
    assert shapely.area(outlines).sum() == pytest.approx(scene.outline.area)
    assert shapely.union_all(outlines).area == pytest.approx(scene.outline.area)
    assert shapely.total_bounds(outlines) == pytest.approx(scene.outline.bounds, abs=1e-6)
    assert len({(tile.width, tile.height) for tile in tiles}) == 1
    for tile in tiles:
        margins = abs(np.array(tile.core) - (0, 0, tile.width, tile.height))
        assert max(tile.width, tile.height) <= 512
        assert all(margin >= 31 if seam else margin == 0 for margin, seam in zip(margins, tile.seams, strict=True))


@pytest.mark.parametrize("metres", [0.05, 0.14, 0.3, 0.49, 0.9])
@pytest.mark.parametrize("layout", [{}, JPEG, JPEG | {"overviews": [2, 4]}], ids=["strips", "jpeg", "overviews"])
def test_a_mark_is_read_where_it_lies(tmp_path, metres, layout):
    pixels = np.full((1403, 1501, 3), 60, np.uint8)
    pixels[1200:1300, 1000:1100] = 180
    transform = north_up(metres) @ Affine.rotation(100)
    scene = scene_of(save(tmp_path / "mark.tif", pixels, transform, **layout))
    tiles = [(image.pixels, image.tile.transform) for image in images_of(scene, Tiling(0.5, 1024, 200))]
    pictures = read_picture(scene, size=700), read_window(scene, (901, 1100, 1300, 1400), 2)
    marked = max(tiles, key=lambda tile: (tile[0] > 120).sum())
    for picture, to_crs in marked, *((picture.pixels, picture.transform) for picture in pictures):
        rows, columns = np.nonzero(picture[..., 0] > 70)
        centre = np.average([columns, rows], axis=1, weights=picture[rows, columns, 0] - 60) + 0.5
        assert to_crs @ tuple(centre) == pytest.approx(transform @ (1050, 1250), abs=0.6)


@pytest.mark.parametrize("metres", [0.5, 0.3, 0.16])
@pytest.mark.parametrize("layout", [{}, JPEG], ids=["strips", "jpeg"])
def test_pixels_do_not_depend_on_the_grouping(tmp_path, monkeypatch, metres, layout):
    monkeypatch.setattr(strips, "STRIP_PIXELS", 50_000)
    mask = np.tri(1100, 1000, 600, bool)
    scene = scene_of(save(tmp_path / "a.tif", land(1100, 1000), north_up(metres), mask=mask, **layout))
    together = images_of(scene, side=8)
    task = pickle.loads(pickle.dumps(plan_tasks(scene, TILING)[0]))
    assert len(together) > 1
    for image in together:
        (alone,) = read_task(task.only([image.tile.number]))
        assert np.array_equal(alone.pixels, image.pixels)
        assert np.array_equal(alone.valid, image.valid)


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("mirrored", [False, True])
def test_any_orientation_is_shown_north_up(tmp_path, scene, turns, mirrored):
    pixels, transform = land(), north_up()
    for _ in range(turns):
        pixels, transform = np.rot90(pixels), transform @ Affine(0, -1, pixels.shape[1], 1, 0, 0)
    if mirrored:
        pixels, transform = pixels[::-1], transform @ Affine(1, 0, 0, 0, -1, len(pixels))
    turned = scene_of(save(tmp_path / "turned.tif", pixels, transform))
    for image, expected in zip(images_of(turned), images_of(scene), strict=True):
        assert np.array_equal(image.pixels, expected.pixels)
        assert image.tile.transform.almost_equals(expected.tile.transform)
        assert (image.tile.seams, image.tile.core) == (expected.tile.seams, expected.tile.core)


def test_fine_detail_is_averaged_rather_than_picked(tmp_path):
    checks = (np.indices((700, 700)).sum(axis=0) % 2 * 100 + 50).astype(np.uint8)
    assert abs(pixels_of(save(tmp_path / "a.tif", np.dstack([checks] * 3), north_up(0.11))) - 100).max() <= 2


def test_the_smallest_overview_with_enough_pixels_is_read(tmp_path):
    scene = scene_of(save(tmp_path / "a.tif", land(), north_up(0.1), overviews=[2, 4, 8], tiled=True))
    assert plan_grid(scene, TILING).overview == 1


def test_a_striped_file_is_read_in_whole_rows(scene):
    assert [task.numbers for task in plan_tasks(scene, TILING, side=1)] == [(0, 1, 2), (3, 4, 5), (6, 7, 8)]


@pytest.mark.parametrize("layout", [{}, {"tiled": False, "blockysize": 16}, {"jpegtablesmode": 0}])
def test_jpeg_gives_the_pixels_of_a_lossless_copy_and_nearly_those_when_large(tmp_path, monkeypatch, layout):
    path = save(tmp_path / "a.tif", cv2.resize(land(125, 150), (600, 500)), **JPEG | layout)
    rasterio.shutil.copy(path, tmp_path / "copy.tif", compress="deflate")
    copied = pixels_of(tmp_path / "copy.tif")
    assert np.array_equal(pixels_of(path), copied)
    monkeypatch.setattr(jpeg, "FAST_ABOVE_PIXELS", 0)
    assert abs(pixels_of(path) - copied).mean() < 1.5


@pytest.mark.parametrize("compression", ["JPEG", "DEFLATE", "NONE", "WEBP"])
def test_overviews_may_be_stored_unlike_their_image(tmp_path, compression):
    pixels = cv2.resize(land(250, 300), (1200, 1000), interpolation=cv2.INTER_CUBIC)
    options = {"driver": "COG", "compress": "jpeg", "blocksize": 256, "overview_compress": compression}
    exact = pixels_of(save(tmp_path / "exact.tif", pixels, north_up(0.25)))
    assert abs(pixels_of(save(tmp_path / "a.tif", pixels, north_up(0.25), **options)) - exact).mean() < 4


def test_overviews_without_the_mask_are_not_used(tmp_path):
    path = save(tmp_path / "a.tif", land(), north_up(0.25), overviews=[2])
    with rasterio.open(path, "r+") as raster:
        raster.write_mask(np.tri(500, 600, dtype=bool))
    assert assessed_share(scene_of(path)) == pytest.approx(np.tri(500, 600).mean(), abs=0.02)


def test_work_is_bounded_for_very_coarse_and_very_large_scenes(scene):
    assert len(plan_grid(replace(scene, metres=(1e5, 1e5)), TILING)) < 500
    with pytest.raises(InputError, match="several files"):
        plan_grid(replace(scene, width=10**7, height=10**7), TILING)


@pytest.mark.parametrize("fast_above", [0, jpeg.FAST_ABOVE_PIXELS])
def test_a_damaged_block_fails_only_the_tiles_that_need_it(tmp_path, monkeypatch, fast_above):
    monkeypatch.setattr(jpeg, "FAST_ABOVE_PIXELS", fast_above)
    path = save(tmp_path / "a.tif", **JPEG)
    content = bytearray(path.read_bytes())
    content[-3000:-1000] = bytes(2000)
    path.write_bytes(content)
    (task,) = plan_tasks(scene_of(path), TILING)
    assert len(list(read_task(task.only(range(6))))) == 6
    with pytest.raises(InputError, match="is damaged near column"):
        list(read_task(task))


def test_an_area_of_interest_keeps_only_the_tiles_that_meet_it(scene):
    west, _, _, north = scene.footprint.bounds
    corner = shapely.Point(west, north).buffer(0.0002)
    assert [task.numbers for task in plan_tasks(scene, TILING, corner)] == [(0,)]


def test_an_area_of_interest_is_found_beyond_the_antimeridian(tmp_path):
    scene = scene_of(save(tmp_path / "a.tif", land(), Affine(4.5e-6, 0, 179.9987, 0, -4.5e-6, 0), crs="EPSG:4326"))
    tasks = plan_tasks(scene, TILING, shapely.box(-179.999, -1, -179, 1))
    assert [task.numbers for task in tasks] == [(2,), (5,), (8,)]


def test_a_chip_stops_at_the_edge_of_the_scene(scene):
    picture = read_picture(scene, (499_950, 2_999_950, 500_050, 3_000_050), size=100)
    assert np.array_equal(picture.pixels, land()[:100, :100])
    assert picture.transform.almost_equals(north_up())


def test_a_window_is_reduced_alike_in_a_mirrored_file(tmp_path, scene):
    mirrored = scene_of(save(tmp_path / "a.tif", land()[::-1], north_up() @ Affine(1, 0, 0, 0, -1, 500)))
    expected = cv2.resize(land()[:99, 30:120], (30, 33), interpolation=cv2.INTER_AREA)
    for picture in read_window(scene, (31, -20, 119, 98), 3), read_window(mirrored, (31, 402, 119, 520), 3):
        assert np.array_equal(picture.pixels, expected)
        assert picture.transform.almost_equals(north_up(1.5, east=500_015))
        assert picture.valid is None
