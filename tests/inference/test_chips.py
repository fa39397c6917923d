import cv2
import numpy as np
import shapely
from hypothesis import given
from hypothesis import strategies as st
from shapely.affinity import rotate

from geodet.inference.chips import MOST_CORNERS, cut, draw, trace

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


@given(step=st.floats(0.5, 7), x=st.floats(150, 450), y=st.floats(150, 450))
def test_the_centre_lands_in_the_middle_at_any_scale(step, x, y):
    rows, columns = np.indices((600, 600)) + 0.5
    spot = 255 * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / (2 * (4 * step) ** 2))
    chip = cut(np.dstack([spot] * 3).astype(np.uint8), np.eye(2) / step, np.array([x, y]), SIDE)
    moments = cv2.moments(chip[..., 0])
    np.testing.assert_allclose(np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5, SIDE / 2, atol=0.2)


def test_fine_stripes_are_averaged_and_not_aliased():
    stripes = np.zeros((800, 800, 3), np.uint8)
    stripes[:, ::2] = 200
    assert cut(stripes, np.eye(2) / 4.3, np.array([400, 400]), SIDE).std() < 5


def test_a_chip_beyond_the_picture_is_black():
    white = np.full((100, 100, 3), 255, np.uint8)
    for step in 1, 4:
        assert not cut(white, np.eye(2) / step, np.array([-900, 50]), SIDE).any()
