"""Finding, checking and sorting local inputs."""

import datetime as dt
import json
import os
import shutil
import sys

import numpy as np
import pytest
import rasterio
from affine import Affine

from geodet.errors import InputError
from geodet.imagery.delivery import open_delivery
from geodet.imagery.grid import Tiling
from geodet.imagery.scene import SceneOptions
from tests.imagery.made import JPEG, images_of, land, north_up, pixels_of, save, scene_of, vrt

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


def sort(*inputs, aoi=None, **options):
    """The names of the scenes, the skipped and the failed."""
    delivery = open_delivery([str(text) for text in inputs], SceneOptions(**options), aoi)
    names = [[error.where.rpartition("/")[2] for error in errors] for errors in (delivery.skipped, delivery.failed)]
    return [scene.name for scene in delivery.scenes], *names


@pytest.fixture
def flight(tmp_path):
    save(tmp_path / "a.tif")
    save(tmp_path / "b.TIF", land(seed=1), north_up(east=500_300))
    return tmp_path


def test_what_shows_no_ground_is_skipped(flight):
    save(flight / "extra/surface.tif", land()[..., 0].astype("float32"))
    save(flight / "extra/valid.tif", np.tri(500, 600, dtype="uint8"))
    save(flight / "extra/x_dsm.tif", land()[..., 0].astype("uint16"))
    save(flight / "mosaic.tif", land(), north_up(5))
    save(flight / "thumb.png", land(), Affine.identity(), driver="PNG", crs=None)
    (flight / "._a.tif").write_bytes(b"left by macOS")
    (flight / "readme.txt").write_text("notes")
    assert sort(flight) == (
        ["a.tif", "b.TIF"],
        ["surface.tif", "valid.tif", "x_dsm.tif", "mosaic.tif", "thumb.png"],
        [],
    )


def test_what_may_show_ground_fails(flight):
    (flight / "broken.tif").write_bytes(b"<html>Not found</html>")
    save(flight / "elsewhere.tif", land(), north_up(5, east=600_000))
    (flight / "empty.tif").touch()
    save(flight / "grey.tif", land()[..., 0])
    save(flight / "lost.tif", crs=None)
    failed = ["broken.tif", "elsewhere.tif", "empty.tif", "grey.tif", "lost.tif", "missing.tif"]
    assert sort(flight, flight / "missing.tif") == (["a.tif", "b.TIF"], [], failed)


def test_a_file_reached_twice_is_one_scene(flight):
    (flight / "loop").symlink_to(flight)
    assert sort(flight, flight / "a.tif", flight / "*.tif", flight / "a.tif.ovr") == (["a.tif", "b.TIF"], [], [])


def test_patterns_and_names_that_look_like_them(flight):
    odd = save(flight / "deep/site [1] é!.tif")
    assert sort(flight / "**/*.tif")[0] == ["a.tif", odd.name]
    assert sort(odd)[0] == [odd.name]


def test_files_of_one_name_are_told_apart(tmp_path):
    for folder in "ab":
        save(tmp_path / folder / "2024/visual.tif")
    assert sort(tmp_path)[0] == ["a/2024/visual.tif", "b/2024/visual.tif"]


def test_a_vrt_beside_its_tiles_does_not_double_them(flight):
    mosaic = vrt(flight / "all.vrt", ["a.tif", "b.TIF"])
    assert sort(flight) == (["a.tif", "b.TIF"], ["all.vrt"], [])
    (image,) = images_of(scene_of(mosaic), Tiling(0.5, 2048, 0))
    assert np.array_equal(image.pixels, np.hstack([land(), land(seed=1)]))


def test_a_vrt_is_used_where_its_tiles_cannot_be(flight):
    save(flight / "a.tif", crs=None)
    vrt(flight / "all.vrt", ["a.tif", "b.TIF"])
    assert sort(flight) == (["all.vrt"], ["a.tif", "b.TIF"], [])


