"""Holds each scene's rows on disk, until the last scene is done."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from geopandas import GeoDataFrame

from geodet.errors import InputError
from geodet.pipeline.plan import Plan
from geodet.pipeline.rows import SceneRows, layer_schema
from geodet.publish import fields
from geodet.publish.alignment import AlignmentWriter
from geodet.publish.embeddings import EmbeddingWriter
from geodet.publish.layer import PIECE_ROWS, Layer, LayerWriter, geometries
from geodet.vectors.read import LONLAT

# A table costs milliseconds however small it is, so the rows of small scenes are gathered first.
_GATHERED_ROWS = 4000


@dataclass(frozen=True)
class Drafts:
    detections: Layer
    buildings: Layer
    """With the unmatched detections among them, and without the footprints' own columns."""
    ground: GeoDataFrame
    """Shapes with `scene` and `status`."""
    failures: list[InputError]
    offset_m: float
    """The median distance by which known buildings were moved to lie on the imagery."""
    astray: Mapping[str, list[str]]
    """For `footprints` and `before`, the names of the scenes that those buildings do not line up with."""


def write_drafts(plan: Plan, scenes: Iterator[SceneRows], folder: Path) -> Drafts:
    """The embeddings and the alignment need no settling, so they are written for good."""
    ground = []
    failures = []
    astray = defaultdict(list)
    moved_m = [np.empty(0, np.float32)]
    before = [(part.scene.name, part.scene.datetime) for part in plan.before]
    with ExitStack() as stack:
        detections = stack.enter_context(closing(_Draft(folder / "detections.draft", fields.DETECTIONS)))
        buildings = stack.enter_context(closing(_Draft(folder / "buildings.draft", fields.buildings(plan.grades))))
        embeddings = stack.enter_context(closing(EmbeddingWriter(folder)))
        alignment = stack.enter_context(closing(AlignmentWriter(folder, before)))
        for rows in scenes:
            name = rows.scene.name
            ids = rows.building_ids
            details = rows.details
            detections.add(rows.detections)
            buildings.add(rows.buildings)
            embeddings.add(name, ids[details["looked_at"]], rows.embeddings)
            alignment.add(name, ids, details["to_after"], details["to_before"], details["before_scene"])
            if rows.failure:
                failures.append(rows.failure)
            ground += [(name, status, shape) for status, shape in vars(rows.ground).items() if shape.area]
            moved_m.append(rows.moved_m)
            for found_in in rows.astray:
                astray[found_in].append(name)
            del rows, ids, details  # Before the next scene is taken in.
        embeddings.flush()
        alignment.flush()
        table = GeoDataFrame(ground, columns=["scene", "status", "geometry"], crs=LONLAT)
        distances = np.concatenate(moved_m)
        offset_m = float(np.median(distances)) if len(distances) else 0
        return Drafts(detections.finish(), buildings.finish(), table, failures, offset_m, astray)


class _Draft:
    def __init__(self, path: Path, kinds: Mapping[str, str]) -> None:
        self._kinds = kinds
        self._held: list[pa.RecordBatch] = []
        self._rows = 0
        self._writer = LayerWriter(path, self._features(layer_schema(kinds).empty_table()))

    def add(self, rows: pa.Table) -> None:
        for batch in rows.to_batches(PIECE_ROWS):
            self._held.append(batch)
            self._rows += len(batch)
            if self._rows >= _GATHERED_ROWS:
                self._flush()

    def finish(self) -> Layer:
        if self._held:
            self._flush()
        return self._writer.finish()

    def close(self) -> None:
        self._writer.close()

    def _flush(self) -> None:
        self._writer.add(self._features(pa.Table.from_batches(self._held)))
        self._held = []
        self._rows = 0

    def _features(self, rows: pa.Table) -> GeoDataFrame:
        typed = rows.drop_columns("geometry").to_pandas(use_threads=False).astype(self._kinds)
        return GeoDataFrame(typed, geometry=geometries(rows), crs=LONLAT)
