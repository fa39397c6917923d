import numpy as np
import shapely
from hypothesis import given
from hypothesis import strategies as st

from geodet.index.spatial import place, ranges
from geodet.lonlat import box_shape

SPANS = st.sampled_from([0, 1e-5, 1e-3, 0.03, 0.7, 20, 170])


@given(st.floats(-180, 180), st.floats(-90, 90), SPANS, SPANS, st.integers(0, 1000))
def test_the_ranges_of_a_box_hold_every_shape_that_touches_it(west, south, width, height, seed):
    east = west + width if west + width <= 180 else west + width - 360
    query = box_shape((west, south, east, min(south + height, 90)))
    random = np.random.default_rng(seed)
    sizes = 10 ** random.uniform(-5, 2, (2000, 2))
    corners = (west, south) + random.uniform(-1.2, 1.2, (2000, 2)) * (sizes + np.array([width, height]))
    corners[:, 0] = (corners[:, 0] + 180) % 360 - 180
    boxes = shapely.box(*np.hstack([corners, corners + sizes]).clip((-180, -90, -180, -90), (180, 90, 180, 90)).T)
    cells = np.array(place(boxes)["cell"])[shapely.intersects(query, shapely.envelope(boxes))]
    low, high = np.array(ranges(query)).T
    assert len(cells)
    assert (low[1:] > high[:-1]).all()
    assert ((low <= cells[:, None]) & (cells[:, None] <= high)).any(axis=1).all()


def test_the_ranges_of_a_street_leave_out_the_rest_of_the_county():
    corners = np.random.default_rng(0).uniform(0, 0.5, (20_000, 2)) + np.array([-94.7, 37])
    cells = np.array(place(shapely.box(*corners.T, *(corners + 1e-4).T))["cell"])
    low, high = np.array(ranges(box_shape((-94.5, 37.2, -94.49, 37.21)))).T
    assert ((low <= cells[:, None]) & (cells[:, None] <= high)).sum() < 100
