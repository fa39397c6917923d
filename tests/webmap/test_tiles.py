"""The tiles behind the map. GDAL, not geodet, decodes the vector ones."""

import io
import itertools
import shutil

import geopandas
import numpy as np
import pytest
import rasterio.shutil
import shapely
from PIL import Image
from rasterio.transform import from_origin
from rio_tiler.constants import WEB_MERCATOR_TMS

from geodet.imagery.check import describe
from geodet.imagery.scene import SceneOptions, Source
from geodet.index.dots import SQUARES, percents
from geodet.index.live import Index
from geodet.lonlat import Plane, conform
from geodet.publish import record as records
from geodet.publish.whereabouts import write_whereabouts
from geodet.service.map import mvt
from geodet.service.map.vector_tiles import buildings_tile
from tests.event.made import quick_run
from tests.publish.made import JOPLIN, card, detections, houses, published, record, town
from tests.service.servers import serving
from tests.webmap.scenes import write_scene

RED, BLUE = (200, 30, 30), (30, 30, 200)
ON_SCENE = "{0.z}/{0.x}/{0.y}".format(WEB_MERCATOR_TMS.tile(-94.5065, 37.063, 13))


def decode(run, lon, lat, z, tmp_path):
    x, y, _ = WEB_MERCATOR_TMS.tile(lon, lat, z)
    path = tmp_path / f"{z}-{x}-{y}.pbf"
    with Index(run.path.parents[1]).reading() as connection:
        path.write_bytes(buildings_tile(connection, "storm", None, x, y, z))
    return geopandas.read_file(path).to_crs(4326)


def test_outlines_keep_their_holes_parts_class_and_score(tmp_path):
    classes = ["undamaged", "détruit", "damaged"]
    found = detections(houses(3), classes, score=[0.29, 1.0, 0.555])
    first, second, third = found.geometry
    found.geometry = [first - first.buffer(-3e-5), second | shapely.affinity.translate(second, 1.5e-4), third]
    buildings = published(tmp_path / "out", [found], record(card=card(classes)))
    tile = decode(buildings, first.centroid.x, first.centroid.y, 15, tmp_path).sort_values("id")
    assert tile[["class", "score"]].to_numpy().tolist() == [["undamaged", 29], ["détruit", 100], ["damaged", 55]]
    assert tile["id"].tolist() == ["d0", "d1", "d2"]
    for sent, original in zip(tile.geometry, found.geometry, strict=True):
        assert (sent ^ original).area < 0.05 * original.area


def rings(geometry):
    """Follows the commands of a polygon feature."""
    commands = iter(geometry.tolist())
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
    shown, encoded = mvt.polygons(blobs)
    assert set(shown) >= set(np.flatnonzero(shapely.area(blobs) > 8))
    for geometry in np.split(encoded.commands, encoded.starts[1:]):
        found = list(rings(geometry))
        assert found[0].is_ccw
        for ring in found:
            assert ring.is_simple and shapely.Polygon(ring).area > 0
            assert ring.coords[-2] != ring.coords[0]


@pytest.mark.parametrize("z", [0, 5, 9])
def test_zooming_out_thins_the_dots_but_hides_no_class_or_best_score(tmp_path, z):
    classes = np.full(10_000, "undamaged")
    scores = np.full(10_000, 0.9)
    classes[[5000, 5001]] = "destroyed"
    scores[[5000, 5001]] = 0.31, 0.42
    run = quick_run(tmp_path / "out", "a", houses(10_000), classes, (0, 0, 2500, 2500), score=scores)
    tile = decode(run, JOPLIN.lon, JOPLIN.lat, z, tmp_path)
    assert tile.groupby("class")["score"].max().to_dict() == {"undamaged": 90, "destroyed": 42}
    assert shapely.get_num_coordinates(tile.geometry).sum() < SQUARES


def test_each_dot_lies_on_its_building(tmp_path):
    run = quick_run(tmp_path / "out", "a", houses(4, spacing=60), ["damaged", "damaged", "undamaged"])
    dots = shapely.get_coordinates(decode(run, JOPLIN.lon, JOPLIN.lat, 14, tmp_path).geometry)
    assert sorted(JOPLIN.metres(dots).round().tolist()) == [[10, 10], [10, 70], [70, 10], [70, 70]]


def test_a_score_reaches_a_percent_exactly_when_a_download_would_let_it_through():
    scores = [*(np.arange(10_001) / 10_000), *np.float32(np.arange(101) / 100).tolist()]
    reached = percents(scores)
    assert ((scores >= reached / 100) & (scores < (reached + 1) / 100)).all()


