"""Every file and page that holds imagery is read or fails; what loses no ground is skipped in one line."""

import os
import shutil
import sqlite3
import zipfile
from contextlib import closing

import geopandas
import numpy as np
import pytest
import rasterio.shutil
import shapely
from affine import Affine

from geodet.errors import InputError
from geodet.imagery.delivery import open_delivery
from geodet.imagery.scene import SceneOptions
from tests.imagery.made import JPEG, images_of, land, north_up, pixels_of, save, scene_of

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
EAST = north_up(east=500_300)


def deliver(href):
    """The names of the scenes, the causes of what was skipped, and the names of what failed."""
    delivery = open_delivery([str(href)], SceneOptions())
    failed = [error.where.rpartition("/")[2] for error in delivery.failed]
    return [scene.name for scene in delivery.scenes], [error.cause for error in delivery.skipped], failed


def unplaced(path, pixels=None, **profile):
    driver = {".png": "PNG", ".jpg": "JPEG"}.get(path.suffix, "GTiff")
    save(path, land(16, 16) if pixels is None else pixels, Affine.identity(), driver=driver, crs=None, **profile)


@pytest.fixture
def flight(tmp_path):
    save(tmp_path / "a.tif")
    return tmp_path


@pytest.mark.parametrize("layout", [{}, JPEG])
@pytest.mark.parametrize("where", ["disk", "web"])
def test_every_page_of_a_tiff_is_a_scene(web, tmp_path, layout, where):
    path = save(web.folder / "pages.tif", **layout)
    save(path, land(seed=1), EAST, append_subdataset=True, **layout)
    href = path if where == "disk" else f"{web.url}/signed/pages.tif?token=secret"
    first, second = open_delivery([str(href)], SceneOptions()).scenes
    assert (first.name, second.name, second.transform) == ("pages.tif", "pages.tif::2", EAST)
    alone = save(tmp_path / "alone.tif", land(seed=1), EAST, **layout)
    assert np.array_equal([image.pixels for image in images_of(second)], pixels_of(alone))


@pytest.mark.parametrize("layout", [{}, {"bigtiff": "yes"}, {"endianness": "big"}])
@pytest.mark.parametrize("kept_of_second", [0, 50, 400])
def test_a_tiff_that_is_cut_before_a_later_page_fails(tmp_path, layout, kept_of_second):
    path = save(tmp_path / "a.tif", **layout)
    first_page = path.stat().st_size
    save(path, land(seed=1), EAST, append_subdataset=True)
    assert deliver(path) == (["a.tif", "a.tif::2"], [], [])
    os.truncate(path, first_page + kept_of_second)
    failure = open_delivery([str(path)], SceneOptions()).failed[0]
    assert "is truncated" in failure.cause


def test_a_page_without_a_position_fails_unless_it_is_a_thumbnail(flight):
    unplaced(flight / "a.tif", land(50, 60), append_subdataset=True)
    assert deliver(flight) == (["a.tif"], [], [])
    unplaced(flight / "a.tif", land(seed=1), append_subdataset=True)
    assert deliver(flight) == (["a.tif"], [], ["a.tif::3"])


def test_an_untrusted_page_is_not_led_to_another_file(flight):
    with rasterio.open(flight / "a.tif") as first:
        profile = first.profile
    with rasterio.open(flight / "a.tif", "w", append_subdataset=True, **profile) as page:
        page.update_tags(ns="OVERVIEWS", OVERVIEW_FILE=str(flight / "other.vrt"))
    with pytest.raises(InputError, match="names another file"):
        scene_of(flight / "a.tif", untrusted=True)


def test_pictures_in_a_kmz_are_not_taken_for_vectors(flight):
    overlay = "<GroundOverlay><Icon><href>{}.png</href></Icon></GroundOverlay>"
    with zipfile.ZipFile(flight / "b.kmz", "w") as archive:
        archive.writestr("doc.kml", f"<kml><Folder>{overlay.format(1)}{overlay.format(2)}</Folder></kml>")
    assert deliver(flight) == (["a.tif"], [], ["b.kmz"])


def test_containers_of_imagery_are_read_and_those_of_vectors_are_not(flight, tmp_path_factory):
    other = save(tmp_path_factory.mktemp("source") / "other.tif", transform=EAST)
    rasterio.shutil.copy(other, flight / "b.mbtiles", driver="MBTiles")
    for table in "NORTH", "SOUTH":
        rasterio.shutil.copy(other, flight / "c.gpkg", driver="GPKG", raster_table=table, append_subdataset=True)
    shapes = geopandas.GeoSeries([shapely.box(0, 0, 1, 1)], crs=4326)
    for name, driver in {"area.gpkg": "GPKG", "area.kmz": "LIBKML", "v.mbtiles": "MBTiles", "v.pmtiles": None}.items():
        shapes.to_file(flight / name, driver=driver)
    (flight / "cut.mbtiles").write_bytes((flight / "b.mbtiles").read_bytes()[:5000])
    assert deliver(flight) == (["a.tif", "b.mbtiles", "c.gpkg::NORTH", "c.gpkg::SOUTH"], [], ["cut.mbtiles"])


def test_a_folder_of_vectors_alone_holds_no_imagery(tmp_path):
    geopandas.GeoSeries([shapely.box(0, 0, 1, 1)], crs=4326).to_file(tmp_path / "area.gpkg")
    assert [error.cause for error in open_delivery([str(tmp_path)], SceneOptions()).failed] == ["holds no imagery"]


