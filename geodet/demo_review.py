"""Reviews a sample of the demo's town, with the classes that it was drawn with in place of a person."""

from pathlib import Path

import numpy as np
from pyproj import Transformer

from geodet.boxes import Floats
from geodet.classes import NOT_A_BUILDING
from geodet.demo import CRS, drawn_houses
from geodet.event.event import Event
from geodet.event.log import append
from geodet.event.reviews import reviews_of
from geodet.event.samples import draw

REVIEWER = "geodet demo"
SAMPLE_SIZE = 60
NEAR_M = 10
"""A building that was found further than this from every house is none."""


def true_answers(lonlat: Floats) -> list[str]:
    places, classes = drawn_houses()
    found = np.column_stack(Transformer.from_crs("EPSG:4326", CRS, always_xy=True).transform(*lonlat.T))
    distances = np.linalg.norm(found[:, None] - places, axis=2)
    return [classes[row.argmin()] if row.min() < NEAR_M else NOT_A_BUILDING for row in distances]


def review_sample(out: Path, collection: str) -> None:
    """A collection that has reviews is left as it is."""
    event = Event.open(out, collection)
    if event.log.records:
        return
    sample = event.buildings.take(np.sort(draw(event, SAMPLE_SIZE, seed=0)))
    answers = true_answers(sample.columns(["lon", "lat"]).to_numpy())
    append(event.folder, reviews_of(event.folder, sample.read(), answers, REVIEWER, "sample"))
