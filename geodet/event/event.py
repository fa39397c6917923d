"""What stands in a collection, read from its folder alone: the runs, settled, with its lessons and reviews."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from geopandas import GeoDataFrame

from geodet.boxes import Integers
from geodet.classes import Classes
from geodet.errors import InputError, NotFoundError
from geodet.event.buildings import Buildings
from geodet.event.districts import given_zones, zones_of
from geodet.event.graded import Graded, Taught, Zoned
from geodet.event.lessons import read_lessons
from geodet.event.log import Log, read_log
from geodet.event.reviews import Review
from geodet.event.sightings import Sightings
from geodet.event.stamps import Stamp, run_stamps, stamp, subfolders
from geodet.event.visits import Picture, current
from geodet.event.zones import ground_by_status, zone_table
from geodet.lonlat import Shapes
from geodet.publish.folder import RunFolder
from geodet.publish.layer import attributes, geometries
from geodet.vectors.read import LONLAT

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Event:
    """A snapshot. Nothing is written, so the catalog may be read-only."""

    out: Path
    name: str
    stamp: Stamp
    log: Log
    _graded: Graded
    _given_zones: GeoDataFrame | None
    _is_past: bool

    @classmethod
    def open(
        cls,
        out: Path,
        collection: str,
        until: datetime | None = None,
        zones: GeoDataFrame | None = None,
        captured_by: datetime | None = None,
    ) -> Self:
        """`zones` take the place of the runs'.

        With `until` it is the collection as it was then. With `captured_by` it is what the model makes of the imagery
        that had been taken by then, with no review or lesson.
        """
        _check_exists(out, collection)
        folder = out / collection
        now = stamp(out, collection)
        reviews = Log() if captured_by else read_log(folder)
        if until:
            reviews = reviews.until(until)
        sightings = Sightings(folder, until, captured_by)
        _check_has_runs(folder, sightings)
        taught = Taught(sightings, {} if captured_by else read_lessons(folder, until))
        run_ids = [*sightings.runs, *sightings.problems]
        zoned = Zoned(sightings, zones_of(folder, run_ids) if zones is None else given_zones(zones))
        graded = Graded(sightings, taught, zoned, reviews.reviews, {})
        event = cls(out, collection, now, reviews, graded, zones, _is_past=bool(until or captured_by))
        for name, problem in event.problems.items():
            log.warning("Warning: %s is damaged, and the counts may be incomplete: %s", folder / name, problem)
        return event

    def refreshed(self) -> "Event":
        """The collection as it is now. The runs are read again only if they have changed."""
        now = stamp(self.out, self.name)
        if self._is_past or now.runs != self.stamp.runs:
            return self.open(self.out, self.name, zones=self._given_zones)
        if now == self.stamp:
            return self
        old = self._graded
        taught = old.taught if now.lessons == self.stamp.lessons else Taught(old.sightings, read_lessons(self.folder))
        reviews = read_log(self.folder)
        followed = {} if reviews.since(self.log.mark) is None else old.followed
        graded = Graded(old.sightings, taught, old.zoned, reviews.reviews, followed)
        return replace(self, stamp=now, log=reviews, _graded=graded)

    def with_zones(self, zones: GeoDataFrame) -> "Event":
        old = self._graded
        zoned = Zoned(old.sightings, given_zones(zones))
        graded = Graded(old.sightings, old.taught, zoned, self.log.reviews, old.followed)
        return replace(self, _graded=graded, _given_zones=zones)

    @property
    def folder(self) -> Path:
        return self.out / self.name

    @property
    def runs(self) -> dict[str, RunFolder]:
        """The overhead runs, oldest first."""
        return self._graded.sightings.runs

    @property
    def pictures(self) -> list[Picture]:
        return self._graded.sightings.pictures

    @property
    def graders(self) -> dict[str, str | None]:
        return {run_id: run.grader_sha256 for run_id, run in self.runs.items()}

    @property
    def problems(self) -> dict[str, str]:
        """The run folders, and the lines of the log, that cannot be read."""
        return {**self._graded.sightings.problems, **self._graded.taught.problems, **self.log.problems}

    @cached_property
    def classes(self) -> Classes:
        standing = np.concatenate([self._graded.standing(unmatched=False), self._graded.standing(unmatched=True)])
        return self._graded.meanings.with_found(self._graded.column("class").take(standing).unique().to_pylist())

    @property
    def grades(self) -> list[str]:
        """The classes that a person may give, from the mildest."""
        return self._graded.meanings.grades

    @cached_property
    def buildings(self) -> Buildings:
        return self._layer("buildings", self._graded.standing(unmatched=False))

    @cached_property
    def unmatched(self) -> Buildings:
        return self._layer("unmatched", self._graded.standing(unmatched=True))

    @property
    def counts(self) -> dict[str, int]:
        return self.buildings.class_counts

    def find(self, building_ids: Iterable[str]) -> Buildings:
        """The buildings and unmatched detections that have these ids."""
        is_named = pc.is_in(self._graded.column("building_id"), pa.array(list(building_ids), pa.string()))
        stands = np.append(self._graded.sightings.stands, np.ones(len(self._graded.behind), bool))
        return self._layer("buildings", np.flatnonzero(is_named.to_numpy(zero_copy_only=False) & stands))

    @cached_property
    def reviews(self) -> pd.DataFrame:
        """Those in force, oldest first, each with the id of the building that it `stands_as` now."""
        reviews = self.log.reviews
        table = pd.DataFrame(map(vars, reviews), columns=list(Review.model_fields)).drop(columns="kind")
        rows = pa.array([self._graded.row_of_review.get(review.id) for review in reviews], pa.int64())
        times = {name: pd.to_datetime(table[name], utc=True) for name in ("at", "captured")}
        return table.assign(**times, stands_as=self._graded.column("building_id").take(rows).to_pandas())

    @cached_property
    def sightings(self) -> pd.DataFrame:
        """Every one, as its run gave it, with what the standing rule made of it."""
        return self._graded.sightings.described()

    def outlines(self, sightings: Integers) -> Shapes:
        rising, order = np.unique(np.asarray(sightings, np.int64), return_inverse=True)
        return self._graded.sightings.outlines(rising)[order]

    @cached_property
    def coverage(self) -> GeoDataFrame:
        """Each scene's ground, with its `run_id`. A scene that was wholly run again is there once."""
        kept = {(picture.run_id, picture.visit.name) for picture in current(self._graded.sightings.pictures)}
        tables = []
        for run_id, run in self.runs.items():
            for batch in run.layer("coverage").batches():
                table = pa.table(batch).append_column("run_id", pa.repeat(run_id, len(batch)))
                tables.append(table.filter([(run_id, scene) in kept for scene in batch["scene"].to_pylist()]))
        if not tables:
            return next(iter(self.runs.values())).layer("coverage").empty().assign(run_id="")
        table = pa.concat_tables(tables, promote_options="permissive")
        return GeoDataFrame(attributes(table), geometry=geometries(table), crs=LONLAT)

    @cached_property
    def ground(self) -> dict[str, shapely.Geometry]:
        return ground_by_status(self.coverage)

    @property
    def zones(self) -> GeoDataFrame | None:
        return self._graded.zoned.zones

    def zone_table(self, footprints: Sequence[int | None] | None = None) -> GeoDataFrame | None:
        """`footprints` take the place of the zones' own totals."""
        if self.zones is None:
            return None
        zones = self.zones if footprints is None else self.zones.assign(footprints=pd.array(footprints, "Int64"))
        buildings = self.buildings
        return zone_table(zones, buildings.by_zone(), buildings.off_footprints_by_zone(), self.ground["assessed"])

    def _layer(self, name: str, rows: Integers) -> Buildings:
        return Buildings(self.folder / name, self._graded, rows, self.classes)


def _check_has_runs(folder: Path, sightings: Sightings) -> None:
    if sightings.runs:
        return
    for run_id, problem in sightings.problems.items():
        raise InputError(folder / run_id, f"is damaged: {problem}", "Delete it, and repeat the run")
    raise NotFoundError(folder, "holds no run of overhead imagery", "Check the collection's name")


def _check_exists(out: Path, collection: str) -> None:
    names = sorted(entry.name for entry in subfolders(out))
    if collection in names:
        return
    with_runs = [name for name in names if run_stamps(out / name)]
    fix = f"Its collections are: {', '.join(with_runs)}" if with_runs else "Give the folder of the runs with --out"
    raise NotFoundError(f"`{collection}`", f"is not a collection of {out}", fix)
