"""What a building's neighbours say of it: wind, water and fire damage whole streets."""

import cv2
import numpy as np

from geodet.boxes import Floats

CELLS_PER_SPREAD = 2
MOST_CELLS = 2048
"""Along a side. Only a scene of tens of kilometres gets coarser cells."""
USUAL_WEIGHT = 1.0
"""The usual shares count as this many neighbours close by, so that a building alone leans nowhere."""


def leaning(places_m: Floats, probability: Floats, weight: Floats, usual: Floats, spread_m: float) -> Floats:
    """(n, classes): the logarithm of each class's share among the other buildings nearby, over its usual share.

    Neighbours count by their `weight` and by a Gaussian of their distance. They are summed on a grid, so the cost
    does not grow with how close they stand.
    """
    cell_m = max(spread_m / CELLS_PER_SPREAD, np.ptp(places_m, axis=0).max() / MOST_CELLS)
    cells = np.floor(places_m / cell_m).astype(int)
    column, row = (cells - cells.min(axis=0)).T
    sigma = spread_m / cell_m
    reach = int(3 * sigma)
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    votes = probability * weight[:, None]
    around = np.empty_like(votes)
    for label, own in enumerate(votes.T):
        grid = np.zeros((row.max() + 1, column.max() + 1))
        np.add.at(grid, (row, column), own)
        blurred = cv2.sepFilter2D(grid, -1, kernel, kernel, borderType=cv2.BORDER_CONSTANT)
        around[:, label] = blurred[row, column] - own
    around += USUAL_WEIGHT * usual
    return np.log(around / around.sum(axis=1, keepdims=True) / usual)
