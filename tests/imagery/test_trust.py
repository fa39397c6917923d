"""What a file says of itself is checked: its overviews, its band names, its gaps, and that it stays the same."""

import os
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from rasterio.enums import Resampling
from rasterio.windows import Window

from geodet.errors import InputError
from geodet.imagery import jpeg
from geodet.imagery.gdal import block_extent
from geodet.imagery.grid import Tiling, plan_tasks
from tests.imagery.made import JPEG, TILING, UTM, assessed_share, images_of, land, north_up, pixels_of, save, scene_of

FINE = north_up(0.125)


def town(seed=0):
    return land(250, 300, seed).repeat(4, axis=0).repeat(4, axis=1)


def test_overviews_of_an_earlier_picture_are_not_used(tmp_path):
    with rasterio.Env(TIFF_USE_OVR=True), rasterio.open(save(tmp_path / "a.tif", town(1), FINE), "r+") as raster:
        raster.build_overviews([2, 4])
    shutil.copy(save(tmp_path / "new.tif", town(), FINE), tmp_path / "a.tif")
    assert np.array_equal(pixels_of(tmp_path / "a.tif"), pixels_of(tmp_path / "new.tif"))
    assert "overviews disagree" in scene_of(tmp_path / "a.tif").notes[-1]


def test_nor_are_those_of_a_mosaic_that_was_patched_since(tmp_path):
    path = save(tmp_path / "a.tif", town(), FINE, overviews=[2, 4], tiled=True)
    with rasterio.open(path, "r+") as raster:
        raster.write(town(1)[:400, :400].transpose(2, 0, 1), window=Window(800, 600, 400, 400))
    assert scene_of(path).storage.overviews == ()


@pytest.mark.parametrize("resampling", ["nearest", "average", "cubic", "gauss", "mode"])
def test_true_overviews_are_used_however_they_were_made(tmp_path, data, resampling):
    with rasterio.open(data / "scenes/banepa.tif") as raster:
        pixels = raster.read([1, 2, 3], window=Window(0, 0, 1203, 1101)).transpose(1, 2, 0)
    with rasterio.open(save(tmp_path / "a.tif", pixels, FINE, jpeg_quality=60, **JPEG), "r+") as raster:
        raster.build_overviews([2, 4], Resampling[resampling])
    assert scene_of(tmp_path / "a.tif").storage.overviews == (2, 4)


def named(path, *names):
    with rasterio.open(save(path, np.dstack([land(), land()])[..., : len(names)]), "r+") as raster:
        raster.descriptions = names
    return path


@pytest.mark.parametrize(
    "names",
    [("Green", "Red", "RedEdge", "NIR"), ("NIR", "Red", "Green"), ("near infrared", "red_650", "Band 3 (green)")],
)
def test_bands_whose_names_lack_a_colour_are_refused(tmp_path, names):
    with pytest.raises(InputError, match="has no blue band"):
        scene_of(named(tmp_path / "a.tif", *names))
    assert scene_of(tmp_path / "a.tif", bands=(2, 1, 1)).bands == (2, 1, 1)


@pytest.mark.parametrize(
    ("names", "bands"),
    [
        (("Blue", "Green", "Red"), (3, 2, 1)),
        (("B", "G", "R", "NIR"), (3, 2, 1)),
        (("Coastal Blue", "Blue", "Green", "Red edge", "Red"), (5, 3, 2)),
        (("B1", "B2", "B3"), (1, 2, 3)),
        (("", "", "", "NIR"), (1, 2, 3)),
    ],
)
def test_band_names_outrank_the_tags_that_gdal_writes_by_default(tmp_path, names, bands):
    assert scene_of(named(tmp_path / "a.tif", *names)).bands == bands


def test_nodata_values_are_not_assessed(tmp_path):
    ground = np.tri(500, 600, 250, bool)
    ground[100:130, 100:130] = False
    pixels = np.where(ground[..., None], land(), np.uint8([255, 0, 255]))
    scene = scene_of(save(tmp_path / "a.tif", pixels, tags={"NODATA_VALUES": "255 0 255"}))
    assert assessed_share(scene) == pytest.approx(ground.mean(), abs=0.002)


@pytest.mark.parametrize(
    "change",
    [{"pixels": land(seed=1)}, {"transform": north_up(east=501_000)}, {"pixels": land(width=700)}],
    ids=["pixels", "place", "size"],
)
def test_a_file_that_is_replaced_after_planning_fails(tmp_path, change):
    scene = scene_of(save(tmp_path / "a.tif"))
    save(tmp_path / "a.tif", **change)
    with pytest.raises(InputError, match="has changed since the run began"):
        images_of(scene)


