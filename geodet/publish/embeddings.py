"""Keeps what the grader saw in each building, so that it can learn from reviews without the imagery."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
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


def read_embeddings(folder: Path, ids: Any, scenes: Any) -> tuple[NDArray[np.float16], NDArray[np.bool_]]:
    """The embeddings of some sightings of a run, and which of them have one. The others' are zeros."""
    found = np.zeros((len(ids), 0), np.float16)
    has_one = np.zeros(len(ids), bool)
    if not (len(ids) and (folder / EMBEDDINGS).is_file()):
        return found, has_one
    wanted = _sighting_names(ids, scenes)
    with pq.ParquetFile(folder / EMBEDDINGS, pre_buffer=False) as file:
        for group in range(file.num_row_groups):
            names = file.read_row_group(group, ["building_id", "scene"], use_threads=False)
            rows = pc.index_in(wanted, _sighting_names(names["building_id"], names["scene"]))
            is_here = rows.is_valid().to_numpy(zero_copy_only=False)
            if is_here.any():
                stored = file.read_row_group(group, ["embedding"], use_threads=False)["embedding"].combine_chunks()
                embeddings = stored.flatten().to_numpy().reshape(len(stored), -1)
                if not found.size:
                    found = np.zeros((len(ids), embeddings.shape[1]), np.float16)
                found[is_here] = embeddings[rows.drop_null().to_numpy()]
                has_one |= is_here
    return found, has_one


def _sighting_names(ids: Any, scenes: Any) -> pa.Array:
    texts = pa.table({"id": ids, "scene": scenes}).cast(pa.schema({"id": pa.string(), "scene": pa.string()}))
    return pc.binary_join_element_wise(texts["id"], texts["scene"], " ").combine_chunks()
