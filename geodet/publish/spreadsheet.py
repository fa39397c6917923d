"""Writes a layer as CSV that a spreadsheet opens as it is, and of which it runs no cell."""

import csv
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import shapely

from geodet.publish.layer import Layer, geometries
from geodet.vectors.columns import free_names

_FORMULA = r"^([=+\-@\t\r])"
"""How a cell starts that a spreadsheet would run."""
_POSITION = ("longitude", "latitude")


def write_csv(layer: Layer, path: Path) -> None:
    """A point inside each shape stands for it."""
    names = [*free_names(layer.schema.names[:-1], _POSITION), *_POSITION]
    # The byte-order mark makes Excel read accents correctly.
    with path.open("w", encoding="utf-8-sig", newline="") as text:
        csv.writer(text, lineterminator="\n").writerow(inert(pa.array(names)).to_pylist())
    with path.open("ab") as file:
        for batch in layer.batches():
            inside = shapely.bounds(shapely.point_on_surface(geometries(batch)))[:, :2].round(7)
            position = [pa.array(degrees, from_pandas=True) for degrees in inside.T]
            cells = [inert(_in_whole_seconds(column)) for column in batch.columns[:-1]]
            rows = pa.record_batch([*cells, *position], names)
            pyarrow.csv.write_csv(rows, file, pyarrow.csv.WriteOptions(include_header=False))


def _in_whole_seconds(column: pa.Array) -> pa.Array:
    """Where no time loses by it. Excel shows one that ends in `.000` as minutes and seconds, with no date."""
    if not pa.types.is_timestamp(column.type):
        return column
    whole = column.cast(pa.timestamp("s", column.type.tz), safe=False)
    return whole if whole.cast(column.type).equals(column) else column


def inert(column: pa.Array) -> pa.Array:
    """Text that a spreadsheet would run gains a leading `'`."""
    is_text = pa.types.is_string(column.type) or pa.types.is_large_string(column.type)
    if is_text and pc.any(pc.match_substring_regex(column, _FORMULA)).as_py():
        return pc.replace_substring_regex(column, _FORMULA, r"'\1")
    return column