@pytest.mark.parametrize("lon", [179.9999, -179.9999])
def test_a_building_across_180_degrees_is_drawn_on_both_sides(tmp_path, lon):
    fiji = Plane(180, -16.8)
    found = detections([[-5, 0, 5, 10]], ["destroyed"], fiji)
    buildings = published(tmp_path / "out", [found], record((-50, -50, 50, 50), fiji))
    (half,) = decode(buildings, lon, fiji.lat + 5e-5, 17, tmp_path).geometry
    assert half.area == pytest.approx(conform(found.geometry.to_numpy())[0].area / 2, rel=0.05)


def halves(side=256):
    """Red in the west, blue in the east."""
    pixels = np.empty((side, side, 3), np.uint8)
    pixels[:, : side // 2], pixels[:, side // 2 :] = RED, BLUE
    return pixels.transpose(2, 0, 1)


def publish_scene(out, path, name, **corrections):
    footprint = describe(Source(str(path)), SceneOptions(crs=corrections.get("crs"))).footprint
    coverage = geopandas.GeoDataFrame({"scene": ["a"], "status": ["assessed"]}, geometry=[footprint], crs=4326)
    sources = [records.Source("a", str(path))]
    published(out, [], record(id=name, collection=name, sources=sources, coverage=coverage, corrections=corrections))
    return footprint


@pytest.fixture(scope="module")
def server(tmp_path_factory, terrain):
    folder = tmp_path_factory.mktemp("tiles")
    with serving(folder / "results/out", "--terrain", terrain) as server:
        yield server


def colour_at(server, path, lon, lat, z, **query):
    tile = WEB_MERCATOR_TMS.tile((lon + 180) % 360 - 180, lat, z)
    response = server.http.get(f"{path}/{z}/{tile.x}/{tile.y}", params=query)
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
            seen = colour_at(server, f"/map/collections/{name}/imagery/after", centre.x + step, centre.y, z)
            assert seen == pytest.approx((*colour, 255), abs=8), z
    assert colour_at(server, f"/map/collections/{name}/imagery/after", centre.x + 0.002, centre.y, 13)[3] == 0
    assert server.http.get(f"/map/collections/{name}/imagery/after/10/0/0").status_code == 204


def test_imagery_is_never_read_through_a_vrt(server, tmp_path):
    rasterio.shutil.copy(write_scene(tmp_path / "private.tif"), tmp_path / "vrt.tif", driver="VRT")
    publish_scene(server.folder, tmp_path / "vrt.tif", "vrt")
    response = server.http.get(f"/map/collections/vrt/imagery/after/{ON_SCENE}")
    assert (response.status_code, "self-contained" in response.text) == (400, True)


def test_a_catalog_that_was_copied_without_its_record_says_that_the_imagery_is_unknown(server, tmp_path):
    publish_scene(tmp_path / "out", write_scene(tmp_path / "a.tif"), "copied")
    shutil.copytree(tmp_path / "out/copied", server.folder / "copies")
    response = server.http.get(f"/map/collections/copies/imagery/after/{ON_SCENE}")
    assert (response.status_code, "does not know where" in response.text) == (400, True)


def test_only_runs_in_the_served_folder_have_tiles(server):
    published(server.folder.parent.parent, [town(3)], record(collection=server.folder.parent.name, id="beside"))
    assert (server.folder / "../beside/item.json").exists()
    assert server.http.get("/map/collections/%2e%2e/buildings/0/0/0").status_code == 404
    assert server.http.get("/static/%2e%2e/app.py").status_code == 404


def test_where_runs_overlap_the_latest_picture_shows_unless_a_run_is_chosen(server, tmp_path):
    for name, day, pixels in ("later", 9, halves()), ("earlier", 1, halves()[:, :, ::-1]):
        scene = write_scene(tmp_path / f"{name}.tif", pixels)
        centre = describe(Source(str(scene)), SceneOptions()).footprint.centroid
        quick_run(server.folder, name, [], "damaged", (-60, -60, 60, 60), day, plane=Plane(centre.x, centre.y))
        write_whereabouts(server.folder, name, {"after": {scene.name: str(scene)}})
    for query, colour in ({}, RED), ({"run": "earlier"}, BLUE):
        seen = colour_at(server, "/map/collections/storm/imagery/after", centre.x - 1e-4, centre.y, 18, **query)
        assert seen == pytest.approx((*colour, 255), abs=8)


def test_terrain_tiles_hold_the_heights_and_are_level_outside(server):
    for lon, height in ((-94.795, 320.5), (-94.205, 379.5), (10, 350)):
        red, green, blue, _ = colour_at(server, "/map/terrain", lon, 37.5, 12)
        assert red * 256 + green + blue / 256 - 32768 == pytest.approx(height, abs=0.6)
