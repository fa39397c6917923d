"""Buildings planted on a grid of tiles, and a perfect detector that sees what each tile shows of them."""

from itertools import product

import numpy as np

from geodet.boxes import Boxes, intersection

TILE, COUNT = 256, 4


def windows(overlap):
    starts = np.arange(COUNT) * (TILE - overlap)
    return [np.array([x, y, x + TILE, y + TILE], float) for y, x in product(starts, starts)]


def plant(random, overlap, largest):
    """One building on each corner and on the middle of each seam, where there is room for it."""
    spots = np.arange(1, 2 * COUNT) * (TILE - overlap) / 2 + overlap / 2
    planted = np.empty((0, 4))
    for centre in random.permutation(list(product(spots, spots))):
        size = random.uniform(12, largest if random.random() < 0.3 else 50, 2)
        corner = centre - size * random.random(2)
        box = np.hstack([corner, corner + size]).clip(0, windows(overlap)[-1][2])
        if not intersection(box + np.array([-8, -8, 8, 8]), planted).any():
            planted = np.vstack([planted, box])
    return planted


def look(planted, window, random, jitter=0):
    """Each view gives a building its own score and class, as a real network may."""
    xyxy = (planted + random.uniform(-jitter, jitter, planted.shape) - np.tile(window[:2], 2)).clip(0, TILE)
    xyxy = xyxy[(xyxy[:, 2:] - xyxy[:, :2] >= 4).all(axis=1)]
    return Boxes(xyxy, random.uniform(0.4, 1, len(xyxy)), random.integers(0, 3, len(xyxy)))


def assert_once_and_whole(found, planted, tolerance):
    assert len(found) == len(planted)
    error = np.abs(found[:, None] - planted).max(axis=2)
    assert error.min(axis=0).max() <= tolerance
