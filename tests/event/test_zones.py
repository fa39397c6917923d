import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely

from geodet.event.zones import OUTSIDE, grid
from geodet.lonlat import Plane
from geodet.vectors.footprints import identified
from tests.publish.made import CLASSES, JOPLIN, houses, published, record, shapes, town


def table(folder):
    return pd.read_csv(folder.path / "zones.csv").set_index("zone")


@pytest.mark.parametrize("plane", [JOPLIN, Plane(179.9994, -17)])
def test_each_building_counts_once_and_totals_match_the_run(tmp_path, plane):
    # The first border runs through the middle of a row of houses, and the ward lies inside the west.
    boxes = [[0, 0, 110, 300], [110, 0, 200, 600], [0, 0, 50, 50]]
    zones = shapes(boxes, plane, code=[7, 8, 9], NAME=["west", "east", "ward"])
    footprints = identified(shapes(houses(100), plane))
    folder = published(tmp_path, [town(100, plane)], record(plane=plane), zones=zones, footprints=footprints)
    rows = table(folder)
    buildings = rows[CLASSES].sum(axis=1)
    assert (buildings["ward"], buildings["west"] + buildings["east"], buildings[OUTSIDE]) == (4, 76, 20)
    assert rows[CLASSES].sum().to_dict() == folder.counts
    assert rows.filter(like="footprints_").sum().sum() == 100
    assert list(rows["assessed_share"][:3]) == pytest.approx([1, 0.5, 1], abs=1e-3)
    layer = geopandas.read_file(folder.path / "detections.gpkg", layer="zones")
    assert list(layer["destroyed"]) == list(rows["destroyed"]) and list(layer["code"][:3]) == [7, 8, 9]


def test_zones_need_no_names_and_their_own_columns_survive(tmp_path):
    halves = [[0, 0, 125, 300], [125, 0, 300, 300]]
    assert list(table(published(tmp_path / "a", [town(9)], zones=shapes(halves))).index) == [1, 2]
    rows = table(published(tmp_path / "b", [town(9)], zones=shapes(halves, Zone=["=A", "B"], damaged=[50, 60])))
    assert list(rows.index) == ["'=A", "B"]
    assert list(rows["damaged"]) == [3, 0] and list(rows["source_damaged"]) == [50, 60]


def test_without_zones_the_report_has_a_grid(tmp_path):
    folder = published(tmp_path, [town(100)])
    assert "<td>C3</td>" in (folder.path / "report.html").read_text("utf-8") and not folder.has("zones")


@pytest.mark.parametrize("bounds", [(10, 50, 10.0001, 50.0001), (-95, 37, -94, 37.01), (-120, -5, 119, 40)])
def test_a_grid_covers_its_bounds_with_few_cells(bounds):
    cells = grid(bounds)
    assert 1 <= len(cells) <= 64 and cells["name"].is_unique
    assert np.sum(shapely.area(cells.geometry.to_numpy())) == pytest.approx(shapely.box(*bounds).area)
