"""Where each known building lies on the after and the before imagery, which are some metres off its outline."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from geodet.boxes import Floats
from geodet.publish.layer import PIECE_ROWS

ALIGNMENT = "alignment.parquet"
_SCHEMA = pa.schema(
    [
        ("building_id", pa.string()),
        ("scene", pa.string()),
        ("after_east", pa.float32()),
        ("after_north", pa.float32()),
        ("before_scene", pa.string()),
        ("before_datetime", pa.timestamp("ms", "UTC")),
        ("before_east", pa.float32()),
        ("before_north", pa.float32()),
    ]
)


@dataclass(frozen=True)
class Alignment:
    """The degrees, east and north, that carry a building's outline onto each picture of it."""

    after: tuple[float, float] = (0, 0)
    before: tuple[float, float] = (0, 0)
    before_scene: str | None = None
    before_datetime: datetime | None = None


class AlignmentWriter:
    """A row for each sighting that was moved, or that a before scene shows. With no rows there is no file."""

    def __init__(self, folder: Path, before: Sequence[tuple[str, datetime | None]]) -> None:
        """`before` holds the name and the capture time of each before scene."""
        self._path = folder / ALIGNMENT
        self._names = pa.array([name for name, _ in before], pa.string())
        self._dates = pa.array([date for _, date in before], _SCHEMA.field("before_datetime").type)
        self._held: list[pa.RecordBatch] = []
        self._writer: pq.ParquetWriter | None = None

    def add(self, scene: str, ids: NDArray[Any], after: Floats, before: Floats, before_scene: NDArray[Any]) -> None:
        """`before_scene` is each one's number among the before scenes, or negative."""
        rows = np.flatnonzero(after.any(axis=1) | (before_scene >= 0))
        if not len(rows):
            return
        numbers = pa.array(before_scene[rows], mask=before_scene[rows] < 0)
        columns = [
            pa.array(ids[rows], pa.string()),
            pa.repeat(scene, len(rows)),
            *after[rows].astype(np.float32).T,
            self._names.take(numbers),
            self._dates.take(numbers),
            *before[rows].astype(np.float32).T,
        ]
        self._held.append(pa.record_batch(columns, _SCHEMA))
        if sum(map(len, self._held)) >= PIECE_ROWS:
            self.flush()

    def flush(self) -> None:
        if not self._held:
            return
        self._writer = self._writer or pq.ParquetWriter(self._path, _SCHEMA)
        self._writer.write_table(pa.Table.from_batches(self._held), PIECE_ROWS)
        self._held = []

    def close(self) -> None:
        if self._writer:
            self._writer.close()


def read_alignment(folder: Path, scene: str, building_id: str) -> Alignment:
    """Of one sighting in a run's folder. One that has no row was not moved."""
    path = folder / ALIGNMENT
    if not path.is_file():
        return Alignment()
    rows = pq.read_table(path, filters=[("scene", "=", scene), ("building_id", "=", building_id)], use_threads=False)
    if not len(rows):
        return Alignment()
    row = rows.to_pylist()[0]
    return Alignment(
        after=(row["after_east"], row["after_north"]),
        before=(row["before_east"], row["before_north"]),
        before_scene=row["before_scene"],
        before_datetime=row["before_datetime"],
    )
