"""The tiles behind the map. GDAL, not geodet, decodes the vector ones."""

import io
import itertools
import shutil

import geopandas
import numpy as np
import pytest
import rasterio.shutil
import shapely
from google.protobuf.internal.decoder import _DecodeVarint
from PIL import Image
from rasterio.transform import from_origin
from rio_tiler.constants import WEB_MERCATOR_TMS

from geodet.imagery.check import describe
from geodet.imagery.scene import SceneOptions, Source
from geodet.lonlat import Plane, conform
from geodet.publish import record as records
from geodet.service.map import mvt
from geodet.service.map.vector_tiles import DOT_SQUARES, VectorTiles
from tests.publish.made import JOPLIN, card, detections, houses, published, record, town
from tests.service.servers import serving
from tests.webmap.scenes import write_scene

RED, BLUE = (200, 30, 30), (30, 30, 200)


def decode(buildings, lon, lat, z, tmp_path):
    x, y, _ = WEB_MERCATOR_TMS.tile(lon, lat, z)
    path = tmp_path / f"{z}-{x}-{y}.pbf"
    path.write_bytes(buildings.tile(x, y, z))
    return geopandas.read_file(path).to_crs(4326)


def test_outlines_keep_their_holes_parts_class_and_score(tmp_path):
    classes = ["undamaged", "détruit", "damaged"]
    found = detections(houses(3), classes, score=[0.29, 1.0, 0.555])
    first, second, third = found.geometry
    found.geometry = [first - first.buffer(-3e-5), second | shapely.affinity.translate(second, 1.5e-4), third]
    buildings = VectorTiles(published(tmp_path / "out", [found], record(card=card(classes))))
    tile = decode(buildings, first.centroid.x, first.centroid.y, 15, tmp_path)
    assert tile[["class", "score"]].to_numpy().tolist() == [["undamaged", 29], ["détruit", 100], ["damaged", 55]]
    assert [buildings.details(number)["building_id"] for number in tile["mvt_id"]] == ["d0", "d1", "d2"]
    for sent, original in zip(tile.geometry, found.geometry, strict=True):
        assert (sent ^ original).area < 0.05 * original.area


def rings(geometry):
    """Follows the commands of a polygon feature as mvt.polygons encodes it: 2 bytes of type, then one field."""
    numbers = []
    position = 3
    while position < len(geometry):
        number, position = _DecodeVarint(geometry, position)
        numbers.append(number)
    commands = iter(numbers[1:])
    pen = np.zeros(2, int)
    for command in commands:
        values = np.array(list(itertools.islice(commands, 0 if command == 15 else 2 * (command >> 3))), int)
        steps = (values >> 1 ^ -(values & 1)).reshape(-1, 2)
        assert command & 7 != 2 or steps.any(axis=1).all(), "LineTo(0, 0)"
        points = pen + steps.cumsum(axis=0)
        if command & 7 == 2:
            yield shapely.LinearRing([pen, *points])
        pen = points[-1] if len(points) else pen


def test_outlines_finer_than_a_tiles_units_are_still_valid_mvt():
    random = np.random.default_rng(0)
    blobs = shapely.buffer(shapely.multipoints(random.uniform(0, 6, (300, 3, 2))), random.uniform(0.1, 3, 300))
    encoded = list(mvt.polygons(blobs))
    assert {index for index, _ in encoded} >= set(np.flatnonzero(shapely.area(blobs) > 8))
    for _, geometry in encoded:
        found = list(rings(geometry))
        assert found[0].is_ccw
        for ring in found:
            assert ring.is_simple and shapely.Polygon(ring).area > 0
            assert ring.coords[-2] != ring.coords[0]


@pytest.mark.parametrize("z", [0, 5, 9])
def test_zooming_out_thins_the_dots_but_hides_no_class_or_best_score(tmp_path, z):
    found = detections(houses(10_000), "undamaged", score=0.9)
    found.loc[[5000, 5001], ["class", "score"]] = [["destroyed", 0.31], ["destroyed", 0.42]]
    tile = decode(VectorTiles(published(tmp_path / "out", [found])), JOPLIN.lon, JOPLIN.lat, z, tmp_path)
    assert tile.groupby("class")["score"].max().to_dict() == {"undamaged": 90, "destroyed": 42}
    assert shapely.get_num_coordinates(tile.geometry).sum() < DOT_SQUARES


@pytest.mark.parametrize("lon", [179.9999, -179.9999])
def test_a_building_across_180_degrees_is_drawn_on_both_sides(tmp_path, lon):
    fiji = Plane(180, -16.8)
    found = detections([[-5, 0, 5, 10]], ["destroyed"], fiji)
    buildings = VectorTiles(published(tmp_path / "out", [found], record((-50, -50, 50, 50), fiji)))
    (half,) = decode(buildings, lon, fiji.lat + 5e-5, 17, tmp_path).geometry
    assert half.area == pytest.approx(conform(found.geometry.to_numpy())[0].area / 2, rel=0.05)


