"""The figures of an event's report: which buildings it is about, their counts and intervals, and the table by zone."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from itertools import chain

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame

from geodet.classes import NOT_A_BUILDING, NOT_ASSESSED
from geodet.event.buildings import Buildings
from geodet.event.changes import KINDS, Changes, changes_since, parse_time
from geodet.event.estimates import Estimate, Validation, is_estimable
from geodet.event.event import Event
from geodet.event.schemes import read_scheme
from geodet.event.zones import OUTSIDE, polygons, zone_of
from geodet.lonlat import middles
from geodet.report.places import stand_in_zones
from geodet.report.ranking import INTERVAL_PARTS, blanked, unseen_zones
from geodet.report.request import ReportRequest
from geodet.vectors.columns import free_names
from geodet.vectors.footprints import read_footprints
from geodet.vectors.read import read_zones
from geodet.vectors.source import VectorSource


@dataclass(frozen=True)
class _ZoneFootprints:
    total: np.ndarray
    on_assessed_ground: np.ndarray


class Account:
    def __init__(self, request: ReportRequest) -> None:
        """All that a user can have got wrong is refused here, the quickest check first."""
        self.request = request
        since = None if request.since is None else parse_time(request.since)
        self.scheme = None if request.scheme is None else read_scheme(request.scheme)
        self.is_estimable = request.where is None or is_estimable(request.where)
        zones = read_zones(request.zones) if request.zones else None

        self.made = datetime.now(UTC)
        as_run = Event.open(request.out, request.collection)
        self._zones_of_runs = as_run.zones
        self.has_user_zones = zones is not None or as_run.zones is not None
        if not self.has_user_zones:
            zones = stand_in_zones(as_run.ground)
        self.event = as_run if zones is None else as_run.with_zones(zones)
        self.terms = self.scheme.terms(self.event.classes) if self.scheme else {}

        self._is_wanted = None if request.where is None else self.event.buildings.matches(request.where)
        self._footprints = self._count_footprints(request.footprints) if request.footprints else None
        self.changes: Changes | None = changes_since(self.event, since, request.where) if since else None

    @property
    def title(self) -> str:
        return self.request.title or f"Damage report: {self.event.name}"

    @cached_property
    def buildings(self) -> Buildings:
        return self.event.buildings if self._is_wanted is None else self.event.buildings.take(self._is_wanted)

    @cached_property
    def unmatched(self) -> Buildings:
        where = self.request.where
        return self.event.unmatched if where is None else self.event.unmatched.where(where)

    @cached_property
    def reviewed(self) -> int:
        return int(self.buildings.columns(["reviewer"])["reviewer"].notna().sum())

    @cached_property
    def validation(self) -> Validation:
        return Validation(self.event)

    @cached_property
    def estimate(self) -> Estimate | None:
        return self.validation.estimate(self._is_wanted) if self.is_estimable else None

    @cached_property
    def zones(self) -> GeoDataFrame:
        """What zones.csv holds. The share assessed is of the whole zone, whatever `where` picks."""
        table = self._whole_zones()
        names = self.event.classes.by_severity
        unseen = unseen_zones(table, names)
        table[names] = self.buildings.by_zone().iloc[: len(table)]
        table = blanked(table, names, unseen)

        added = self._intervals(table["zone"]) | self._change_counts(table["zone"])
        own = table.columns[table.columns.get_loc(names[-1]) + 1 :]
        # An earlier report's zones may be given again, and its intervals must not pass for today's.
        ours = [*KINDS, *(f"{name}_{part}" for name in names for part in INTERVAL_PARTS)]
        table = table.rename(columns=dict(zip(own, free_names(list(own), ours), strict=True)))
        for position, name in enumerate(added, len(table.columns) - len(own)):
            table.insert(position, name, pd.array(added[name], "Int64"))
        return table

    @property
    def distant(self) -> int:
        """The zones' footprints that lie away from the imagery, and so are not among the buildings."""
        if self._footprints:
            beside = self.event.counts.get(NOT_ASSESSED, 0)
            return max(int((self._footprints.total - self._footprints.on_assessed_ground).sum()) - beside, 0)
        known = self.event.buildings.by_zone().drop(columns=NOT_A_BUILDING, errors="ignore").sum(axis=1)
        return int((self.zones["all_buildings"] - known).sum())

    @property
    def _districts(self) -> GeoDataFrame:
        assert self.event.zones is not None  # There are stand-ins if nobody gave any.
        return self.event.zones

    def _whole_zones(self) -> GeoDataFrame:
        table = self.event.zone_table(self._footprint_totals())
        assert table is not None
        table = table.copy()

        are_graded = any(run.footprint_counts for run in self.event.runs.values())
        if self._footprints and not are_graded:  # The buildings were found in imagery, and are not these.
            rows = np.flatnonzero(self._footprints.total)
            share = self._footprints.on_assessed_ground[rows] / self._footprints.total[rows]
            table.loc[rows, "assessed_share"] = share.round(4)
        return table

    def _footprint_totals(self) -> list[int | None] | None:
        if self._footprints:
            return list(self._footprints.total)
        if self._zones_of_runs is None:
            return None
        # The file that the runs had may be given again.
        totals = dict(zip(self._zones_of_runs.geometry.to_wkb(), self._zones_of_runs["footprints"], strict=True))
        return [totals.get(outline) for outline in self._districts.geometry.to_wkb()]

    def _count_footprints(self, source: VectorSource) -> _ZoneFootprints:
        shapes = polygons(self._districts)
        assessed = self.event.ground["assessed"]
        shapely.prepare(assessed)
        counts = np.zeros((2, len(shapes) + 1), np.int64)
        for lonlat in _footprint_middles(source, self._districts):
            zone = zone_of(shapes, lonlat)
            counts[0] += np.bincount(zone, minlength=len(shapes) + 1)
            counts[1] += np.bincount(zone[shapely.intersects_xy(assessed, lonlat)], minlength=len(shapes) + 1)
        return _ZoneFootprints(*counts[:, :-1])

    def _intervals(self, zones: pd.Series) -> dict[str, list[int | None]]:
        if self.estimate is None:
            return {}
        labels = self.event.buildings.columns(["zone"])["zone"].fillna(OUTSIDE)
        by_zone = self.validation.by_group(labels if self._is_wanted is None else labels.where(self._is_wanted))
        figures = {zone: estimate.to_json() for zone, estimate in by_zone.items()}
        return {
            f"{name}_{part}": [figures[zone][name][key] if zone in figures else None for zone in zones]
            for name in self.estimate.totals
            for part, key in zip(INTERVAL_PARTS, ("value", "low", "high"), strict=True)
        }

    def _change_counts(self, zones: pd.Series) -> dict[str, list[int | None]]:
        if self.changes is None:
            return {}
        table = self.changes.table
        found = {kind: table["zone"][table["change"] == kind].fillna(OUTSIDE).value_counts() for kind in KINDS}
        return {kind: counts.reindex(zones, fill_value=0).tolist() for kind, counts in found.items()}


def _footprint_middles(source: VectorSource, zones: GeoDataFrame) -> Iterator[np.ndarray]:
    """Only the footprints beside one point are held. The others pass through, however many there are."""
    corner = shapely.Point(shapely.get_coordinates(zones.geometry.to_numpy())[0])
    footprints = read_footprints(source, corner)
    others = (piece[["lon", "lat"]].to_numpy() for piece in footprints.centres_of_others(zones))
    return chain([middles(shapely.bounds(footprints.table.geometry.to_numpy()))], others)
