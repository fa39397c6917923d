"""Writes what the grader saw in each building, so that it can learn from reviews without the imagery."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from geodet.publish.layer import PIECE_ROWS

EMBEDDINGS = "embeddings.parquet"


class EmbeddingWriter:
    """A row for each sighting: `building_id`, `scene` and `embedding`. With no rows there is no file."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / EMBEDDINGS
        self._held: list[pa.RecordBatch] = []
        self._writer: pq.ParquetWriter | None = None

    def add(self, scene: str, ids: NDArray[Any], embeddings: NDArray[np.float16]) -> None:
        for start in range(0, len(ids), PIECE_ROWS):
            rows = slice(start, start + PIECE_ROWS)
            columns = {
                "building_id": pa.array(ids[rows], pa.string()),
                "scene": pa.repeat(scene, len(ids[rows])),
                "embedding": pa.FixedSizeListArray.from_arrays(embeddings[rows].ravel(), embeddings.shape[1]),
            }
            self._held.append(pa.record_batch(columns))
            if sum(map(len, self._held)) >= PIECE_ROWS:
                self.flush()

    def flush(self) -> None:
        if not self._held:
            return
        table = pa.Table.from_batches(self._held)
        self._held = []
        if self._writer is None:
            # Looking for repeats among a network's numbers would only take time.
            self._writer = pq.ParquetWriter(self._path, table.schema, use_dictionary=["scene"], compression="none")
        self._writer.write_table(table)

    def close(self) -> None:
        if self._writer:
            self._writer.close()
