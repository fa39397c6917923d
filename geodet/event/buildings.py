"""Some of the standing buildings of an event, as a layer whose outlines are read from the runs' files."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from numpy.typing import NDArray

from geodet.boxes import Floats, Integers
from geodet.classes import Classes
from geodet.detect.verdict import area_m2
from geodet.event.columns import common_type, our_types
from geodet.event.following import follow_bounds
from geodet.event.graded import Graded
from geodet.event.zones import is_off_footprints
from geodet.lonlat import Shapes
from geodet.publish.embeddings import read_embeddings
from geodet.publish.layer import BBOX, PIECE_ROWS, Layer, geometries
from geodet.vectors.columns import free_names


@dataclass(frozen=True, eq=False)
class Buildings(Layer):
    """`path` is no file. It names the layer."""

    graded: Graded
    positions: Integers
    """Rising rows of `graded`."""
    classes: Classes

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def rows(self) -> int:
        return len(self)

    @cached_property
    def schema(self) -> pa.Schema:
        own = {name: kind for name, (_, kind) in self._own.items()}
        return pa.schema(our_types(self.graded.sightings.grades) | own | {"geometry": pa.binary()})

    @cached_property
    def geometry_types(self) -> list[str]:
        sightings = self.graded.sightings
        stored = {kind for part in sightings.parts if len(part.rows) for kind in part.layer.geometry_types}
        others = [*sightings.verdict.outlines.values(), *self.graded.behind_outlines]
        return sorted(stored | {shape.geom_type for shape in others if shape}) or ["Polygon"]

    @cached_property
    def table(self) -> pd.DataFrame:
        """All that is held in memory."""
        return self.columns(list(self.graded.types))

    def columns(self, names: Sequence[str]) -> pd.DataFrame:
        """Some columns of `table` or of the layer."""
        if all(name in self.graded.types for name in names):
            table = pa.table({name: self.graded.take(name, self.positions) for name in names})
        else:
            table = pa.Table.from_batches(self.batches(names), pa.schema({name: self._type(name) for name in names}))
        return table.to_pandas(use_threads=False)

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        names = list(columns or self.schema.names)
        in_files = [name for name in names if name not in self.graded.types and name != "bbox"]
        for rows, stored in self._from_files(in_files):
            arrays = [stored[name] if name in in_files else self.graded.take(name, rows) for name in names]
            yield pa.record_batch(arrays, names)

    def take(self, which: NDArray[Any] | Sequence[int]) -> Self:
        """By a mask or by positions. The order stays the event's."""
        which = np.asarray(which)
        chosen = self.positions[which] if which.dtype == bool else np.unique(self.positions[which.astype(np.int64)])
        return replace(self, positions=chosen)

    def matches(self, where: str) -> NDArray[np.bool_]:
        """Which of them a CQL2 filter selects."""
        from geodet.event.where import matches  # SQLAlchemy is slow to import.

        return matches(self, where, self.classes.names)

    def where(self, where: str) -> Self:
        return self.take(self.matches(where))

    def outlines(self) -> Shapes:
        return np.concatenate([np.empty(0, object), *map(geometries, self.batches(["geometry"]))])

    def embeddings(self) -> tuple[NDArray[np.float16], NDArray[np.bool_]]:
        """What the grader saw in each, and whether it has one. The widest is the width of all."""
        sightings = self.graded.sightings
        sighted, _ = self.graded.split(self.positions)
        found = np.zeros((len(self), 0), np.float16)
        has_one = np.zeros(len(self), bool)
        ends = np.searchsorted(sighted, sightings.run_starts).tolist()
        for run, start, stop in zip(sightings.runs.values(), ends, ends[1:], strict=False):
            if stop > start:
                names = sightings.table.select(["building_id", "scene"]).take(sighted[start:stop])
                own, has_one[start:stop] = read_embeddings(run.path, names["building_id"], names["scene"])
                if own.shape[1] > found.shape[1]:
                    found = np.pad(found, ((0, 0), (0, own.shape[1] - found.shape[1])))
                found[start:stop, : own.shape[1]] = own
        return found, has_one

    @cached_property
    def class_counts(self) -> dict[str, int]:
        """For every class of the event, from the mildest to the worst."""
        counts = np.bincount(self._class_positions(), minlength=len(self.classes.names))
        return dict(zip(self.classes.by_severity, counts.tolist(), strict=True))

    def by_zone(self) -> pd.DataFrame:
        """A row for each zone and a last for the buildings in none, and a column for each class."""
        shape = (len(self.graded.zoned.names), len(self.classes.names))
        cells = np.ravel_multi_index((self.graded.zone_positions(self.positions), self._class_positions()), shape)
        counts = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
        return pd.DataFrame(counts, columns=self.classes.by_severity)

    def off_footprints_by_zone(self) -> Integers:
        """For each row of `by_zone`, the buildings that the footprints lack."""
        table = self.columns(["found_in", "run_id"])
        is_off = is_off_footprints(table["found_in"], table["run_id"]).to_numpy(bool, na_value=False)
        return self.take(is_off).by_zone().sum(axis=1).to_numpy()

    def follow(self, ids: Sequence[str], bounds: Floats) -> Integers:
        """Where some buildings of another time are now among these, or -1."""
        now_ids = self.columns(["building_id"])["building_id"]
        return follow_bounds(ids, _small(np.asarray(bounds)), now_ids, _small(self.graded.bounds(self.positions)))

    def _class_positions(self) -> Integers:
        names = pa.array(self.classes.by_severity, pa.string())
        return pc.index_in(self.graded.take("class", self.positions), names).to_numpy()

    @cached_property
    def _own(self) -> dict[str, tuple[str, pa.DataType]]:
        """The footprints' own columns, with the runs' name for each. Two runs may spell one in another case."""
        ours = our_types(self.graded.sightings.grades)
        types = defaultdict(list)
        for part in self.graded.sightings.parts:
            for name, stored in part.stored.items():
                if name not in (*ours, "geometry", "bbox"):
                    types[name].append(part.schema.field(stored).type)
        free = free_names(list(types), list(ours))
        return {new: (name, common_type(types[name])) for new, name in zip(free, types, strict=True)}

    def _type(self, name: str) -> pa.DataType:
        if name in self.schema.names:
            return self.schema.field(name).type
        return BBOX if name == "bbox" else self.graded.types[name]

    def _from_files(self, names: Sequence[str]) -> Iterator[tuple[Integers, Mapping[str, pa.Array]]]:
        """Rows of `graded`, piece by piece, with those of their columns that are not held."""
        if not names:
            for start in range(0, len(self), PIECE_ROWS):
                yield self.positions[start : start + PIECE_ROWS], {}
            return
        sighted, behind = self.graded.split(self.positions)
        types = {self._own[name][0] if name in self._own else name: self._type(name) for name in names}
        start = 0
        for piece in _gathered(self.graded.sightings.read(sighted, types)):
            rows = sighted[start : start + len(piece)]
            start += len(piece)
            yield rows, self._made_whole(rows, dict(zip(names, piece.columns, strict=True)))
        if len(behind):
            outlines = shapely.to_wkb(self.graded.behind_outlines)
            values = [self.graded.behind[row] | {"geometry": outlines[row]} for row in behind.tolist()]
            columns = {name: pa.array([each.get(name) for each in values], self._type(name)) for name in names}
            yield self.positions[len(sighted) :], columns

    def _made_whole(self, rows: Integers, columns: dict[str, pa.Array]) -> dict[str, pa.Array]:
        """With the outlines and areas of the pieces that were joined."""
        sightings = self.graded.sightings
        is_joined = np.isin(rows, sightings.joined)
        outlines = [sightings.verdict.outlines[row] for row in rows[is_joined].tolist()]
        for name, measure in (("geometry", shapely.to_wkb), ("area_m2", area_m2)):
            if outlines and name in columns:
                whole = pa.array(map(measure, outlines), columns[name].type)
                columns[name] = pc.replace_with_mask(columns[name], is_joined, whole)
        return columns


def _gathered(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """A table costs milliseconds however small it is, so those of small runs are joined."""
    held: list[pa.RecordBatch] = []
    for batch in batches:
        if held and sum(map(len, held)) + len(batch) > PIECE_ROWS:
            yield pa.concat_batches(held)
            held = []
        held.append(batch)
    if held:
        yield pa.concat_batches(held)


def _small(bounds: Floats) -> Floats:
    """The bounds of a shape that is cut at 180 degrees span the world, so such a one is followed by its id alone."""
    return np.where((bounds[:, 2] - bounds[:, 0] > 180)[:, None], np.nan, bounds)
