"""Writes a layer as a zipped shapefile, within that format's limits on names, text and size."""

import csv
import re
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from itertools import count, groupby
from operator import itemgetter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyogrio

from geodet.errors import InputError
from geodet.publish.layer import Layer
from geodet.publish.spreadsheet import inert
from geodet.vectors.read import LONLAT

PART_BYTES = 2_000_000_000
"""Many programs read no .shp or .dbf past 2 GiB, so a larger layer is cut into parts."""
_MOST_FIELDS = 255
_NAME_BYTES = 10
_TEXT_BYTES = 254
_NUMBER_BYTES = 24
_WHOLE_LIMIT = 10**17
"""A longer whole number is read back as a rounded float, so it is written as text."""
_SHAPE_HEADER_BYTES = 64
"""The most by which a shape's record is longer than its WKB."""


def write_shapefile(layer: Layer, path: Path, style: str) -> None:
    """The archive also holds the QGIS `style`, and `fields.csv`, which gives each field's full name."""
    fields = [field for field in layer.schema if field.name != "geometry"]
    if len(fields) > _MOST_FIELDS:
        cause = f"would have {len(fields)} fields, and a shapefile holds {_MOST_FIELDS}"
        raise InputError(path.name, cause, "Take the GeoPackage")
    names = short_names([field.name for field in fields])
    lengths = _text_lengths(layer, fields)
    widths = {name: min(length, _TEXT_BYTES) for name, length in lengths.items()}
    stored = [_stored(field, name, widths.get(field.name)) for field, name in zip(fields, names, strict=True)]
    schema = pa.schema([*stored, ("geometry", pa.binary())])
    record_bytes = 1 + sum(widths.get(field.name, _NUMBER_BYTES) for field in fields)
    kind = "Point" if layer.geometry_types == ["Point"] else "Polygon"

    with (
        tempfile.TemporaryDirectory(dir=path.parent) as scratch,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for part, numbered in groupby(_in_parts(layer, schema, record_bytes), itemgetter(0)):
            stem = f"{layer.name}_{part + 1}" if part else layer.name
            pyogrio.write_arrow(
                pa.RecordBatchReader.from_batches(schema, map(itemgetter(1), numbered)),
                Path(scratch, "part.shp"),
                geometry_name="geometry",
                geometry_type=kind,
                crs=LONLAT,
                encoding="UTF-8",
            )
            for file in sorted(Path(scratch).iterdir()):
                archive.write(file, stem + file.suffix)
                file.unlink()
            archive.writestr(f"{stem}.qml", style)
        archive.write(_write_key(Path(scratch, "fields.csv"), fields, names, lengths), "fields.csv")


def short_names(names: Sequence[str]) -> list[str]:
    """Names of ten bytes at most, which differ in more than case. One that fits as it is never gives way."""
    short: dict[str, str] = {}
    taken: set[str] = set()
    for name in sorted(names, key=lambda name: name != _cut(_plain(name), _NAME_BYTES)):
        short[name] = next(each for each in _spellings(_plain(name)) if each.lower() not in taken)
        taken.add(short[name].lower())
    return [short[name] for name in names]


def _plain(name: str) -> str:
    """ArcGIS takes only letters, digits and `_`, with a letter first."""
    name = re.sub(r"\W", "_", name)
    return name if name[:1].isalpha() else f"f{name}"


def _spellings(name: str) -> Iterator[str]:
    yield _cut(name, _NAME_BYTES)
    for number in count(2):
        suffix = f"_{number}"
        yield _cut(name, _NAME_BYTES - len(suffix)) + suffix


def _cut(text: str, length: int) -> str:
    """The whole letters that fit in `length` bytes."""
    return text.encode()[:length].decode(errors="ignore")


def _text_lengths(layer: Layer, fields: Sequence[pa.Field]) -> dict[str, int]:
    """The bytes of the longest value, for each field that must be written as text."""
    lengths: dict[str, int] = {}
    candidates = [field.name for field in fields if not _always_fits(field.type)]
    for batch in layer.batches(candidates) if candidates else ():
        for name, column in zip(candidates, batch.columns, strict=True):
            if pa.types.is_integer(column.type) and not _has_long_numbers(column):
                continue
            longest = pc.max(pc.binary_length(column.cast(pa.string()))).as_py() or 1
            lengths[name] = max(longest, lengths.get(name, 1))
    texts = [field.name for field in fields if field.name in candidates and not pa.types.is_integer(field.type)]
    return dict.fromkeys(texts, 1) | lengths


def _always_fits(kind: pa.DataType) -> bool:
    return pa.types.is_floating(kind) or pa.types.is_boolean(kind) or pa.types.is_date32(kind)


def _has_long_numbers(column: pa.Array) -> bool:
    extremes = pc.min_max(column).as_py().values()
    return any(abs(value or 0) >= _WHOLE_LIMIT for value in extremes)


def _stored(field: pa.Field, name: str, text_bytes: int | None) -> pa.Field:
    if text_bytes:
        return pa.field(name, pa.string(), metadata={"GDAL:OGR:width": str(text_bytes)})
    return pa.field(name, pa.int32() if pa.types.is_boolean(field.type) else field.type)


def _in_parts(layer: Layer, schema: pa.Schema, record_bytes: int) -> Iterator[tuple[int, pa.RecordBatch]]:
    """The rows as they are stored, each run of them with the number of its part. An empty layer has one part too."""
    yield 0, pa.RecordBatch.from_pylist([], schema)
    written = 0
    for batch in layer.batches():
        columns = [_fitted(column, field.type) for column, field in zip(batch.columns, schema, strict=True)]
        rows = pa.record_batch(columns, schema)
        shape_bytes = pc.binary_length(batch["geometry"]).fill_null(0).to_numpy() + _SHAPE_HEADER_BYTES
        ends = written + np.maximum(shape_bytes, record_bytes).cumsum(dtype=np.int64)
        for part, start, length in zip(
            *np.unique(ends // PART_BYTES, return_index=True, return_counts=True), strict=True
        ):
            yield int(part), rows.slice(start, length)
        written = ends.max(initial=written)


def _fitted(column: pa.Array, kind: pa.DataType) -> pa.Array:
    column = column.cast(kind)
    if kind != pa.string() or (pc.max(pc.binary_length(column)).as_py() or 0) <= _TEXT_BYTES:
        return column
    return pa.array([text and _cut(text, _TEXT_BYTES) for text in column.to_pylist()], kind)


def _write_key(path: Path, fields: Sequence[pa.Field], names: Sequence[str], lengths: dict[str, int]) -> Path:
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["field", "full_name", "note"])
        for field, name in zip(fields, names, strict=True):
            note = f"text is cut at {_TEXT_BYTES} bytes" if lengths.get(field.name, 0) > _TEXT_BYTES else ""
            rows.writerow([name, inert(pa.array([field.name]))[0].as_py(), note])
    return path
