"""Dark, hazy and cloudy imagery is restored from its ground; ordinary imagery is not touched. `-s` prints counts."""

import cv2
import numpy as np
import pytest
import rasterio
from affine import Affine
from rasterio.windows import Window

from geodet.imagery.grid import Tiling
from geodet.imagery.read import read_picture, read_window
from geodet.inference.detector import Detector
from geodet.inference.models import find_model
from tests.imagery.made import JPEG, assessed_share, images_of, land, north_up, save, scene_of

ONE_TILE = Tiling(0.5, 4096, 32)
SIDE = 768
ACROSS = np.linspace(0, 1, SIDE, dtype="float32")[None, :, None]


@pytest.fixture(scope="module")
def rubble(data):
    with rasterio.open(data / "scenes/joplin_after.tif") as raster:
        return raster.read(window=Window(1100, 700, SIDE, SIDE)).transpose(1, 2, 0).copy()


@pytest.fixture(scope="module")
def count_destroyed():
    detector = Detector(find_model("swift"))
    destroyed = detector.card.classes.index("destroyed")
    return lambda pixels: int((detector.detect([pixels[:SIDE, :SIDE]])[0].label == destroyed).sum())


def shown(path):
    (image,) = images_of(scene_of(path), ONE_TILE)
    return image.pixels


def as_bytes(values):
    return np.clip(values, 0, 255).astype("uint8")


def veiled(pixels, clear, airlight):
    return pixels * clear + (1 - clear) * np.float32(airlight)


def billows(random, width):
    """From 0 to 1."""
    return cv2.resize(random.random((6, 6), "float32"), (width, SIDE))[..., None].repeat(3, axis=2)


def degraded(rubble, random):
    """Any gain, haze and bit depth, with cloud or fill to the east."""
    gain = random.uniform(0.2, 1)
    clear = random.uniform(max(0.3, 0.2 / gain), 1) if random.random() < 0.6 else 1
    values = veiled(rubble, clear, random.uniform(190, 240) - random.uniform(0, 25, 3)) * gain
    share = random.uniform(0.05, 0.6)
    width = round(SIDE * share / (1 - share))
    dtype, scale = [("uint8", 1), ("uint8", 1), ("uint16", 5), ("uint16", 40), ("float32", 1e-3)][random.integers(5)]
    cloud_level = 225 if dtype == "uint8" else random.uniform(250, 1200)
    beside = cloud_level * (0.8 + 0.3 * billows(random, width))
    values = np.hstack([values, beside])
    values += random.normal(0, 0.5, values.shape)
    if random.random() < 0.4:
        values[:, SIDE:] = 0
    print(f"\ngain {gain:.2f}, clear {clear:.2f}, {dtype} x {scale}, {share:.0%} beside", end="")
    return (values * scale).astype(dtype)


@pytest.mark.parametrize("seed", range(24))
def test_gain_haze_depth_cloud_and_fill_keep_the_destroyed_buildings(tmp_path, rubble, count_destroyed, seed):
    path = save(tmp_path / "a.tif", degraded(rubble, np.random.default_rng(seed)))
    clean = count_destroyed(rubble)
    found = count_destroyed(shown(path))
    print(f": {found} of {clean}")
    assert clean > 20
    assert 0.8 * clean <= found <= 1.25 * clean
    scene = scene_of(path)
    assert assessed_share(scene, ONE_TILE) * scene.width / SIDE > 0.85


UNEVEN = {
    "smoke that thickens": lambda p: veiled(p, 1 - 0.75 * ACROSS, (215, 205, 190)),
    "haze over one half": lambda p: veiled(p, np.where(ACROSS > 0.4, 0.35, 1), 230),
    "one half dark": lambda p: p * np.where(ACROSS > 0.4, 0.2, 1),
}


