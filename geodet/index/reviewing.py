"""Puts a collection's reviews on the buildings in the index. A new review touches only its own building."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

import numpy as np
import shapely
import sqlalchemy as sa

from geodet.boxes import Integers
from geodet.classes import Classes
from geodet.detect.visits import Visit
from geodet.event.final import LESSON, MODEL, Unreviewed, Values, final, left_behind
from geodet.event.following import LOST, follow, supersede_only_namesakes, together
from geodet.event.log import Log
from geodet.event.reviews import Review, Undo
from geodet.index import bulk, tallies
from geodet.index.nearby import StandingSightings
from geodet.index.selection import Row
from geodet.index.spatial import place
from geodet.index.tables import BUILDINGS, REVIEWS, RUN_SHIFT, VISITS, of_run
from geodet.index.visits import pictures_of, stored_visit
from geodet.index.zoning import Zoning

_FINAL = ("class", "score", "graded_by", "found_in", "conflict", "reviewer", "reviewed_at", "answer", "review_id")
_UNREVIEWED = ("feature", "visit", "model_class", "model_score", "model_found_in", "lesson_class", "lesson_score")
_OWN_PROPERTIES = ("building_id", "evidence", "area_m2", "scene", "datetime", "run_id")


@dataclass(frozen=True)
class Reviewing:
    connection: sa.Connection
    collection: str
    log: Log
    classes: Classes
    own_run: int
    """Stands for a run in the keys of the buildings that only reviews know."""
    ids_are_ours: bool
    """Whether the layer's `id` repeats `building_id`."""

    def all_again(self) -> None:
        """After the runs or the lessons have changed."""
        ours = REVIEWS.c.collection == self.collection
        were_reviewed = set(self.connection.scalars(sa.select(REVIEWS.c.building).where(ours)))
        self.connection.execute(REVIEWS.delete().where(ours))
        reviews = self.log.reviews
        keys = together(reviews, follow(reviews, self._standing))
        self._put_on(were_reviewed | self._add(self._numbered(self.log.records), keys))

    def add_newest(self, records: Sequence[Review | Undo]) -> None:
        """`records` are the end of the log."""
        changed = [self.log.get(record.review) if isinstance(record, Undo) else record for record in records]
        if not supersede_only_namesakes([each for each in changed if isinstance(each, Review)], self._standing):
            self.all_again()
            return
        reviews = self._numbered(records)
        touched = self._add(reviews, follow(list(reviews.values()), self._standing))
        for ids in bulk.in_chunks([record.review for record in records if isinstance(record, Undo)]):
            undone = REVIEWS.delete().where(REVIEWS.c.collection == self.collection, REVIEWS.c.id.in_(ids))
            touched.update(self.connection.scalars(undone.returning(REVIEWS.c.building)))
        self._put_on(touched)

    @property
    def _standing(self) -> StandingSightings:
        return StandingSightings(self.connection, self.collection)

    def _numbered(self, records: Sequence[Review | Undo]) -> dict[int, Review]:
        """Those at the end of the log that are reviews in force, by their places in it."""
        numbered = enumerate(records, len(self.log.records) - len(records))
        return {number: each for number, each in numbered if each.kind == "review" and each.id not in self.log.undone}

    def _add(self, reviews: Mapping[int, Review], buildings: Integers) -> set[int]:
        """Returns the keys of the buildings."""
        keys = buildings.tolist()
        columns = {
            "collection": [self.collection] * len(keys),
            "id": [review.id for review in reviews.values()],
            "number": list(reviews),
            "building": keys,
        }
        bulk.insert(self.connection, REVIEWS, columns)
        return set(keys)

    def _reviews_of(self, keys: Sequence[int]) -> dict[int, list[Any]]:
        c = REVIEWS.c
        statement = sa.select(c.building, c.number).where(c.collection == self.collection, c.building.in_(keys))
        found = defaultdict(list)
        for key, number in sorted(map(tuple, self.connection.execute(statement))):
            found[key].append(self.log.records[number])
        return found

    def _put_on(self, keys: Collection[int]) -> None:
        for some in bulk.in_chunks(sorted(key for key in keys if key != LOST)):
            self._put_on_sightings(some)
        if LOST in keys:
            self._keep_what_is_left_behind()

    def _put_on_sightings(self, keys: Sequence[int]) -> None:
        columns = [BUILDINGS.c[name] for name in ("key", "standing", "zone", *_FINAL, *_UNREVIEWED)]
        rows = self.connection.execute(sa.select(*columns).where(BUILDINGS.c.key.in_(keys))).all()
        their_visits = sa.select(VISITS).where(VISITS.c.key.in_({row.visit for row in rows}))
        visits = {row.key: stored_visit(row) for row in self.connection.execute(their_visits)}
        reviews = self._reviews_of(keys)
        old = []
        new = []
        for row in rows:
            stored = row._asdict()
            changed = stored | _storable(final(_unreviewed(row, visits[row.visit]), reviews[row.key], self.classes))
            if changed != stored:
                old.append(stored)
                new.append(changed)
        changes = {name: [each[name] for each in new] for name in _FINAL}
        bulk.update(self.connection, BUILDINGS, [each["key"] for each in new], changes)
        tallies.amend(self.connection, self.collection, old, new)

    def _keep_what_is_left_behind(self) -> None:
        pictures = partial(pictures_of, self.connection, self.collection)
        behind = [values for values, _ in left_behind(self._reviews_of([LOST])[LOST], pictures, self.classes)]
        self.connection.execute(BUILDINGS.delete().where(of_run(BUILDINGS, self.own_run)))
        if behind:
            bulk.insert(self.connection, BUILDINGS, self._rows(behind))
        tallies.recount(self.connection, self.collection, self.own_run)

    def _rows(self, behind: Sequence[Values]) -> bulk.Columns:
        outlines = np.array([values["geometry"] for values in behind], object)
        stored = [_storable(values) for values in behind]
        first = self.own_run << RUN_SHIFT
        return {
            "key": range(first, first + len(behind)),
            "collection": [self.collection] * len(behind),
            "standing": [True] * len(behind),
            "feature": [values["building_id"] for values in behind],
            **{name: [values[name] for values in stored] for name in (*_FINAL, "model_class", "datetime")},
            "zone": Zoning.stored(self.connection, self.collection).names_at(shapely.bounds(outlines)),
            "properties": [bulk.as_json(self._properties(values)) for values in behind],
            **place(outlines),
        }

    def _properties(self, values: Values) -> Values:
        properties = {name: values[name] for name in _OWN_PROPERTIES}
        return properties | {"id": values["building_id"]} if self.ids_are_ours else properties


def _unreviewed(row: Row, visit: Visit) -> Unreviewed:
    if row.lesson_class is None:
        return Unreviewed(row.feature, row.model_class, row.model_score, MODEL, row.model_found_in, visit)
    return Unreviewed(row.feature, row.lesson_class, row.lesson_score, LESSON, row.model_found_in, visit)


def _storable(values: Values) -> Values:
    return {name: value.timestamp() if isinstance(value, datetime) else value for name, value in values.items()}
