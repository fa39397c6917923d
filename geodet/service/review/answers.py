"""Puts a reviewer's answer in the log, once however often it is sent."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import shapely
import sqlalchemy as sa
from geopandas import GeoDataFrame

from geodet.classes import spelling_key
from geodet.errors import InputError
from geodet.event.following import follow
from geodet.event.log import append, read_log
from geodet.event.reviews import Review, added_building, checked_answer, reviews_of
from geodet.index.buildings import layer
from geodet.index.live import Index
from geodet.index.nearby import StandingSightings
from geodet.index.tables import BUILDINGS
from geodet.index.visits import pictures_of
from geodet.lonlat import Plane
from geodet.service.review.desk import Desk
from geodet.service.review.documents import MissedBuilding, NewReview, Receipt

POINT_SIDE_M = 10
LONGEST_M = 1000
"""A longer outline is a slip of the hand."""
LEAST_AREA_M2 = 0.5
POLAR_LATITUDE = 89


def give_answer(desk: Desk, index: Index, new: NewReview) -> Receipt:
    earlier = read_log(desk.folder).get(new.id) if new.id else None
    if isinstance(earlier, Review):  # Its building may have given way since.
        answer = earlier.answer if spelling_key(new.answer) == spelling_key(earlier.answer) else new.answer
        return _logged(desk.folder, earlier.model_copy(update={"building_id": new.building_id, "answer": answer}))
    row, grades = _as_seen(desk, index, new)
    answer = checked_answer(new.answer, grades)
    (review,) = reviews_of(desk.folder, row, answer, new.reviewer, new.queue or "picked", [new.id])
    return _logged(desk.folder, review)


def _as_seen(desk: Desk, index: Index, new: NewReview) -> tuple[GeoDataFrame, Sequence[str]]:
    """The building, and the grades that it may be given. The map shows the index's copy."""
    subject = desk.shown(new.building_id) if new.queue else None
    if subject:
        return subject.row, subject.grades
    with index.reading() as connection:
        live = layer(connection, desk.folder.name)
        return live.building(connection, new.building_id), live.grades


def add_building(desk: Desk, index: Index, missed: MissedBuilding) -> Receipt:
    """On a building that is known already it is a review of that one, whose id the receipt then has."""
    with index.reading() as connection:
        answer = checked_answer(missed.answer, layer(connection, desk.folder.name).grades)
        pictures = pictures_of(connection, desk.folder.name)
        review = added_building(_outline(missed), answer, missed.reviewer, missed.id, pictures)
        (key,) = follow([review], StandingSightings(connection, desk.folder.name)).tolist()
        known_as = connection.scalar(sa.select(BUILDINGS.c.feature).where(BUILDINGS.c.key == key))
    return _logged(desk.folder, review).model_copy(update={"building_id": known_as or review.building_id})


def _logged(folder: Path, review: Review) -> Receipt:
    append(folder, [review])
    stored = read_log(folder).get(review.id)
    is_same = isinstance(stored, Review) and stored.building_id == review.building_id and stored.answer == review.answer
    if not (stored and is_same):
        raise InputError(f"review {review.id}", "has the id of another review", "Give each review its own id")
    return Receipt.model_validate(vars(stored) | {"reviewed_at": stored.at})


def _outline(missed: MissedBuilding) -> shapely.Geometry:
    try:
        shape = shapely.force_2d(shapely.geometry.shape(missed.geometry.model_dump()))
    except (ValueError, shapely.errors.ShapelyError):
        shape = shapely.Polygon()
    lon, lat = np.abs(shapely.get_coordinates(shape)).T
    if shape.is_empty or not ((lon <= 360).all() and (lat <= POLAR_LATITUDE).all()):
        raise InputError("geometry", "is not in longitude and latitude", "Give a GeoJSON Polygon or Point")
    plane = Plane(*shapely.get_coordinates(shape)[0])
    half = POINT_SIDE_M / 2
    in_metres = (
        shapely.box(-half, -half, half, half)
        if isinstance(shape, shapely.Point)
        else shapely.transform(shape, plane.metres)
    )
    if np.ptp(shapely.get_coordinates(in_metres), axis=0).max() > LONGEST_M:
        raise InputError("geometry", f"is over {LONGEST_M:,} m long", "Outline one building")
    if not in_metres.is_valid or in_metres.area < LEAST_AREA_M2:
        raise InputError("geometry", "crosses itself or has no area", "Draw the outline again")
    return shapely.transform(in_metres, plane.degrees)
