"""Presents the layers of format version 1 with the columns of the present one.

Such a run has a `buildings` file only if it was given footprints. What it did not record is null.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from geodet.publish import fields
from geodet.publish.layer import ChangedLayer, Layer
from geodet.vectors.columns import free_names

_FOOTPRINT_COLUMNS = ("building_id", "class", "score", "evidence", "detection_id", "scene", "datetime")
_STORAGE_COLUMNS = ("geometry", "bbox")


def layer(folder: Path, name: str, properties: Mapping[str, Any], classes: Sequence[str]) -> Layer:
    path = folder / f"{name}.parquet"
    if name == "buildings" and any(key.startswith("geodet:footprints_") for key in properties):
        return ChangedLayer(path, name, partial(_footprints, classes, properties["geodet:model"]))
    if name == "buildings":
        columns = ["id", *fields.buildings(classes)]
        return ChangedLayer(folder / "detections.parquet", name, partial(_detections, columns, "after"))
    if name == "unmatched":
        return ChangedLayer(path, name, partial(_detections, list(fields.unmatched(classes)), fields.UNMATCHED))
    if name == "coverage":
        # A date from a STAC Item cannot be told from a file's tag, so it is trusted no more than one.
        date_source = "option" if "datetime" in properties["geodet:corrections"] else "tag"
        return ChangedLayer(path, name, partial(_coverage, date_source))
    return Layer(path)


def _footprints(classes: Sequence[str], model: str, batch: pa.RecordBatch) -> pa.RecordBatch:
    ours = list(fields.buildings(classes))
    known = {name: batch[name] for name in _FOOTPRINT_COLUMNS}
    known |= {"found_in": _repeated("footprints", batch), "model": _repeated(model, batch)}
    own = [name for name in batch.schema.names if name not in (*_FOOTPRINT_COLUMNS, *_STORAGE_COLUMNS)]
    renamed = free_names(own, ours)
    known |= {new: batch[old] for old, new in zip(own, renamed, strict=True)}
    return _arranged(known, [*ours, *renamed], batch)


def _detections(columns: Sequence[str], found_in: str, batch: pa.RecordBatch) -> pa.RecordBatch:
    known = {name: batch[name] for name in fields.DETECTIONS}
    known |= {"building_id": batch["id"], "detection_id": batch["id"]}
    known |= {"found_in": _repeated(found_in, batch), "evidence": _repeated("detection", batch)}
    return _arranged(known, columns, batch)


def _coverage(date_source: str, batch: pa.RecordBatch) -> pa.RecordBatch:
    known = {name: batch[name] for name in ("scene", "status", "datetime")}
    known["date_source"] = pc.if_else(pc.is_valid(batch["datetime"]), date_source, _repeated(None, batch))
    known["scene_id"] = _repeated(None, batch)
    return _arranged(known, known, batch)


def _repeated(text: str | None, batch: pa.RecordBatch) -> pa.Array:
    return pa.repeat(pa.scalar(text, pa.string()), len(batch))


def _arranged(known: Mapping[str, pa.Array], columns: Iterable[str], batch: pa.RecordBatch) -> pa.RecordBatch:
    """The `columns` in order, then the batch's shapes. Those that are not `known` are all numbers."""
    no_numbers = pa.nulls(len(batch), pa.float64())
    arrays = {name: known.get(name, no_numbers) for name in columns}
    return pa.record_batch(arrays | {name: batch[name] for name in _STORAGE_COLUMNS})