def test_a_copy_is_the_same_scene_and_another_picture_is_not(tmp_path):
    scene = scene_of(save(tmp_path / "a.tif"))
    os.utime(tmp_path / "a.tif", (0, 0))
    assert len(images_of(scene)) == 9
    copy = scene_of(shutil.copy(tmp_path / "a.tif", tmp_path / "b.tif"), bands=(3, 2, 1), crs="EPSG:32618")
    assert copy.scene_id == scene.scene_id
    assert scene_of(save(tmp_path / "a.tif", land(seed=1))).scene_id != scene.scene_id
    assert scene_of(save(tmp_path / "a.tif", land(), north_up(east=501_000))).scene_id != scene.scene_id


def test_only_the_stored_part_of_a_sparse_tiff_is_planned(tmp_path):
    layout = {"tiled": True, "sparse_ok": True, "crs": UTM, "transform": north_up(), "dtype": "uint8"}
    with rasterio.open(tmp_path / "a.tif", "w", "GTiff", 40_000, 30_000, 3, **layout) as raster:
        for left, top in (1000, 1000), (33_000, 21_000):
            raster.write(land().transpose(2, 0, 1) // 4, window=Window(left, top, 600, 500))
    scene = scene_of(tmp_path / "a.tif")
    images = images_of(scene, Tiling(0.5, 1024, 32))
    assert len(images) <= 8
    assert sum(image.ground.area for image in images) == pytest.approx(2 * 300 * 250, rel=0.03)
    assert scene.colour.restoration


def test_only_the_tiles_of_an_mbtiles_file_are_planned_whatever_its_bounds(tmp_path):
    path = tmp_path / "a.mbtiles"
    rasterio.shutil.copy(save(tmp_path / "a.tif"), path, driver="MBTiles")
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE metadata SET value = '-180,-85,180,85' WHERE name = 'bounds'")
        database.execute("INSERT INTO tiles SELECT zoom_level, tile_column + 60, tile_row + 60, tile_data FROM tiles")
    scene = scene_of(path)
    assert sum(len(task.numbers) for task in plan_tasks(scene, TILING)) < 80
    assert assessed_share(scene) * scene.area_m2 == pytest.approx(2 * 300 * 250, rel=0.03)


def replace_only_block(path, change):
    with rasterio.open(path) as raster:
        start, stop = block_extent(raster, 0, 0)
    content = path.read_bytes()
    block = change(content[start:])
    old_size = (stop - start).to_bytes(4, "little")
    assert stop == len(content) and content[:start].count(old_size) == 1
    path.write_bytes(content[:start].replace(old_size, len(block).to_bytes(4, "little")) + block)


@pytest.mark.parametrize("fast_above", [0, jpeg.FAST_ABOVE_PIXELS])
@pytest.mark.parametrize("padding", [bytes(9), bytes(300), b"\xff" * 40])
def test_a_jpeg_block_with_padding_is_read(tmp_path, monkeypatch, padding, fast_above):
    monkeypatch.setattr(jpeg, "FAST_ABOVE_PIXELS", fast_above)
    path = save(tmp_path / "a.tif", land(128, 128), **JPEG)
    expected = pixels_of(path)
    replace_only_block(path, lambda block: block[:-2] + padding + block[-2:])
    assert np.array_equal(pixels_of(path), expected)


def test_12_bit_jpeg_blocks_are_read_or_refused_for_what_they_are(tmp_path):
    """This GDAL writes them only as a JPEG file, which is put in the place of an 8-bit TIFF's one block."""
    pixels = town()[:256, :256]
    rasterio.shutil.copy(save(tmp_path / "deep.tif", pixels.astype("uint16") * 16), tmp_path / "a.jpg", driver="JPEG")
    block = (tmp_path / "a.jpg").read_bytes()
    path = save(tmp_path / "a.tif", pixels, **JPEG | {"blockxsize": 256, "blockysize": 256})
    replace_only_block(path, lambda _: block)
    path.write_bytes(path.read_bytes().replace(b"\x08\0" * 3, b"\x0c\0" * 3, 1))  # Bits per sample.
    try:
        difference = abs(pixels_of(path) - pixels).mean()
    except InputError as error:
        assert "12-bit JPEG" in error.cause and "gdal_translate" in error.fix
    else:
        assert difference < 8