def test_a_missing_part_of_a_vrt_is_a_failure(flight):
    with pytest.raises(InputError, match=r"gone\.tif"):
        pixels_of(vrt(flight / "all.vrt", ["a.tif", "gone.tif"]))


def test_scenes_outside_the_area_of_interest_are_skipped(flight):
    aoi = scene_of(flight / "a.tif").footprint.centroid.buffer(0.0001)
    assert sort(flight, aoi=aoi) == (["a.tif"], ["b.TIF"], [])


@pytest.mark.parametrize("text", ["", "ftp://me:secret@127.0.0.1/a.tif", "too long" * 40])
def test_an_input_that_names_nothing_readable(flight, monkeypatch, text):
    monkeypatch.chdir(flight)
    (error,) = open_delivery([text], SceneOptions()).failed
    assert "secret" not in str(error)


def test_with_nothing_usable_one_error_says_why(tmp_path):
    with pytest.raises(InputError, match="holds no imagery"):
        open_delivery([str(tmp_path)], SceneOptions()).require_scenes()


@pytest.mark.parametrize("kept", [0.5, 0.99])
@pytest.mark.parametrize("layout", [{}, JPEG, JPEG | {"overviews": [2, 4]}, {"driver": "COG"}, {"interleave": "band"}])
def test_a_truncated_file_is_refused_before_any_tile_is_read(tmp_path, layout, kept):
    path = save(tmp_path / "a.tif", **layout)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(InputError, match="Copy or download it again"):
        scene_of(path)


@pytest.mark.parametrize("driver", ["JPEG", "PNG", "JP2OpenJPEG"])
def test_other_truncated_formats_never_pass_as_whole(tmp_path, driver):
    path = save(tmp_path / "a.img", driver=driver)
    assert pixels_of(path).size
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match="Copy or download it again"):
        pixels_of(path)


@pytest.mark.parametrize(
    ("crs", "transform", "metres"),
    [
        ("EPSG:3857", north_up(1, 0, 8_399_738), (0.501, 0.5)),
        ("EPSG:2236", north_up(2, 650_000, 900_000), (0.61, 0.61)),
        ("EPSG:4326", north_up(5e-6, 10, 60), (0.279, 0.557)),
        ("EPSG:32617+5703", north_up() @ Affine.rotation(30), (0.5, 0.5)),
    ],
)
def test_pixels_are_measured_on_the_ground(tmp_path, crs, transform, metres):
    scene = scene_of(save(tmp_path / "a.tif", land(), transform, crs=crs))
    assert scene.metres == pytest.approx(metres, abs=0.002)
    assert scene.area_m2 == pytest.approx(500 * 600 * np.prod(metres), rel=0.01)


@pytest.mark.parametrize("crs", ["EPSG:4326", "nonsense", 'LOCAL_CS["site",UNIT["metre",1]]'])
def test_a_crs_that_cannot_be_right_is_refused(tmp_path, crs):
    with pytest.raises(InputError, match="--crs"):
        scene_of(save(tmp_path / "a.tif"), crs=crs)


def test_the_date_comes_from_the_user_or_a_tag_or_is_unknown(tmp_path):
    tagged = save(tmp_path / "a.tif", tags={"TIFFTAG_DATETIME": "2018:10:13 16:48:15"})
    assert scene_of(tagged).datetime == dt.datetime(2018, 10, 13, 16, 48, 15, tzinfo=dt.UTC)
    assert scene_of(tagged, datetime=dt.datetime(2020, 1, 1)).datetime == dt.datetime(2020, 1, 1, tzinfo=dt.UTC)
    assert scene_of(save(tmp_path / "b.tif", tags={"TIFFTAG_DATETIME": "0000:00:00 00:00:00"})).datetime is None


