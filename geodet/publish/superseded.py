"""Reads a run's sightings back as they were before some gave way to others."""

from collections.abc import Sequence
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from geodet.publish import fields
from geodet.publish.layer import ChangedLayer, Layer


def as_first_seen(standing: Sequence[Layer], superseded: Layer) -> list[Layer]:
    """Layers named and laid out like the standing ones. Where an outline was joined, its first piece replaces it."""
    joined = [
        name
        for batch in superseded.batches(["building_id", "why"])
        for name in batch.filter(pc.equal(batch["why"], fields.JOINED))["building_id"].to_pylist()
    ]
    layers: list[Layer] = []
    for layer in standing:
        layers.append(ChangedLayer(layer.path, layer.name, partial(_without, joined)) if joined else layer)
        layers.append(ChangedLayer(superseded.path, layer.name, partial(_like, layer.name, layer.schema.names)))
    return layers


def _without(ids: Sequence[str], batch: pa.RecordBatch) -> pa.RecordBatch:
    return batch.filter(pc.invert(pc.is_in(batch["building_id"], pa.array(ids))))


def _like(layer: str, columns: Sequence[str], batch: pa.RecordBatch) -> pa.RecordBatch:
    """The superseded rows that would have been in `layer`, with its columns."""
    is_unmatched = pc.equal(batch["found_in"], fields.UNMATCHED)
    if layer == "buildings":
        return batch.filter(pc.invert(is_unmatched)).select([*columns, "bbox"])
    rows = batch.filter(is_unmatched)
    return pa.record_batch({name: rows["building_id" if name == "id" else name] for name in (*columns, "bbox")})
