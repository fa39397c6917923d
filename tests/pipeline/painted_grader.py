"""A grader of painted buildings, which reads the one pixel in the middle of each."""

import hashlib

import numpy as np
import rasterio
import shapely
from pyproj import Transformer

from geodet.grade.buildings import FOOTPRINTS, NONE, Grades, on_after
from geodet.inference.grader_card import GraderCard
from geodet.inference.models import WEIGHTS, write_card
from tests.pipeline.painted import CLASSES

LOOK = np.dtype([("after", "u1", 3), ("before", "u1", 3), ("embedding", "<f2", 4)])
BRIGHT = 150


def save_grader(folder, classes=CLASSES):
    folder.mkdir()
    (folder / WEIGHTS).write_bytes(b"")
    spec = {"backbone": "residual", "side": 32, "margin_m": 4}
    about = {"recipe": "", "training_data": "", "licence": "MIT", "weights_sha256": hashlib.sha256(b"").hexdigest()}
    about["accuracy"] = {"painted": {"mean_F1": 0.87, "per_class": {classes[0]: 0.87}, "ungraded": 0}}
    return write_card(folder, GraderCard(name="painter", classes=classes, glance=spec, close=spec, **about))


def _pixels(scene, lonlat):
    places = np.column_stack(Transformer.from_crs(4326, scene.crs, always_xy=True).transform(*lonlat.T))
    with rasterio.open(scene.href) as file:
        return np.array(list(file.sample(places)))


def look(grader, scene, buildings, before_scenes):
    looks = np.zeros(len(buildings), LOOK)
    looks["after"] = _pixels(scene, buildings["inside"] + buildings["shift"])
    for number, before in enumerate(before_scenes):
        rows = buildings["before_scene"] == number
        looks["before"][rows] = _pixels(before, (buildings["inside"] + buildings["before_shift"])[rows])
    looks["embedding"][:, :3] = looks["after"]
    return looks


def weigh(card, buildings, looks, min_score):
    """A building's class is its bright band, and one that has gone is destroyed. In the before imagery, only the
    first band is a building: the others are pools. The outline drawn is a little smaller than the box."""
    is_there = looks["after"].max(axis=1) > BRIGHT
    was_there = looks["before"][:, 0] > BRIGHT
    label = np.select([is_there, was_there], [looks["after"].argmax(axis=1), len(card.classes) - 1], NONE)
    probability = np.where(label[:, None] == NONE, np.nan, 0.1 + 0.7 * np.eye(3)[label])
    score = probability.max(axis=1)
    keep = (buildings["found_in"] == FOOTPRINTS) | (score >= (min_score or 0))
    return Grades(label, score, probability, keep, shapely.buffer(on_after(buildings), -1e-6, join_style="mitre"))
