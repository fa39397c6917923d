"""The awkward real files, against the table that comes with them."""

import csv
import json

import pytest

from geodet.errors import InputError
from geodet.imagery.grid import Tiling
from tests.imagery.made import assessed_share, images_of, scene_of

MODEL = Tiling(0.5, 1024, 32)
WORDS = {
    "too coarse": "too coarse",
    "one band": "one band",
    "no valid pixels": "no valid pixels",
    "not georeferenced": "not georeferenced",
    "not colour imagery": "not colour imagery",
    "palette": "palette",
    "no CRS;": "no CRS",
    "GCP only": "GCPs",
}


def test_every_file_behaves_as_the_table_says(data, subtests):
    with (data / "rasters/EXPECTED.tsv").open() as table:
        rows = [row for row in csv.DictReader(table, delimiter="\t") if row["behaviour"] in {"process", "refuse"}]
    assert len(rows) > 30
    for row in rows:
        with subtests.test(row["file"]):
            path = data / "rasters" / row["file"]
            if row["behaviour"] == "process":
                scene = scene_of(path)
                assert scene.metres == pytest.approx([float(m) for m in row["ground_res_m"].split("x")], abs=0.002)
                assert not all(image.empty for image in images_of(scene, MODEL))
                continue
            with pytest.raises(InputError) as refusal:
                scene_of(path)
            causes = [said for note, said in WORDS.items() if note in row["cause_or_note"] + ";"]
            assert any(cause in refusal.value.cause for cause in causes), refusal.value
            assert refusal.value.where == str(path)


@pytest.mark.parametrize(
    ("name", "least", "most"),
    [
        ("hro_rgb_ext_overviews.tif", 1, 1),
        ("hro_alpha.tif", 0.84, 0.89),
        ("hro_internal_mask.tif", 0.95, 0.98),
        ("hro_nodata0.tif", 0.95, 0.98),
        ("oam_black_collar_3395.tif", 0.79, 0.83),
        ("neon_nodata255.tif", 1, 1),
        ("naip_nir_tagged_alpha.tif", 1, 1),
        ("clouds_4326.tif", 0, 0.1),
        ("noaa_eri_nashville_tenth.tif", 0.88, 0.92),
        ("maxar_ard_visual_tenth.tif", 0.03, 0.05),
    ],
)
def test_assessed_share(data, name, least, most):
    scene = scene_of(data / "rasters" / name, allow_coarse=True)
    assert least <= round(assessed_share(scene, Tiling(max(0.5, *scene.metres), 1024, 32)), 4) <= most


def test_a_cog_lies_where_its_original_does(data):
    original, cog = (scene_of(data / "rasters" / name) for name in ("hro_rgb_ext_overviews.tif", "hro_ycbcr_cog.tif"))
    assert cog.footprint.equals_exact(original.footprint, 1e-8)


def test_feet_are_reported_as_metres(data):
    with pytest.raises(InputError, match=r"1\.52 m"):
        scene_of(data / "rasters/stateplane_feet.tif")


def test_a_world_file_with_a_given_crs_lands_on_the_stadium(data):
    scene = scene_of(data / "rasters/worldfile_feet_no_crs.jpg", crs="EPSG:2992")
    assert scene.footprint.centroid.coords[0] == pytest.approx((-123.068, 44.057), abs=0.003)
    assert assessed_share(scene, MODEL) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("name", ["webp_water_3857.tif", "jp2_rgb_world.jp2", "south_up_rgb.tif", "bgra_uint16.tif"])
def test_coarse_files_decode_when_forced(data, name):
    scene = scene_of(data / "rasters" / name, allow_coarse=True)
    assert any(image.pixels.any() for image in images_of(scene, Tiling(max(scene.metres), 1024, 0)))


def test_band_tags_and_a_16_bit_alpha_are_understood(data):
    scene = scene_of(data / "rasters/bgra_uint16.tif", allow_coarse=True)
    assert (scene.bands, scene.colour.alpha) == ((3, 2, 1), 4)


def test_one_band_is_stretched_when_chosen(data):
    (image,) = images_of(scene_of(data / "rasters/pan_uint16.tif", bands=(1, 1, 1)), MODEL)
    assert 50 < image.pixels.mean() < 180
    assert image.valid is None


def test_inspect_gives_a_bbox_across_the_antimeridian(data, cli):
    done = cli("inspect", data / "rasters/antimeridian_utm60.tif", "--bands", "1,1,1", "--allow-coarse", "--json")
    west, south, east, north = json.loads(done.stdout)["scenes"][0]["bbox"]
    assert 170 < west < 180 and -180 < east < -170 and south < north
