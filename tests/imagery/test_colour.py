"""Bands, stretches, and what counts as ground."""

import cv2
import numpy as np
import pytest

from geodet.errors import InputError
from geodet.imagery.grid import Tiling
from tests.imagery.made import JPEG, assessed_share, images_of, land, pixels_of, save, scene_of

ONE_TILE = Tiling(0.5, 1024, 32)
RGB = ["red", "green", "blue"]
GROUND = np.tri(500, 600, 250, bool)


def read(path, **options):
    (image,) = images_of(scene_of(path, **options), ONE_TILE)
    return image


@pytest.mark.parametrize("darkening", [1, 4])
@pytest.mark.parametrize(
    ("dtype", "gain"),
    [
        *(("uint16", gain) for gain in (257, 256, 16, 8, 1)),
        ("int16", 4),
        ("uint32", 1),
        ("float32", 1),
        ("float64", 1 / 255),
    ],
)
def test_8_bit_imagery_in_a_wider_type_is_read_as_if_it_were_bytes(tmp_path, dtype, gain, darkening):
    pixels = land() // darkening
    as_bytes = pixels if darkening == 1 else read(save(tmp_path / "bytes.tif", pixels)).pixels
    wide = read(save(tmp_path / "a.tif", pixels.astype(dtype) * gain)).pixels
    assert abs(wide.astype(int) - as_bytes).max() <= (0 if darkening == 1 else 1)


def test_16_bit_imagery_made_for_display_keeps_its_tones(tmp_path):
    pixels = land().astype("uint16") * 257 + np.random.default_rng(0).integers(0, 100, (500, 600, 3), "uint16")
    assert np.array_equal(read(save(tmp_path / "a.tif", pixels)).pixels, land())


def test_raw_radiance_gets_one_stretch_for_the_scene(tmp_path):
    pixels = land().astype("uint16") * 3 + 200 + np.random.default_rng(0).integers(0, 3, (500, 600, 3), "uint16")
    pixels[:, 300:] //= 2
    pixels[240:250, 290:300] = 16000
    tiles = pixels_of(save(tmp_path / "a.tif", pixels))
    assert 120 < tiles[0].mean() < 200
    assert tiles[2].mean() < tiles[0].mean() * 0.6


def test_band_order_comes_from_tags_or_the_user(tmp_path):
    tagged = save(tmp_path / "tagged.tif", land()[..., ::-1], colours=RGB[::-1], photometric="minisblack")
    untagged = save(tmp_path / "untagged.tif", land()[..., ::-1], photometric="minisblack")
    assert np.array_equal(read(tagged).pixels, land())
    assert np.array_equal(read(untagged, bands=(3, 2, 1)).pixels, land())
    assert "--bands" in scene_of(untagged).notes[0]
    with pytest.raises(InputError, match="has bands 1 to 3 only"):
        scene_of(tagged, bands=(4, 3, 2))


def test_many_unnamed_bands_are_not_guessed(tmp_path):
    with pytest.raises(InputError, match="6 unnamed bands"):
        scene_of(save(tmp_path / "a.tif", np.dstack([land(), land()])))


def filled(value, dtype="uint8"):
    return np.where(GROUND[..., None], land(), value).astype(dtype)


EMPTY_CORNERS = {
    "mask": lambda path: save(path, mask=GROUND),
    "jpeg mask": lambda path: save(path, mask=GROUND, **JPEG),
    "alpha": lambda path: save(path, np.dstack([land(), GROUND * np.uint8(255)])),
    "16-bit alpha of 255": lambda path: save(path, np.dstack([land(), GROUND * 255]).astype("uint16")),
    "nodata 0": lambda path: save(path, filled(0), nodata=0),
    "nodata 255": lambda path: save(path, filled(255), nodata=255),
    "nodata -9999": lambda path: save(path, filled(-9999.0, "float32"), nodata=-9999),
    "NaN": lambda path: save(path, filled(np.nan, "float32")),
    "black": lambda path: save(path, filled(0)),
    "white": lambda path: save(path, filled(255)),
    "noisy black": lambda path: save(path, filled(0), jpeg_quality=50, **JPEG),
    "noisy white": lambda path: save(path, filled(255), jpeg_quality=50, **JPEG),
    "16-bit black": lambda path: save(path, filled(0, "uint16") * 16),
}


