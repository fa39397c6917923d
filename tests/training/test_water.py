import numpy as np

from geodet.boxes import corners
from geodet.training.examples import Example
from geodet.training.water import flood

INTACT, FLOODED, RUINED = range(3)
LAWN = (150, 190, 170)


def street():
    pixels = np.full((160, 160, 3), LAWN, np.uint8)
    boxes = np.array([[20, 20, 50, 50], [100, 100, 130, 130]])
    for left, top, right, bottom in boxes:
        pixels[top:bottom, left:right] = (200, 60, 50)
    return Example(pixels, corners(boxes).astype(np.float32), np.array([INTACT, RUINED]))


def test_a_house_is_flooded_only_where_water_stands_round_it_and_its_roof_stays_dry():
    dry = street()
    wet_shares = {INTACT: [], FLOODED: []}
    for seed in range(40):
        wet = flood(dry, INTACT, FLOODED, np.random.default_rng(seed))
        assert np.array_equal(wet.pixels[21:49, 21:49], dry.pixels[21:49, 21:49])
        assert wet.labels[1] == RUINED
        is_water = wet.pixels[14:56, 14:56, 2] < LAWN[2] - 25
        is_yard = (dry.pixels[14:56, 14:56] == LAWN).all(axis=2)
        wet_shares[wet.labels[0]].append(is_water[is_yard].mean())
    assert min(wet_shares[FLOODED]) > 0.25
    assert max(wet_shares[INTACT]) < 0.5


def test_ground_with_no_buildings_can_be_flooded():
    field = Example(street().pixels, np.empty((0, 4, 2), np.float32), np.empty(0, int))
    assert not len(flood(field, INTACT, FLOODED, np.random.default_rng(0)).labels)