@pytest.mark.parametrize("kind", UNEVEN)
def test_uneven_tones_are_restored_in_tiles_and_chips_alike(tmp_path, rubble, count_destroyed, kind):
    path = save(tmp_path / "a.tif", as_bytes(UNEVEN[kind](rubble)))
    tile = shown(path)
    assert count_destroyed(tile) >= 0.8 * count_destroyed(rubble)
    assert np.array_equal(tile[:, :100], as_bytes(UNEVEN[kind](rubble))[:, :100])
    chip = read_window(scene_of(path), (600, 400, 664, 464)).pixels
    assert abs(chip.astype(int) - tile[400:464, 600:664]).mean() < 4
    assert chip.std() > 0.6 * rubble[400:464, 600:664].std()


def test_glint_does_not_darken_16_bit_ground(tmp_path, rubble):
    radiance = rubble.astype("uint16") * 5 + np.random.default_rng(0).integers(150, 155, rubble.shape, "uint16")
    glinting = radiance.copy()
    glinting[cv2.resize(np.random.default_rng(0).random((96, 96)), (SIDE, SIDE)) > 0.85] = 30_000
    difference = shown(save(tmp_path / "a.tif", glinting)).astype(int) - shown(save(tmp_path / "b.tif", radiance))
    assert np.median(abs(difference)) <= 4


@pytest.mark.parametrize("sparse", [False, True])
def test_a_mostly_empty_16_bit_mosaic_is_stretched_by_its_ground(tmp_path, rubble, sparse):
    radiance = rubble.astype("uint16") * 5 + np.random.default_rng(0).integers(150, 155, rubble.shape, "uint16")
    mosaic = np.zeros((4200, 4200, 3), "uint16")
    mosaic[600:1100, 600:1100] = radiance[:500, :500]
    scene = scene_of(save(tmp_path / "a.tif", mosaic, tiled=True, sparse_ok=sparse))
    assert abs(read_window(scene, (600, 600, 1100, 1100)).pixels.astype(int) - rubble[:500, :500]).mean() < 20


def test_ordinary_imagery_is_left_exactly_as_it_is(data):
    paths = sorted((data / "xbd/val").glob("*.tif"))
    untouched = 0
    for path in paths:
        scene = scene_of(path)
        with rasterio.open(path) as raster:
            untouched += np.array_equal(read_window(scene, (0, 0, 1024, 1024)).pixels, raster.read().transpose(1, 2, 0))
    assert untouched == len(paths) > 0


def test_a_chip_of_one_white_roof_is_not_taken_for_haze(tmp_path):
    pixels = land()
    pixels[200:300, 200:300] = land(100, 100) // 3 + 150
    chip = read_window(scene_of(save(tmp_path / "a.tif", pixels)), (210, 210, 290, 290))
    assert np.array_equal(chip.pixels, pixels[210:290, 210:290])


EXPANSES = {"flood": (160, 130, 100), "dark water": (30, 40, 38), "forest": (45, 65, 40), "sand": (205, 180, 145)}


@pytest.mark.parametrize("kind", EXPANSES)
@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257)], ids=["8-bit", "16-bit"])
def test_a_hamlet_keeps_its_tones_in_an_expanse_that_seems_dark_or_hazy(tmp_path, kind, scale):
    ripples = cv2.resize(np.random.default_rng(0).normal(0, 7, (128, 128)), (2048, 2048), interpolation=cv2.INTER_CUBIC)
    pixels = as_bytes(ripples[..., None] + EXPANSES[kind])
    hamlet = np.s_[380:480, 380:480]
    pixels[hamlet] = land(100, 100)
    scene = scene_of(save(tmp_path / "a.tif", pixels * scale))
    assert scene.colour.restoration
    assert not any("grey" in note for note in scene.notes)
    assert np.array_equal(images_of(scene, ONE_TILE)[0].pixels[hamlet], pixels[hamlet])
    assert np.array_equal(read_window(scene, (380, 380, 480, 480)).pixels, pixels[hamlet])


def test_a_bright_green_field_is_not_taken_for_haze(tmp_path):
    field = as_bytes(land() * 0.3 + (100, 125, 50))
    assert np.array_equal(shown(save(tmp_path / "a.tif", field)), field)


def test_glint_does_not_keep_dark_ground_from_being_restored(tmp_path):
    dark = as_bytes(land() * 0.25)
    dark[cv2.resize(np.random.default_rng(0).random((60, 72)), (600, 500)) > 0.9] = 255
    assert np.median(shown(save(tmp_path / "a.tif", dark))) > 2 * np.median(dark)


