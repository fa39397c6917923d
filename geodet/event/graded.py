"""The sightings of a collection with its lessons and reviews put on them, as columns that are made when asked for."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from geopandas import GeoDataFrame

from geodet.boxes import Floats, Integers
from geodet.classes import Classes
from geodet.event.columns import our_types
from geodet.event.final import LESSON, MODEL, Unreviewed, Values, final, left_behind
from geodet.event.following import LOST, SIDES, follow, together
from geodet.event.lessons import Lesson
from geodet.event.regrading import lesson_for, regrade
from geodet.event.reviews import Review
from geodet.event.sightings import Sightings
from geodet.event.zones import polygons, zone_of
from geodet.lonlat import middles
from geodet.publish import fields
from geodet.publish.damage import DAMAGE, cause_of
from geodet.publish.layer import as_bbox


class Taught:
    """The `columns` of the sightings that lessons bear on."""

    def __init__(self, sightings: Sightings, lessons: Mapping[str, Lesson]) -> None:
        self.problems: dict[str, str] = {}
        self.is_regraded = np.zeros(len(sightings), bool)
        names = ["class", "score", *fields.probabilities(sightings.grades)]
        self.columns = {name: sightings.table[name].combine_chunks() for name in names}
        values: dict[str, list[pa.Array]] = defaultdict(list)
        for position, (run_id, run) in enumerate(sightings.runs.items()):
            lesson = lesson_for(run, lessons)
            if lesson is None or sightings.run_starts[position] == sightings.run_starts[position + 1]:
                continue
            try:
                regraded = regrade(run, lesson, sightings.of_run(position))
            except DAMAGE as error:
                self.problems[run_id] = f"what was learnt cannot be applied to it: {cause_of(error)}"
                continue
            self.is_regraded[sightings.run_starts[position] + regraded.rows] = True
            new = dict(zip(fields.probabilities(lesson.classes), map(pa.array, regraded.probability.T), strict=True))
            new["class"] = pa.array(lesson.classes, pa.string()).take(regraded.grade)
            new["score"] = pa.array(regraded.score)
            for name in names:
                values[name].append(new.get(name, pa.nulls(len(regraded.rows), pa.float64())))
        for name, arrays in values.items():
            self.columns[name] = pc.replace_with_mask(self.columns[name], self.is_regraded, pa.concat_arrays(arrays))


class Zoned:
    """The zone of each sighting."""

    def __init__(self, sightings: Sightings, zones: GeoDataFrame | None) -> None:
        self._sightings = sightings
        self.zones = zones
        self.shapes = np.empty(0, object) if zones is None else polygons(zones)
        self.names = pa.array([*([] if zones is None else zones["zone"]), None], pa.string())

    def at(self, bounds: Floats) -> Integers:
        return zone_of(self.shapes, middles(bounds)) if len(self.shapes) else np.zeros(len(bounds), np.int64)

    @cached_property
    def positions(self) -> Integers:
        return self.at(self._sightings.bounds)


class Graded:
    """The rows are the sightings, and then the buildings that only a review knows."""

    def __init__(
        self, sightings: Sightings, taught: Taught, zoned: Zoned, reviews: Sequence[Review], followed: Mapping[str, int]
    ) -> None:
        """`followed` holds the rows of the reviews that are known already, by their ids."""
        self.sightings = sightings
        self.taught = taught
        self.zoned = zoned
        self.meanings = Classes.union(run.classes for run in sightings.runs.values())
        new = [review for review in reviews if review.id not in followed]
        self.followed = dict(followed)
        self.followed.update(zip([review.id for review in new], follow(new, sightings).tolist(), strict=True))

        by_row = defaultdict(list)
        rows = together(reviews, [self.followed[review.id] for review in reviews])
        for review, row in zip(reviews, rows.tolist(), strict=True):
            by_row[row].append(review)
        behind = left_behind(by_row.pop(LOST, []), lambda: sightings.pictures, self.meanings)
        self.behind = [values for values, _ in behind]
        self._reviewed = np.array(sorted(by_row), np.int64)
        unreviewed = zip(self._reviewed.tolist(), self._unreviewed(self._reviewed), strict=True)
        self._finals = [final(building, by_row[row], self.meanings) for row, building in unreviewed]
        by_row.update(enumerate((group for _, group in behind), len(sightings)))
        self.row_of_review = {review.id: row for row, group in by_row.items() for review in group}

        self.behind_outlines = np.array([values["geometry"] for values in self.behind], object)
        self.types = self._types()
        self._made: dict[str, pa.Array] = {}

    def standing(self, unmatched: bool) -> Integers:
        is_unmatched = pc.equal(self.column("found_in"), fields.UNMATCHED).to_numpy(zero_copy_only=False)
        stands = np.append(self.sightings.stands, np.ones(len(self.behind), bool))
        return np.flatnonzero(stands & (is_unmatched == unmatched))

    def take(self, name: str, rows: Integers) -> pa.Array:
        """One of `types`, or `bbox`, for some rising rows."""
        if name in (*SIDES, "lon", "lat", "bbox"):
            bounds = self.bounds(rows)
            if name == "bbox":
                return as_bbox(bounds)
            return pa.array(bounds[:, SIDES.index(name)] if name in SIDES else middles(bounds)[:, int(name == "lat")])
        if name == "sighting":
            return pa.array(np.where(rows < len(self.sightings), rows, -1))
        if name == "zone":
            return self.zoned.names.take(self.zone_positions(rows))
        return self.column(name).take(rows)

    def split(self, rows: Integers) -> tuple[Integers, Integers]:
        """The sightings among some rising rows, and the positions of the others in `behind`."""
        count = np.searchsorted(rows, len(self.sightings))
        return rows[:count], rows[count:] - len(self.sightings)

    def bounds(self, rows: Integers) -> Floats:
        sighted, behind = self.split(rows)
        return np.concatenate([self.sightings.bounds[sighted], shapely.bounds(self.behind_outlines[behind])])

    def zone_positions(self, rows: Integers) -> Integers:
        sighted, _ = self.split(rows)
        return np.concatenate([self.zoned.positions[sighted], self.zoned.at(self.bounds(rows[len(sighted) :]))])

    def column(self, name: str) -> pa.Array:
        if name not in self._made:
            kind = self.types[name]
            column = self._without_reviews(name)
            if self._finals and name in self._finals[0]:
                is_reviewed = np.zeros(len(column), bool)
                is_reviewed[self._reviewed] = True
                column = pc.replace_with_mask(column, is_reviewed, _values(self._finals, name, kind))
            if self.behind:
                source = "model_class" if name == "unreviewed_class" else name
                column = pa.concat_arrays([column, _values(self.behind, source, kind)])
            self._made[name] = column
        return self._made[name]

    def _types(self) -> dict[str, pa.DataType]:
        """Of the columns that are held in memory."""
        ours = our_types(self.sightings.grades)
        held = {name: kind for name, kind in ours.items() if name not in ("evidence", "area_m2", "model")}
        held |= {f"model_{name}": column.type for name, column in self.taught.columns.items()}
        held |= {"unreviewed_class": pa.string(), "review_id": pa.string(), "sighting": pa.int64()}
        return held | dict.fromkeys((*SIDES, "lon", "lat"), pa.float64())

    def _without_reviews(self, name: str) -> pa.Array:
        sightings = self.sightings
        if name in self.taught.columns:
            return self.taught.columns[name]
        if name == "unreviewed_class":
            return self.taught.columns["class"]
        if name.removeprefix("model_") in sightings.table.column_names:
            return sightings.table[name.removeprefix("model_")].combine_chunks()
        if name == "run_id":
            return sightings.run_ids(np.arange(len(sightings)))
        if name == "graded_by":
            return pc.if_else(self.taught.is_regraded, LESSON, MODEL)
        if name == "conflict":
            return pa.repeat(False, len(sightings))
        return pa.nulls(len(sightings), self.types[name])

    def _unreviewed(self, rows: Integers) -> list[Unreviewed]:
        sightings = self.sightings
        columns = (
            sightings.table["building_id"].take(rows).to_pylist(),
            self.taught.columns["class"].take(rows).to_pylist(),
            self.taught.columns["score"].take(rows).to_pylist(),
            np.where(self.taught.is_regraded[rows], LESSON, MODEL).tolist(),
            sightings.table["found_in"].take(rows).to_pylist(),
            [sightings.pictures[visit].visit for visit in sightings.visit[rows].tolist()],
        )
        return [Unreviewed(*values) for values in zip(*columns, strict=True)]


def _values(rows: Sequence[Values], name: str, kind: pa.DataType) -> pa.Array:
    return pa.array([row.get(name) for row in rows], kind)
