import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Geod

from geodet.lonlat import Plane, area_km2, conform, extent, span
from tests.publish.made import shapes

planes = st.builds(Plane, st.sampled_from([-180, 179.9999, -179.9995, 0, -94.5]), st.floats(-75, 75))
sides = st.floats(2, 500)


@given(planes, sides, sides)
def test_a_box_conforms_and_keeps_its_area_anywhere(plane, width, height):
    (shape,) = result = conform(shapes([-width / 2, 0, width / 2, height], plane).geometry.to_numpy())
    for part in shapely.get_parts(shape):
        assert part.is_valid and part.exterior.is_ccw
        assert -180 <= part.bounds[0] < part.bounds[2] <= 180 and part.bounds[2] - part.bounds[0] < 1
    assert area_km2(result) * 1e6 == pytest.approx(width * height, rel=0.01)
    assert Geod(ellps="WGS84").geometry_area_perimeter(shape)[0] == pytest.approx(width * height, rel=0.01)
    assert shapely.equals(conform(result), result).all()


@pytest.mark.parametrize("east", [180.5, -179.5])
def test_bounds_across_180_have_west_above_east(east):
    assert extent(conform(np.array([shapely.box(179, 0, east, 1)]))) == (179, 0, -179.5, 1)


def test_a_band_round_the_world_is_left_whole():
    assert conform(np.array([shapely.box(-180, -60, 180, 60)]))[0].area == 360 * 120


@given(st.lists(st.tuples(st.integers(-180, 179), st.integers(0, 60)), min_size=1, max_size=6))
def test_a_span_holds_every_box(runs):
    boxes = np.array([[west, 0, west + width - 360 * (west + width > 180), 1] for west, width in runs], float)
    west, _, east, _ = span(boxes)
    width = east - west + 360 * (east < west)
    assert width == 360 or all((start - west) % 360 + length <= width for start, length in runs)


def test_nothing_has_no_extent():
    assert extent(np.array([None])) is None