def test_one_red_roof_is_not_taken_for_false_colour(tmp_path):
    pixels = land(300, 300)
    pixels[40:260, 40:260] = land(220, 220)[..., :1] // 3 + np.uint8([150, 50, 50])
    assert not scene_of(save(tmp_path / "a.tif", pixels, north_up(0.08))).notes


def test_tiles_and_pictures_share_a_stretch_and_a_turned_file_gets_the_same(tmp_path):
    hazy = as_bytes(land(512, 600) * 0.35 + 150)
    scene = scene_of(save(tmp_path / "a.tif", hazy))
    turned = scene_of(save(tmp_path / "b.tif", np.rot90(hazy), north_up() @ Affine(0, -1, 600, 1, 0, 0)))
    assert turned.colour.restoration == scene.colour.restoration
    assert "hazy" in scene.notes[0]
    assert np.array_equal(read_picture(scene, size=600).pixels, shown(tmp_path / "a.tif"))
    assert shown(tmp_path / "a.tif").std() > 2 * hazy.std()


@pytest.mark.parametrize("fill", [0, 255])
@pytest.mark.parametrize(("gain", "offset"), [(0.2, 0), (0.35, 150)])
def test_a_collar_is_still_found_once_tones_are_restored(tmp_path, fill, gain, offset):
    ground = np.tri(500, 600, 250, bool)
    pixels = as_bytes(np.where(ground[..., None], land() * gain + offset, fill))
    assert assessed_share(scene_of(save(tmp_path / "a.tif", pixels))) == pytest.approx(ground.mean(), abs=0.02)


def noise(level, spread):
    return np.random.default_rng(0).normal(level, spread, (500, 600, 3))


UNJUDGEABLE = {
    "grey": lambda: as_bytes(noise(128, 0)),
    "green": lambda: as_bytes(noise((60, 120, 70), 0)),
    "noise": lambda: as_bytes(noise(128, 8)),
    "16-bit noise": lambda: noise(900, 5).astype("uint16"),
    "night": lambda: as_bytes(land() * 0.02 + noise(4, 1)),
    "fog": lambda: as_bytes(veiled(land(), 0.04, 220)),
    "blown out": lambda: as_bytes(land() * 4.0),
}


@pytest.mark.parametrize("kind", UNJUDGEABLE)
@pytest.mark.parametrize("layout", [{}, JPEG], ids=["plain", "jpeg"])
def test_ground_that_cannot_be_judged_is_not_assessed(tmp_path, kind, layout):
    pixels = UNJUDGEABLE[kind]()
    path = save(tmp_path / "a.tif", pixels, **layout if pixels.dtype == "uint8" else {})
    assert assessed_share(scene_of(path), ONE_TILE) < (0.1 if kind == "blown out" else 0.01)


@pytest.mark.parametrize("kind", ["grey", "green", "night", "fog", "blown out"])
def test_nor_is_it_beside_good_ground(tmp_path, kind):
    path = save(tmp_path / "a.tif", np.hstack([land(), UNJUDGEABLE[kind]()]))
    assert assessed_share(scene_of(path), ONE_TILE) == pytest.approx(0.5, abs=0.06)


def test_grey_and_false_colour_get_a_note(tmp_path, data, rubble):
    def notes(*bands):
        return " ".join(scene_of(save(tmp_path / "a.tif", np.dstack(bands), **JPEG)).notes)

    with rasterio.open(data / "rasters/naip_nir_tagged_alpha.tif") as raster:
        red, green, blue, infrared = raster.read()
    assert "false colour" in notes(infrared, red, green)
    assert "colour" not in notes(red, green, blue)
    with rasterio.open(data / "xbd/val/hurricane-harvey_00000023.tif") as raster:
        red, green, blue = raster.read()
    infrared = as_bytes(np.maximum(red, green) + 3 * (2.0 * green - red - blue).clip(0))
    assert "false colour" in notes(infrared, red, green)
    assert "is grey" in notes(*[rubble[..., 1]] * 3)
    assert not notes(rubble)