def halves(side=256):
    """Red in the west, blue in the east."""
    pixels = np.empty((side, side, 3), np.uint8)
    pixels[:, : side // 2], pixels[:, side // 2 :] = RED, BLUE
    return pixels.transpose(2, 0, 1)


def publish_scene(out, path, run_id, **corrections):
    footprint = describe(Source(str(path)), SceneOptions(crs=corrections.get("crs"))).footprint
    coverage = geopandas.GeoDataFrame({"scene": ["a"], "status": ["assessed"]}, geometry=[footprint], crs=4326)
    published(
        out, [], record(id=run_id, sources=[records.Source("a", str(path))], coverage=coverage, corrections=corrections)
    )
    return footprint


@pytest.fixture(scope="module")
def server(tmp_path_factory, terrain):
    folder = tmp_path_factory.mktemp("tiles")
    with serving(folder / "results/out", "--terrain", terrain) as server:
        yield server


def colour_at(server, path, lon, lat, z):
    tile = WEB_MERCATOR_TMS.tile((lon + 180) % 360 - 180, lat, z)
    response = server.http.get(f"{path}/{z}/{tile.x}/{tile.y}")
    assert response.status_code == 200, response.text
    picture = Image.open(io.BytesIO(response.content)).convert("RGBA")
    west, south, east, north = WEB_MERCATOR_TMS.bounds(tile)
    shares = (lon - west) % 360 / (east - west), (north - lat) / (north - south)
    return picture.getpixel((int(shares[0] * picture.width), int(shares[1] * picture.height)))


SCENES = {
    "plain": ({}, {}),
    "bgr": ({"pixels": halves()[::-1]}, {"bands": "3,2,1"}),
    "no-crs": ({"crs": None}, {"crs": "EPSG:32615"}),
    "across-180": ({"crs": "EPSG:4326", "transform": from_origin(179.9995, -16.8, 4e-6, 4e-6)}, {}),
}


@pytest.mark.parametrize("name", SCENES)
def test_imagery_lies_where_the_run_saw_it_at_every_zoom(server, tmp_path, name):
    profile, corrections = SCENES[name]
    scene = write_scene(tmp_path / "a.tif", **{"pixels": halves()} | profile)
    centre = publish_scene(server.folder, scene, name, **corrections).centroid
    for z in (15, 18, 22):
        for step, colour in ((-1e-4, RED), (1e-4, BLUE)):
            seen = colour_at(server, f"/map/runs/storm/{name}/imagery", centre.x + step, centre.y, z)
            assert seen == pytest.approx((*colour, 255), abs=8), z
    assert colour_at(server, f"/map/runs/storm/{name}/imagery", centre.x + 0.002, centre.y, 10)[3] == 0
    assert server.http.get(f"/map/runs/storm/{name}/imagery/10/0/0").status_code == 204


def test_imagery_is_never_read_through_a_vrt(server, tmp_path):
    rasterio.shutil.copy(write_scene(tmp_path / "private.tif"), tmp_path / "vrt.tif", driver="VRT")
    publish_scene(server.folder, tmp_path / "vrt.tif", "vrt")
    response = server.http.get("/map/runs/storm/vrt/imagery/0/0/0")
    assert (response.status_code, "VRT" in response.text) == (400, True)


def test_a_catalog_that_was_copied_without_its_record_says_that_the_imagery_is_unknown(server, tmp_path):
    publish_scene(tmp_path / "out", write_scene(tmp_path / "a.tif"), "copied")
    shutil.copytree(tmp_path / "out/storm", server.folder / "copies")
    response = server.http.get("/map/runs/copies/copied/imagery/0/0/0")
    assert (response.status_code, "does not know where" in response.text) == (400, True)


def test_only_runs_in_the_served_folder_have_tiles(server):
    published(server.folder.parent.parent, [town(3)], record(collection=server.folder.parent.name, id="beside"))
    assert (server.folder / "../beside/item.json").exists()
    assert server.http.get("/map/runs/%2e%2e/beside/buildings/0/0/0").status_code == 404
    assert server.http.get("/static/%2e%2e/app.py").status_code == 404


def test_a_page_that_shows_an_older_version_of_a_run_is_told_so(server):
    created = published(server.folder, [town(3)]).item["properties"]["created"]
    assert server.http.get("/map/runs/storm/run-1/buildings/2", params={"v": created}).json()["building_id"] == "d2"
    assert "Reload" in server.http.get("/map/runs/storm/run-1/buildings/2?v=2001-01-01T00:00:00Z").text


def test_terrain_tiles_hold_the_heights_and_are_level_outside(server):
    for lon, height in ((-94.795, 320.5), (-94.205, 379.5), (10, 350)):
        red, green, blue, _ = colour_at(server, "/map/terrain", lon, 37.5, 12)
        assert red * 256 + green + blue / 256 - 32768 == pytest.approx(height, abs=0.6)
