"""Sidecars, strays and vector files, as a job reads them."""

import json
import sqlite3
import zipfile
from contextlib import closing

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from affine import Affine
from PIL import Image

from geodet.errors import InputError
from geodet.imagery.check import describe
from geodet.imagery.scene import SceneOptions, Source
from geodet.jobs import overlays, sidecars
from geodet.jobs.settings import JobSettings
from geodet.jobs.sorting import sort_files
from geodet.vectors.footprints import read_footprints
from tests.publish.made import houses, shapes
from tests.webmap.scenes import hosting, write_scene

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
WORLD = "0.5\r\n0\r\n0\r\n-0,5\r\n366000.25\r\n4102999.75\r\n"
PRJ = rasterio.CRS.from_epsg(32615).to_wkt(version="WKT1_ESRI")
PIXELS = np.random.default_rng(0).integers(90, 140, (64, 64, 3), np.uint8)


@pytest.fixture
def settings(tmp_path):
    (tmp_path / "out").mkdir()
    return JobSettings(folder=tmp_path / "out")


def written(folder, **files):
    for name, text in files.items():
        (folder / name.replace("_", ".")).write_text(text)
    return [path for path in sorted(folder.iterdir()) if path.is_file()]


def as_job_and_command(paths, settings):
    (file,) = sort_files(paths, settings).scenes
    copy = sidecars.self_contained(file.path, file.told, settings)
    assert sidecars.self_contained(file.path, file.told, settings) == copy
    return describe(Source(str(copy)), SceneOptions(untrusted=True)), describe(Source(str(file.path)), SceneOptions())


@pytest.mark.parametrize(
    ("name", "world"), [("a.tif", "a_tfw"), ("a.png", "a_pgw"), ("a.jpg", "a_wld"), ("a.jp2", "a_j2w")]
)
def test_a_world_file_and_a_prj_place_a_scene_as_they_do_for_the_command(tmp_path, settings, name, world):
    Image.fromarray(PIXELS).save(tmp_path / name)
    job, command = as_job_and_command(written(tmp_path, a_prj=PRJ, **{world: WORLD}), settings)
    assert job.transform == command.transform == Affine(0.5, 0, 366000, 0, -0.5, 4103000)
    assert (job.crs, job.scene_id) == (command.crs, command.scene_id)


def test_a_cloud_optimised_scene_takes_a_prj(tmp_path, settings):
    with rasterio.MemoryFile() as plain:
        rasterio.shutil.copy(write_scene(plain.name, crs=None), tmp_path / "a.tif", driver="COG", blocksize=128)
    job, command = as_job_and_command(written(tmp_path, a_prj=PRJ), settings)
    assert (job.crs, job.scene_id, job.storage.overviews) == (command.crs, command.scene_id, (2,))


def test_an_aux_xml_gives_the_place_and_the_no_data_value(tmp_path, settings):
    write_scene(tmp_path / "a.tif", nodata=7, profile="baseline")
    job, command = as_job_and_command(written(tmp_path), settings)
    assert (job.crs, job.transform, job.colour) == ("EPSG:32615", command.transform, command.colour)
    assert job.colour.nodata == 7


def test_a_scene_that_needs_nothing_of_its_sidecars_is_not_copied(tmp_path, settings):
    scene = write_scene(tmp_path / "a.tif")
    (file,) = sort_files(written(tmp_path, a_tfw=WORLD, a_prj=PRJ, a_tif_aux_xml="<PAMDataset/>"), settings).scenes
    assert sidecars.self_contained(scene, file.told, settings) == scene


