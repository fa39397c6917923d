"""Chooses what to hold out of training: whole places, so that no roof or wall is on both sides."""

from itertools import combinations

import numpy as np
import shapely
from numpy.typing import NDArray

from geodet.boxes import Floats, Integers
from geodet.lonlat import WORLD

# A quarter is held out. More places would balance the classes better, but their borders would cut more buildings.
HELD_OUT_SHARE = 0.25
HALVINGS = 3
PHOTO_RUNS = 16


def held_out_ground(centres: Floats, label: Integers) -> shapely.Geometry:
    """The ground to hold out, given the labels' centres. Both are in longitude and latitude."""
    centres = (centres + 180) % 360 - 180
    places = _halved(centres, np.array(WORLD, float), HALVINGS)
    counts = [np.bincount(label[_within(centres, place)], minlength=label.max() + 1) for place in places]
    return shapely.union_all([shapely.box(*places[n]) for n in _fairest(np.array(counts))])


def held_out_photos(labels: list[Integers]) -> NDArray[np.bool_]:
    """Which photos to hold out, given their labels in name order. Neighbours show one building, so runs go whole."""
    run = np.arange(len(labels)) * min(PHOTO_RUNS, len(labels)) // len(labels)
    label = np.concatenate(labels)
    counts = np.zeros((run.max() + 1, label.max() + 1), np.int64)
    np.add.at(counts, (np.repeat(run, [len(each) for each in labels]), label), 1)
    return np.isin(run, _fairest(counts))


def _within(points: Floats, bounds: Floats) -> NDArray[np.bool_]:
    return np.all((points >= bounds[:2]) & (points < bounds[2:]), axis=1)


def _halved(points: Floats, bounds: Floats, times: int) -> list[Floats]:
    """Rectangles that tile `bounds`, each with as many points, cut across the way that the points spread most."""
    points = points[_within(points, bounds)]
    if times == 0 or len(points) < 2:
        return [bounds]
    axis = np.argmax(np.ptp(points, axis=0) * [np.cos(np.radians(points[0, 1])), 1])
    low = bounds.copy()
    high = bounds.copy()
    low[axis + 2] = high[axis] = np.median(points[:, axis])
    return _halved(points, low, times - 1) + _halved(points, high, times - 1)


def _fairest(counts: Integers) -> list[int]:
    """The places (rows) whose share of every class (columns) is nearest to HELD_OUT_SHARE."""
    choices = np.array(list(combinations(range(len(counts)), max(round(len(counts) * HELD_OUT_SHARE), 1))))
    shares = counts[choices].sum(axis=1) / counts.sum(axis=0).clip(1)
    return choices[((shares - HELD_OUT_SHARE) ** 2).sum(axis=1).argmin()].tolist()