@pytest.mark.parametrize("kind", EMPTY_CORNERS)
def test_an_empty_corner_is_not_assessed(tmp_path, kind):
    path = EMPTY_CORNERS[kind](tmp_path / "a.tif")
    assert assessed_share(scene_of(path)) == pytest.approx(GROUND.mean(), abs=0.01)
    assert read(path).shows(np.array([[500.0, 10, 540, 50], [10, 400, 50, 440]])).tolist() == [False, True]


def test_a_collar_is_told_from_the_dark_water_beside_it(tmp_path):
    pixels = filled(0)
    water = GROUND & ~np.tri(500, 600, 200, bool)
    pixels[water] = pixels[water] // 24 + 3
    path = save(tmp_path / "a.tif", pixels)
    assert assessed_share(scene_of(path)) == pytest.approx(GROUND.mean(), abs=0.04)


def test_a_tile_inside_the_collar_is_empty(tmp_path):
    pixels = land()
    pixels[:, 300:] = 0
    assert [image.empty for image in images_of(scene_of(save(tmp_path / "a.tif", pixels)))[:3]] == [False, False, True]


@pytest.mark.parametrize("nodata", [None, 255])
def test_white_roofs_and_shadows_are_ground(tmp_path, nodata):
    pixels = land()
    pixels[200:280, 200:280] = 255
    pixels[400:440, :30] = 0
    pixels[:60, 100:400] //= 24
    image = read(save(tmp_path / "a.tif", pixels, nodata=nodata))
    assert image.valid is None
    assert np.array_equal(image.pixels, pixels)


def test_a_white_warehouse_on_the_edge_is_not_a_collar(tmp_path):
    pixels = land()
    pixels[:120, 150:450] = 255
    assert assessed_share(scene_of(save(tmp_path / "a.tif", pixels))) == pytest.approx(1)


def test_nodata_in_one_band_alone_is_ground(tmp_path):
    assert read(save(tmp_path / "a.tif", land() * np.uint8([1, 1, 0]), nodata=0)).valid is None


def test_near_infrared_tagged_as_alpha_hides_nothing(tmp_path):
    infrared = land(seed=1)[..., 0] * GROUND
    assert read(save(tmp_path / "a.tif", np.dstack([land(), infrared]), colours=[*RGB, "alpha"])).valid is None


def test_cloud_is_not_assessed_but_calm_water_is(tmp_path):
    cloudy, watery = land(), land()
    billows = np.random.default_rng(0).integers(120, 220, (4, 3), np.uint8)
    cloudy[:, :300] = cv2.resize(billows, (300, 500), interpolation=cv2.INTER_CUBIC)[..., None]
    watery[:, :300] = np.uint8([40, 70, 80]) + land(seed=1)[:, :300, :1] // 32
    assert assessed_share(scene_of(save(tmp_path / "a.tif", cloudy)), ONE_TILE) == pytest.approx(0.5, abs=0.03)
    assert assessed_share(scene_of(save(tmp_path / "b.tif", watery)), ONE_TILE) == pytest.approx(1)
    assert read(tmp_path / "a.tif").valid is None


def test_a_sliver_of_imagery_is_found_and_stretched(tmp_path):
    pixels = np.zeros((500, 600, 3), "uint16")
    pixels[:, :20] = land()[:, :20].astype("uint16") * 257
    assert np.array_equal(read(save(tmp_path / "a.tif", pixels, nodata=0)).pixels[:, :20], land()[:, :20])