def test_mbtiles_that_claim_the_whole_world_are_as_large_as_their_tiles(flight):
    rasterio.shutil.copy(flight / "a.tif", flight / "a.mbtiles", driver="MBTiles")
    with closing(sqlite3.connect(flight / "a.mbtiles")) as database, database:
        database.execute("UPDATE metadata SET value = '-180,-85,180,85' WHERE name = 'bounds'")
    assert scene_of(flight / "a.mbtiles").width <= 1024


def test_imagery_is_known_by_its_content_or_its_sidecar(flight):
    for name in "download", "b.tif.1":
        save(flight / name, transform=EAST)
    save(flight / "c.bmp", driver="BMP")
    (flight / "LICENSE").write_text("CC0")
    (flight / "spinner.gif").write_bytes(b"GIF89a")
    assert deliver(flight) == (["a.tif", "b.tif.1", "c.bmp", "download"], [], [])


@pytest.mark.parametrize("packing", ["zip", "gztar"])
def test_an_archive_fails_if_it_holds_imagery_that_is_not_unpacked(flight, tmp_path_factory, packing):
    second_day = save(tmp_path_factory.mktemp("day") / "b.tif", transform=EAST).parent
    archive = shutil.make_archive(flight / "day2", packing, second_day)
    assert deliver(flight) == (["a.tif"], [], [archive.rpartition("/")[2]])
    shutil.unpack_archive(archive, flight / "unpacked")
    assert deliver(flight) == (["a.tif", "b.tif"], [], [])


@pytest.mark.parametrize("name", ["day2.zip", "day2.tar", "ortho.tif.zip", "ortho.tif.part"])
def test_another_days_file_of_the_same_name_does_not_pass_for_the_packed_one(tmp_path, tmp_path_factory, name):
    save(tmp_path / "day1/ortho.tif")
    second_day = save(tmp_path_factory.mktemp("day") / "ortho.tif", transform=EAST).parent
    archive = shutil.make_archive(tmp_path / "new/packed", "tar" if name.endswith("tar") else "zip", second_day)
    shutil.move(archive, tmp_path / "new" / name)
    assert deliver(tmp_path) == (["ortho.tif"], [], [name])


def test_system_folders_are_skipped_in_one_line(flight):
    for folder in "$RECYCLE.BIN/S-1-5", "System Volume Information", "lost+found", "day/@eaDir":
        save(flight / folder / "deleted.tif", transform=EAST)
    cause = "holds system folders ($RECYCLE.BIN, @eaDir, System Volume Information, lost+found)"
    assert deliver(flight) == (["a.tif"], [cause], [])
    assert deliver(flight / "**/*.tif")[0] == ["a.tif"]
    as_from_a_shell = [str(path) for path in flight.iterdir() if path.name != "day"]
    assert len(open_delivery(as_from_a_shell, SceneOptions()).scenes) == 1
    assert deliver(flight / "lost+found")[0] == ["deleted.tif"]


def test_a_folder_that_cannot_be_listed_costs_only_itself(flight, monkeypatch):
    (flight / "private").mkdir()
    scandir = os.scandir

    def refuse(path):
        if path.endswith("private"):
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refuse)
    assert deliver(flight) == (["a.tif"], [], ["private"])


def test_textures_and_web_tiles_are_skipped_in_a_line_each(flight):
    for name in "tiles/18/70000/110000.png", "tiles/19/140000/220001.jpg", "mesh/0.jpg", "mesh/1.jpg", "textures/x.png":
        unplaced(flight / name)
    (flight / "mesh/town.obj").touch()
    for sidecar in flight.glob("tiles/**/*.aux.xml"):
        sidecar.unlink()
    skipped = ["holds web tiles (2 files)", "holds textures of a 3D model (3 files)"]
    assert deliver(flight) == (["a.tif"], skipped, [])


def test_what_only_looks_like_a_tile_or_a_texture_is_not_skipped(flight):
    save(flight / "10/12/1.png", transform=EAST, driver="PNG")
    save(flight / "textured/b.tif", transform=EAST)
    unplaced(flight / "2024/9/28.jpg")
    assert deliver(flight) == (["1.png", "a.tif", "b.tif"], [], ["28.jpg"])


@pytest.mark.parametrize("relative", [False, True])
def test_an_opendronemap_project_is_its_orthophoto(tmp_path, monkeypatch, relative):
    monkeypatch.chdir(tmp_path)
    for name in "odm_orthophoto.tif", "odm_orthophoto.original.tif":
        save(tmp_path / "odm_orthophoto" / name)
    save(tmp_path / "submodels/submodel_0000/odm_orthophoto/odm_orthophoto.tif")
    for name in "odm_orthophoto/odm_orthophoto_render.tif", "odm_texturing/m.png", "opensfm/stats/topview.png":
        unplaced(tmp_path / name)
    unplaced(tmp_path / "images/DJI_0001.jpg")
    scenes, skipped, failed = deliver("." if relative else tmp_path)
    assert (scenes, len(skipped), failed) == (["odm_orthophoto.tif"], 2, [])


def test_a_project_without_its_orthophoto_fails(flight):
    unplaced(flight / "project/images/DJI_0001.jpg")
    assert deliver(flight) == (["a.tif"], [], ["DJI_0001.jpg"])
