import geopandas
import numpy as np
import pytest
import shapely
from affine import Affine

from geodet.imagery.scene import to_map
from geodet.pipeline.pictures import Pictures
from geodet.report.canvas import Canvas
from tests.detect.planted import assert_once_and_whole, plant
from tests.pipeline.painted import CRS, GRID, in_pixels, paint, save, save_part

SIDE = 832  # Four tiles of 256 px that share 64.
PLANTED = plant(np.random.default_rng(1), 64, 300).round()


def coverage_m2(found):
    coverage = geopandas.read_file(f"{found.attrs['folder']}/coverage.geojson")
    return coverage.to_crs(CRS).dissolve("status").area.to_dict()


def vector(path, *boxes):
    geopandas.GeoDataFrame(geometry=[to_map(shapely.box(*box), GRID) for box in boxes], crs=CRS).to_file(path)
    return path


@pytest.mark.parametrize("layout", ["tiled", "striped", "south-up", "transposed"])
def test_buildings_on_every_seam_come_out_once_and_whole(run, tmp_path, monkeypatch, layout):
    monkeypatch.setattr("geodet.pipeline.rows.PIECE_ROWS", 5)
    pixels, transform = paint(PLANTED, SIDE), GRID
    if layout == "south-up":
        pixels, transform = pixels[:, ::-1], GRID @ Affine(1, 0, 0, 0, -1, SIDE)
    if layout == "transposed":
        pixels, transform = pixels.transpose(0, 2, 1), GRID @ Affine.permutation()
    found = run(save(tmp_path / "a.tif", pixels, transform, tiled=layout != "striped"))
    assert_once_and_whole(in_pixels(found), PLANTED, tolerance=0.1)
    assert found["building_id"].is_unique
    assert found["area_m2"].sum() == pytest.approx(found.to_crs(CRS).area.sum(), rel=0.005)
    assert coverage_m2(found) == pytest.approx({"assessed": (SIDE / 2) ** 2}, rel=1e-4)


@pytest.mark.parametrize("shared", [0, 22])
def test_files_in_different_crss_give_each_building_once_in_any_order(run, tmp_path, shared):
    pixels, low, high = paint(PLANTED, SIDE), 416 - shared, 416 + shared
    windows = [(0, 0, high, high), (low, 0, SIDE, high), (0, low, high, SIDE), (low, low, SIDE, SIDE)]
    crss = [CRS, "EPSG:4326", "EPSG:3857", "EPSG:32616"] if shared else [CRS] * 4
    files = [save_part(tmp_path / f"{n}.tif", pixels, windows[n], crss[n]) for n in range(4)]
    found = run(files)
    assert_once_and_whole(in_pixels(found), PLANTED, tolerance=12 if shared else 6)
    assert not found.attrs["notes"]
    assert run(files[::-1], out=tmp_path / "reversed").equals(found)


def test_files_on_both_sides_of_180_degrees_merge(run, tmp_path):
    pixels, step = paint([(180, 50, 220, 90)], 400), 0.5 / 111_000
    west = save(tmp_path / "w.tif", pixels[..., :210], Affine(step, 0, 180 - 200 * step, 0, -step, 1), "EPSG:4326")
    east = save(tmp_path / "e.tif", pixels[..., 200:], Affine(step, 0, -180, 0, -step, 1), "EPSG:4326")
    found = run([west, east])
    assert found["area_m2"].tolist() == [pytest.approx(400, rel=0.02)]
    assert found.geom_type.tolist() == ["MultiPolygon"]


def test_the_later_capture_wins_only_where_it_has_pixels(run, tmp_path):
    hidden, fallen, gone = (40, 40, 80, 80), (300, 40, 340, 80), (300, 300, 340, 340)
    after = paint([fallen], 400, label=2)
    after[..., :200] = 0
    save(tmp_path / "a.tif", after, taken="2024:09:28 12:00:00")
    save(tmp_path / "b.tif", paint([hidden, fallen, gone], 400), taken="2024:01:01 12:00:00")
    found = run(tmp_path / "*.tif").sort_values("scene")
    assert found[["scene", "class"]].to_numpy().tolist() == [["a.tif", "destroyed"], ["b.tif", "undamaged"]]
    assert in_pixels(found) == pytest.approx(np.array([fallen, hidden]), abs=0.1)
    assert "are in no count (1)" in found.attrs["notes"][0]
    assert "dates from 2024-01-01 to 2024-09-28" in found.attrs["notes"][1]


