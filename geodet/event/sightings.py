"""The sightings of a collection's runs, settled by the standing rule. Outlines stay in the files until asked for.

A run whose scenes were all run again gives none.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from geopandas import GeoDataFrame

from geodet.boxes import Floats, Integers
from geodet.classes import NOT_ASSESSED
from geodet.detect.places import unbroken
from geodet.detect.sightings import brief_of
from geodet.detect.standing import decide
from geodet.detect.verdict import Verdict
from geodet.detect.visits import Visit, wholly_redone
from geodet.event.columns import FINAL, our_types, own_columns
from geodet.event.following import SIDES, Named, pairs_that_meet
from geodet.event.stamps import run_stamps
from geodet.event.visits import Picture, RunVisits
from geodet.lonlat import Shapes, middles
from geodet.publish import fields
from geodet.publish.damage import DAMAGE, cause_of
from geodet.publish.folder import RunFolder
from geodet.publish.layer import BBOX, PIECE_ROWS, Layer, bounds_of, geometries

_HELD = ("building_id", "detection_id", "class", "score", "found_in", "scene", "datetime")


@dataclass(frozen=True)
class Part:
    """One layer of sightings of one run."""

    layer: Layer
    rows: Integers
    """Those of the layer that count."""
    schema: pa.Schema
    stored: Mapping[str, str]
    """The layer's column behind each of the event's that it has."""


@dataclass(frozen=True)
class _Read:
    """What is kept of one run."""

    run: RunFolder
    parts: list[Part]
    table: pa.Table
    pictures: list[Picture]
    visit: Integers
    """Of each sighting, as a position in `pictures`."""


class Sightings:
    """A sighting is known by its row number, counted through the runs from the oldest."""

    def __init__(self, folder: Path, until: datetime | None = None, captured_by: datetime | None = None) -> None:
        self.problems: dict[str, str] = {}
        read = [each for each in self._read_runs(folder, until, captured_by) if each.pictures]
        read.sort(key=lambda each: (each.run.created, each.run.path.name))
        self.runs = {each.run.path.name: each.run for each in read}
        self.grades = list(dict.fromkeys(name for run in self.runs.values() for name in run.counts))
        self.parts = [part for each in read for part in each.parts]
        self.pictures = [picture for each in read for picture in each.pictures]
        self.run_starts = np.cumsum([0, *(len(each.table) for each in read)])
        self._part_starts = np.cumsum([0, *(len(part.rows) for part in self.parts)])
        if not read:
            return
        firsts = np.cumsum([0, *(len(each.pictures) for each in read)])
        self.visit = np.concatenate([first + each.visit for first, each in zip(firsts, read, strict=False)])
        self.table = pa.concat_tables([each.table for each in read], promote_options="default")
        del read
        self.bounds = bounds_of(self.table["bbox"].combine_chunks())
        self.table = self.table.drop_columns("bbox").combine_chunks()

        self.verdict = Verdict()
        self.places = self._places()
        self.verdict = self._settle()
        self.stands = np.ones(len(self), bool)
        self.stands[self.verdict.fallen.index] = False
        self.joined = np.array(sorted(self.verdict.outlines), np.int64)
        """The pieces that stand with a whole outline."""
        self._piece_bounds = self.bounds[self.joined]
        whole = self.outlines(self.joined)
        self.bounds[self.joined] = shapely.bounds(whole)
        self.places[self.joined] = shapely.bounds(unbroken(whole))

    def __len__(self) -> int:
        return int(self.run_starts[-1])

    def run_of(self, rows: Integers) -> Integers:
        """Positions in `runs`."""
        return np.searchsorted(self.run_starts, rows, "right") - 1

    def run_ids(self, rows: Integers) -> pa.Array:
        return pa.array(list(self.runs), pa.string()).take(self.run_of(rows))

    def of_run(self, position: int) -> pd.DataFrame:
        """What `as_graded` gives, without reading it again."""
        start, stop = self.run_starts[position : position + 2].tolist()
        bounds = self.bounds[start:stop].copy()
        is_own = (self.joined >= start) & (self.joined < stop)
        bounds[self.joined[is_own] - start] = self._piece_bounds[is_own]
        return _with_middles(self.table.slice(start, stop - start), bounds)

    def read(self, rows: Integers, types: Mapping[str, pa.DataType]) -> Iterator[pa.RecordBatch]:
        """Some columns of these rising rows, from the files. A run that lacks a column gives nulls."""
        schema = pa.schema(types)
        ends = np.searchsorted(rows, self._part_starts)
        for position in np.flatnonzero(np.diff(ends)).tolist():
            part = self.parts[position]
            wanted = part.rows[rows[ends[position] : ends[position + 1]] - self._part_starts[position]]
            stored = [part.stored[name] for name in types if name in part.stored]
            for batch in part.layer.batches(list(dict.fromkeys(stored)) or ["class"]):
                here = wanted[: np.searchsorted(wanted, len(batch))]
                if len(here):
                    yield _arranged(batch if len(here) == len(batch) else batch.take(here), part.stored, schema)
                wanted = wanted[len(here) :] - len(batch)
                if not len(wanted):
                    break

    def outlines(self, rows: Integers) -> Shapes:
        """Of these rising rows, with the whole outline for a piece that stands."""
        shapes = np.concatenate([np.empty(0, object), *map(geometries, self.read(rows, {"geometry": pa.binary()}))])
        for position in np.flatnonzero(np.isin(rows, list(self.verdict.outlines))).tolist():
            shapes[position] = self.verdict.outlines[int(rows[position])]
        return shapes

    def named(self, ids: Sequence[str]) -> Iterator[Named]:
        is_named = pc.is_in(self.table["building_id"], pa.array(ids, pa.string())).to_numpy()
        rows = np.flatnonzero(is_named & self.stands)
        texts = [self.table[name].take(rows).to_pylist() for name in ("building_id", "found_in")]
        return map(Named, rows.tolist(), *texts, self.bounds[rows].tolist())

    def near(self, places: Floats) -> GeoDataFrame:
        rows = np.unique(pairs_that_meet(places, self.places)[:, 1])
        rows = rows[self.stands[rows]]
        table = self.table.select(["building_id", "detection_id", "scene"]).take(rows)
        described = table.append_column("run_id", self.run_ids(rows)).to_pandas(use_threads=False)
        return GeoDataFrame(described.assign(key=rows), geometry=self.outlines(rows))

    def described(self) -> pd.DataFrame:
        """All of them, with their fates."""
        rows = np.arange(len(self))
        table = self.table.append_column("run_id", self.run_ids(rows)).to_pandas(use_threads=False)
        table["made"] = pd.to_datetime([run.created for run in self.runs.values()], utc=True)[self.run_of(rows)]
        table = table.assign(stands=self.stands, **dict(zip(SIDES, self.bounds.T, strict=True)))
        table = table.join(self.verdict.fallen)
        return table.assign(damage_removed=table["damage_removed"].eq(True))

    def _read_runs(self, folder: Path, until: datetime | None, captured_by: datetime | None) -> Iterator[_Read]:
        """A damaged run is left out and named, as the live layer does."""
        runs = []
        for run_id in run_stamps(folder):
            run = RunFolder(folder / run_id)
            with self._noting_damage(run):
                if run.is_overhead and run.created <= (until or run.created):
                    runs.append(run)
        # The newest first, so that the sightings of a run that they replace are not even read.
        newer: dict[str, list[Visit]] = defaultdict(list)
        for run in sorted(runs, key=lambda run: run.created, reverse=True):
            with self._noting_damage(run):
                visits = RunVisits(run)
                repeats = [other for visit in visits.shown for other in newer[visit.scene_id]]
                yield _read_run(run, visits, all(wholly_redone(visits.shown, repeats)), captured_by)
                for visit in visits.shown:
                    newer[visit.scene_id] += [visit] if visit.scene_id else []

    @contextmanager
    def _noting_damage(self, run: RunFolder) -> Iterator[None]:
        try:
            yield
        except DAMAGE as error:
            self.problems[run.path.name] = cause_of(error)

    def _places(self) -> Floats:
        cut_at_180 = np.flatnonzero(self.bounds[:, 2] - self.bounds[:, 0] > 180)
        if not len(cut_at_180):
            return self.bounds
        places = self.bounds.copy()
        places[cut_at_180] = shapely.bounds(unbroken(self.outlines(cut_at_180)))
        return places

    def _settle(self) -> Verdict:
        visits = [picture.visit for picture in self.pictures]
        if len(visits) < 2 or not len(self):
            return Verdict()
        columns = self.table.select(["building_id", "class", "score", "found_in"])
        briefs = []
        for start in range(0, len(self), PIECE_ROWS):
            rows = slice(start, start + PIECE_ROWS)
            piece = columns[rows].to_pandas(use_threads=False).assign(visit=self.visit[rows])
            briefs.append(brief_of(visits, piece, self.places[rows]))
        brief = np.concatenate(briefs)
        del briefs
        return decide(visits, brief, self._fetch)

    def _fetch(self, rows: Integers) -> Iterator[tuple[slice, GeoDataFrame]]:
        for start in range(0, len(rows), PIECE_ROWS):
            some = rows[start : start + PIECE_ROWS]
            ids = self.table["building_id"].take(some).to_numpy()
            yield slice(start, start + len(some)), GeoDataFrame({"building_id": ids}, geometry=self.outlines(some))


def as_graded(run: RunFolder) -> pd.DataFrame:
    """All the sightings of a run as it gave them, with `lon` and `lat`."""
    table = _read_layers(run, False, None)[1]
    return _with_middles(table.drop_columns("bbox"), bounds_of(table["bbox"].combine_chunks()))


def _with_middles(table: pa.Table, bounds: Floats) -> pd.DataFrame:
    lon, lat = middles(bounds).T
    return table.to_pandas(use_threads=False).assign(lon=lon, lat=lat)


def _read_layers(run: RunFolder, is_replaced: bool, captured_by: datetime | None) -> tuple[list[Part], pa.Table]:
    types = our_types(list(run.counts))
    held = {name: types[name] for name in (*_HELD, *fields.probabilities(list(run.counts)))}
    schema = pa.schema(held | {"bbox": BBOX})
    parts = []
    tables = []
    for layer in run.sightings():
        layer_schema = layer.schema
        stored = {name: name for name in layer_schema.names if name in types and name not in FINAL}
        stored |= {"geometry": "geometry", "bbox": "bbox"}
        if layer.name == "unmatched":
            stored["detection_id"] = "id"
        else:
            stored |= own_columns(run, layer_schema.names)
        batches = () if is_replaced else layer.batches([stored[name] for name in schema.names])
        table = pa.Table.from_batches([_arranged(batch, stored, schema) for batch in batches], schema)
        rows = np.arange(len(table), dtype=np.int32)
        if captured_by:
            rows = rows[pc.less_equal(table["datetime"], captured_by).fill_null(False).to_numpy()]
            table = table.take(rows)
        parts.append(Part(layer, rows, layer_schema, stored))
        tables.append(table)
    table = pa.concat_tables(tables)
    return parts, table.set_column(schema.names.index("class"), "class", table["class"].fill_null(NOT_ASSESSED))


def _read_run(run: RunFolder, visits: RunVisits, is_replaced: bool, captured_by: datetime | None) -> _Read:
    parts, table = _read_layers(run, is_replaced, captured_by)
    positions = visits.positions(table["scene"].combine_chunks(), bounds_of(table["bbox"].combine_chunks()))
    shown = np.arange(len(visits.shown))
    if captured_by:
        shown = shown[np.array([visit.captured for visit in visits.shown], float) <= captured_by.timestamp()]
    used = np.union1d(shown, positions)
    pictures = [Picture(run.path.name, visits.visits[position]) for position in used.tolist()]
    return _Read(run, parts, table, pictures, np.searchsorted(used, positions).astype(np.int32))


def _arranged(batch: pa.RecordBatch, stored: Mapping[str, str], schema: pa.Schema) -> pa.RecordBatch:
    columns = []
    for field in schema:
        column = batch[stored[field.name]] if field.name in stored else pa.nulls(len(batch), field.type)
        columns.append(column if column.type == field.type else column.cast(field.type, safe=False))
    return pa.RecordBatch.from_arrays(columns, schema=schema)