def test_the_fingerprint_follows_the_file_its_sources_and_the_corrections(flight):
    mosaic = vrt(flight / "all.vrt", ["a.tif"])
    first = scene_of(mosaic).fingerprint
    assert scene_of(mosaic).fingerprint == first
    assert scene_of(mosaic, bands=(3, 2, 1)).fingerprint != first
    save(flight / "a.tif", land(seed=2))
    assert scene_of(mosaic).fingerprint != first


def test_an_untrusted_vrt_is_refused_under_any_name(flight):
    with pytest.raises(InputError, match="not a self-contained image"):
        scene_of(vrt(flight / "x.tif", ["a.tif"]), untrusted=True)


def test_an_untrusted_file_is_not_led_to_another_by_its_overviews(flight):
    fine = save(flight / "x.tif", land(1000, 1200, seed=5), north_up(0.25))
    own = pixels_of(fine)
    vrt(flight / "x.tif.ovr", ["a.tif"])
    assert scene_of(fine).storage.files
    assert not scene_of(fine, untrusted=True).storage.files
    assert np.array_equal(pixels_of(fine, untrusted=True), own)
    shutil.move(flight / "x.tif.ovr", flight / "other.vrt")
    with rasterio.open(fine, "r+") as raster:
        raster.update_tags(ns="OVERVIEWS", OVERVIEW_FILE=str(flight / "other.vrt"))
    with pytest.raises(InputError, match="names another file"):
        scene_of(fine, untrusted=True)


def test_inspect_describes_each_file_and_says_what_is_wrong(flight, cli):
    save(flight / "lost.tif", crs=None)
    text = cli("inspect", flight, status=3).stdout
    assert "a.tif  EPSG:32617  600 x 500  0.500 x 0.500  1,2,3  unknown  0.075" in text
    assert "lost.tif: has no CRS" in text and "--crs" in text
    report = json.loads(cli("inspect", flight, "--crs", "32617", "--datetime", "2024-09-28", "--json").stdout)
    assert [scene["datetime"] for scene in report["scenes"]] == ["2024-09-28T00:00:00+00:00"] * 3


def test_the_bands_behind_a_visual_image_are_skipped_only_beside_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "1-visual.tif")
    save(tmp_path / "1-ms.tif", np.dstack([land()] * 3)[..., :8].astype("uint16"), north_up(2))
    for name in "1-pan.tif", "2-pan.tif":
        save(tmp_path / name, land()[..., 0].astype("uint16"))
    assert sort(".") == (["1-visual.tif"], ["1-ms.tif", "1-pan.tif"], ["2-pan.tif"])


def test_results_are_passed_over_but_hide_no_imagery(flight):
    save(flight / "out/run/preview.png", land(), Affine.identity(), driver="PNG", crs=None)
    for folder in flight, flight / "out/run":
        (folder / "detections.geojson").touch()
        (folder / "item.json").touch()
    assert sort(flight) == (["a.tif", "b.TIF"], [], [])


def test_imagery_that_is_still_packed_or_downloading_fails(flight):
    for name in "a.tif.zip", "c.tif.zip", "d.tif.crdownload", "index.zip":
        (flight / name).touch()
    assert sort(flight) == (["a.tif", "b.TIF"], [], ["c.tif.zip", "d.tif.crdownload"])


def test_brackets_in_a_pattern_are_first_taken_as_written(flight):
    save(flight / "day [1]/c.tif")
    save(flight / "day 1/d.tif")
    assert sort(flight / "day [1]/*.tif")[0] == ["c.tif"]
    assert sort(flight / "[ax].tif")[0] == ["a.tif"]
    with pytest.raises(InputError, match="matches no file"):
        open_delivery([str(flight / "x*.tif")], SceneOptions()).require_scenes()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_name_in_an_old_encoding_costs_only_that_file(flight):
    shutil.copy(flight / "a.tif", flight / os.fsdecode("Léogâne.tif".encode("latin-1")))
    assert sort(flight) == (["a.tif", "b.TIF"], [], ["L?og?ne.tif"])
