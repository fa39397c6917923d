"""Reads a table that a person filled in, in a GIS or a spreadsheet. It need not have shapes."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import geopandas
import pandas as pd
import pyarrow.parquet
import pyogrio

from geodet.errors import InputError
from geodet.hrefs import is_remote
from geodet.lonlat import Shapes
from geodet.vectors.delimited import delimiter_of
from geodet.vectors.files import PARQUET
from geodet.vectors.layer import explained
from geodet.vectors.scratch import Scratch
from geodet.vectors.shapes import in_lonlat
from geodet.vectors.source import VectorSource

_TEXT = {".csv", ".tsv", ".txt"}
_WORKBOOKS = {".xlsx", ".ods"}
_LONGEST_CELL = 1 << 24
"""A cell may hold an outline."""


@dataclass(frozen=True)
class Rows:
    table: pd.DataFrame
    """Indexed by the number that a person sees beside each row. Headings are in lower case, with `_` for a space."""
    word: str
    """What that number counts: `row` or `feature`."""
    layer: str | None = None
    layers: Sequence[str] = ()
    """All that the file has."""
    shapes: geopandas.GeoSeries | None = None

    def lonlat(self, where: object) -> Shapes | None:
        return None if self.shapes is None else in_lonlat(self.shapes, where)


def read_rows(source: VectorSource, column: str, preferred: Sequence[str]) -> Rows:
    """Of several layers, the first of the `preferred` names is read, or else the one that has the `column`."""
    path = Path(source.href)
    if is_remote(source.href) or not path.exists():
        raise InputError(source, "is not a file on this machine", "Check the path")
    kind = path.suffix.lower()
    with explained(str(source)):
        if kind in _TEXT:
            return Rows(_headed(_read_text(source, path)), "row")
        if kind in PARQUET:
            return _read_parquet(path)
        scratch = Scratch()
        return _read_layer(source, scratch.plainly_named(path), column, preferred)


def _read_text(source: VectorSource, path: Path) -> pd.DataFrame:
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError(source, "is not UTF-8 text", "Save it as CSV UTF-8")
    if text.lower().startswith("sep="):  # A hint to Excel, which does not show it as a row.
        text = text.partition("\n")[2]
    delimiter = delimiter_of(text.lstrip().partition("\n")[0])
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        rows = {number: row for number, row in enumerate(reader, 1) if "".join(row).strip()}
    except csv.Error as error:
        raise InputError(source, f"line {reader.line_num} is not valid CSV ({error})", "Check its quotes") from None
    headings = rows.pop(min(rows)) if rows else []
    for number, row in rows.items():
        if "".join(row[len(headings) :]).strip():
            raise InputError(source, f"row {number} has more cells than there are headings", "Correct that row")
    cells = [(row + [""] * len(headings))[: len(headings)] for row in rows.values()]
    return pd.DataFrame(cells, index=list(rows), columns=headings, dtype=object)


def _read_parquet(path: Path) -> Rows:
    has_shapes = b"geo" in (pyarrow.parquet.read_metadata(path).metadata or {})
    table = geopandas.read_parquet(path) if has_shapes else pd.read_parquet(path)
    return _rows(table.set_axis(range(1, len(table) + 1)), "row")


def _read_layer(source: VectorSource, path: Path, column: str, preferred: Sequence[str]) -> Rows:
    is_workbook = path.suffix.lower() in _WORKBOOKS
    options = {"HEADERS": "FORCE"} if is_workbook else {}
    layers = pyogrio.list_layers(path)[:, 0].tolist()
    if source.layer:
        fitting = [name for name in layers if name.lower() == source.layer.lower()]
    elif len(layers) == 1:
        fitting = layers
    elif present := [name for name in preferred if name in layers]:
        fitting = present[:1]
    else:
        fields = {name: map(_heading, pyogrio.read_info(path, name, **options)["fields"]) for name in layers}
        fitting = [name for name in layers if column in fields[name]]
    if len(fitting) != 1:
        cause = "has no such layer" if source.layer else "does not show which layer to read"
        raise InputError(source, cause, f"Name one of {', '.join(layers) or 'its layers'}, as FILE::LAYER")
    table = pyogrio.read_dataframe(path, fitting[0], fid_as_index=True, on_invalid="fix", **options)
    return _rows(table, "row" if is_workbook else "feature", fitting[0], layers)


def _rows(table: pd.DataFrame, word: str, layer: str | None = None, layers: Sequence[str] = ()) -> Rows:
    if not isinstance(table, geopandas.GeoDataFrame):
        return Rows(_headed(table), word, layer, layers)
    shapes = table.geometry if table.crs else None
    return Rows(_headed(pd.DataFrame(table.drop(columns=table.geometry.name))), word, layer, layers, shapes)


def _headed(table: pd.DataFrame) -> pd.DataFrame:
    return table.rename(columns=_heading)


def _heading(name: object) -> str:
    return "_".join(str(name).lower().split())
