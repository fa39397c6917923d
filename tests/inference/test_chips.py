import cv2
import numpy as np
import shapely
from hypothesis import given
from hypothesis import strategies as st
from shapely.affinity import rotate

from geodet.inference.chips import MOST_CORNERS, crop, draw, trace

SIDE = 96


def ring_of(shape):
    return shapely.get_coordinates(shape)


def traced(shape):
    ring = trace(draw(ring_of(shape), SIDE).astype(np.float32) - 127.5)
    assert len(ring) <= MOST_CORNERS
    return shapely.Polygon(ring)


def overlap(a, b):
    return (a & b).area / (a | b).area


@given(width=st.floats(14, 50), height=st.floats(14, 50), angle=st.floats(0, 180))
def test_a_drawn_rectangle_is_traced_back(width, height, angle):
    shape = rotate(shapely.box(48 - width / 2, 48 - height / 2, 48 + width / 2, 48 + height / 2), angle)
    assert overlap(traced(shape), shape) > 0.85
    assert traced(shape).centroid.distance(shape.centroid) < 0.75


def test_a_wing_is_not_squared_off():
    shape = shapely.box(20, 20, 76, 76) - shapely.box(44, 44, 80, 80)
    assert overlap(traced(shape), shape) > 0.9


def test_an_empty_mask_and_a_speck_have_no_outline():
    logits = np.full((48, 48), -5, np.float32)
    assert trace(logits) is None
    logits[7, 7] = 3
    assert trace(logits) is None


@given(size=st.integers(50, 600), left=st.integers(-20, 200), top=st.integers(-20, 200))
def test_the_middle_of_a_window_is_the_middle_of_its_chip_even_past_the_edge(size, left, top):
    rows, columns = np.indices((top + size - 5, left + size - 5)) + 0.5
    distance = np.hypot(columns - left - size / 2, rows - top - size / 2)
    spot = np.dstack([255 * np.exp(-((30 * distance / size) ** 2) / 2)] * 3).astype(np.uint8)
    moments = cv2.moments(crop(spot, (left, top, left + size, top + size), SIDE)[..., 0])
    np.testing.assert_allclose(np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5, SIDE / 2, atol=0.2)


def test_fine_stripes_are_averaged_and_not_aliased():
    stripes = np.zeros((800, 800, 3), np.uint8)
    stripes[:, ::2] = 200
    assert crop(stripes, (0, 0, 413, 413), SIDE).std() < 15


def test_a_chip_beyond_the_picture_is_black():
    assert not crop(np.full((100, 100, 3), 255, np.uint8), (-300, 0, -200, 100), SIDE).any()