@pytest.mark.parametrize("taken", [None, "2024:09:28 12:00:00", "2024:09:28 12:00:40"])
def test_a_house_that_another_file_of_the_same_flight_missed_is_kept(run, tmp_path, taken):
    save(tmp_path / "a.tif", paint([(40, 40, 80, 80)], 200), taken="2024:09:28 12:00:00")
    save(tmp_path / "b.tif", paint([], 200), taken=taken)
    found = run(tmp_path.glob("*.tif"))
    assert found["scene"].tolist() == ["a.tif"]
    assert ("not all have a date" in str(found.attrs["notes"])) == (taken is None)


def test_counts_of_zero_that_mean_nothing_are_pointed_out(run, tmp_path):
    elsewhere = vector(tmp_path / "elsewhere.gpkg", (900, 900, 940, 940))
    found = run(save(tmp_path / "a.tif", paint([], 200)), footprints=elsewhere, zones=elsewhere)
    assert [note[:12].lower() for note in found.attrs["notes"]] == ["no zone lies", "no footprint"]
    beside = run(tmp_path / "a.tif", footprints=vector(tmp_path / "beside.gpkg", (220, 0, 240, 20)))
    assert beside.attrs["footprints"]["not_assessed"] == 1
    assert "no footprint lies on the assessed" in beside.attrs["notes"][0]
    assert "no ground was assessed" in run(save(tmp_path / "b.tif", paint([], 200) * 0)).attrs["notes"][0]


def test_empty_ground_is_not_called_assessed(run, tmp_path):
    pixels = paint([], SIDE)
    pixels[..., :320] = 0
    found = run(save(tmp_path / "a.tif", pixels))
    assert found.empty
    assert found.attrs["tiles"] == {"assessed": 12, "empty": 4, "failed": 0, "resumed": 0}
    assert coverage_m2(found) == pytest.approx({"assessed": 256 * 416, "empty": 160 * 416}, rel=0.01)


def test_an_area_of_interest_bounds_the_reading_the_detections_and_the_coverage(run, tmp_path):
    inside, outside = (40, 40, 80, 80), (140, 40, 180, 80)
    found = run(
        save(tmp_path / "a.tif", paint([inside, outside], SIDE)), aoi=vector(tmp_path / "aoi.gpkg", (0, 0, 100, 100))
    )
    assert in_pixels(found) == pytest.approx(np.array([inside]), abs=0.1)
    assert found.attrs["tiles"]["assessed"] == 1
    assert coverage_m2(found) == pytest.approx({"assessed": 2500}, rel=0.01)


@pytest.mark.parametrize("tiled", [True, False])
def test_a_chip_shows_the_ground_that_was_asked_for(run, tmp_path, monkeypatch, tiled):
    """A fine striped file takes its chips from the thumbnails, and any other from the file."""
    fine, chips = GRID @ Affine.scale(0.5), []

    def spy(*arguments):
        pictures = Pictures(*arguments)
        canvas = Canvas(tuple(house.buffer(10).to_crs(4326).total_bounds), 240)
        chips.append(pictures.close_up("a.tif", canvas))
        return pictures

    house = geopandas.GeoSeries([to_map(shapely.box(700, 100, 780, 180), fine)], crs=CRS)
    monkeypatch.setattr("geodet.pipeline.pictures.Pictures", spy)
    run(save(tmp_path / "a.tif", paint([(700, 100, 780, 180)], 896), fine, tiled=tiled))
    (origin, right, below), bright = chips[0].corners, chips[0].pixels[..., 0] > 150
    down, across = (np.argwhere(bright).mean(axis=0) + 0.5) / bright.shape
    centre = origin + across * (right - origin) + down * (below - origin)
    assert centre == pytest.approx(house.centroid.to_crs(4326)[0].coords[0], abs=1e-5)