def test_no_sidecar_leads_to_another_file_or_a_url(tmp_path, settings):
    with hosting() as host:
        address = f"/vsicurl/{host.url}/b.tif"
        vrt = f'<VRTDataset rasterXSize="1" rasterYSize="1"><SourceFilename>{address}</SourceFilename></VRTDataset>'
        overviews = f'<Metadata domain="OVERVIEWS"><MDI key="OVERVIEW_FILE">{address}</MDI></Metadata>'
        aux = f"<PAMDataset><SRS>EPSG:32615</SRS>{overviews}</PAMDataset>"
        for name in "a.tif", "b.tif", "c.tif":
            write_scene(tmp_path / name, crs=None)
        grids = PRJ[:-1] + f',EXTENSION["PROJ4","+proj=utm +nadgrids={tmp_path}/b.tif"]]'
        paths = written(tmp_path, a_tif_aux_xml=aux, a_tif_ovr=vrt, a_tif_msk=vrt, b_prj=f"{host.url}/crs", c_prj=grids)
        found = sort_files(paths, settings)
        copy = sidecars.self_contained(found.scenes[0].path, found.scenes[0].told, settings)
        assert describe(Source(str(copy)), SceneOptions(untrusted=True)).crs == "EPSG:32615"
    assert host.asked == []
    assert [path.name for path in copy.parent.iterdir()] == ["a.tif"]
    assert b"vsicurl" not in copy.read_bytes()
    assert [scene.told.crs for scene in found.scenes[1:]] == [None, None]
    assert len(found.skipped) == 4


def test_strays_are_skipped_and_what_was_meant_as_imagery_is_not(tmp_path, settings):
    scene = write_scene(tmp_path / "a.tif")
    Image.fromarray(PIXELS).save(tmp_path / "photo.jpg")
    rasterio.shutil.copy(scene, tmp_path / "all.vrt", driver="VRT")
    paths = written(tmp_path, notes_txt="Flown on Tuesday", b_tfw=WORLD, empty_dat="", lost_tif="<html>404</html>")
    found = sort_files(paths, settings)
    assert [each.path for each in found.scenes] == [scene]
    assert [error.cause for error in found.unreadable.values()] == ["is a web page, not an image"]
    assert {error.where.rpartition("/")[2]: error.cause for error in found.skipped} == {
        "all.vrt": "only names other files, and a VRT is not accepted here",
        "b.tfw": "belongs to no scene that came with it",
        "empty.dat": "is empty",
        "notes.txt": "is a text file, not an image",
        "photo.jpg": "is a picture with no position, not a map image",
    }


def footprints_in(path, settings):
    overlays.check_overlay(path, settings)
    return read_footprints(overlays.open_overlay(path), None).table


def test_footprints_are_the_same_in_each_format(tmp_path, settings):
    table = shapes(houses(4), use=["<OGRVRTDataSource>", "link", "home", "home"])
    table.to_file(tmp_path / "a.geojson")
    table.to_file(tmp_path / "a.gpkg")
    table.to_parquet(tmp_path / "a.parquet")
    table.to_file(tmp_path / "a.shp.zip")
    for path in tmp_path.glob("a.*"):
        found = footprints_in(path, settings)
        assert found["use"].tolist() == table["use"].tolist()
        assert np.allclose(found.bounds, table.bounds, rtol=0, atol=1e-7)


def test_no_vector_file_leads_to_another_file_or_a_url(tmp_path, settings):
    private = tmp_path / "private.gpkg"
    shapes(houses(4)).to_file(private)
    layer = f'<OGRVRTLayer name="private"><SrcDataSource>{private}</SrcDataSource></OGRVRTLayer>'
    vrt = f"<OGRVRTDataSource>{layer}</OGRVRTDataSource>"
    (tmp_path / "bad").mkdir()
    for name in "a.shp", "a.gml":
        with zipfile.ZipFile(tmp_path / f"bad/{name}.zip", "w") as archive:
            archive.writestr(name, vrt)
    (tmp_path / "bad/view.gpkg").write_bytes(private.read_bytes())
    with closing(sqlite3.connect(tmp_path / "bad/view.gpkg")) as database:
        database.execute("CREATE VIEW more AS SELECT * FROM private")
    with hosting() as host:
        linked = shapes(houses(1)).to_geo_dict() | {"crs": {"type": "link", "properties": {"href": host.url}}}
        for path in written(tmp_path / "bad", a_vrt=vrt, a_gpkg=vrt, a_geojson=vrt, b_geojson=json.dumps(linked)):
            with pytest.raises(InputError):
                footprints_in(path, settings)
    assert host.asked == []
