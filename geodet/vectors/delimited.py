"""Reads CSV with a column of shapes, such as Google's Open Buildings, without unpacking or holding it all."""

import csv
import gzip
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.csv
import pyproj
from geopandas import GeoDataFrame
from numpy.typing import NDArray

from geodet.boxes import Floats
from geodet.vectors import encoded
from geodet.vectors.layer import Layer, as_batch
from geodet.vectors.window import LONLAT, Window

_GOOGLE_COLUMNS = ["latitude", "longitude", "area_in_meters", "confidence", "geometry", "full_plus_code"]
_GOOGLE_REACH_DEGREES = 0.01
"""No building reaches further than this from its centre."""
_BLOCK_BYTES = 8 << 20
"""The longest row, which may be a country's outline."""
_DELIMITERS = ",;\t|"
_PLAIN_NUMBER = r"-?(?:0|[1-9]\d{0,17})(?:\.\d+)?"
"""A code with leading zeros is not one."""


class DelimitedLayer(Layer):
    def __init__(self, where: str, name: str, path: Path, is_gzipped: bool) -> None:
        super().__init__(where, name)
        self._path = path
        self._is_gzipped = is_gzipped
        opener = gzip.open if is_gzipped else open
        with opener(path, "rt", encoding="utf-8-sig", errors="replace") as text:
            header = text.readline(_BLOCK_BYTES)
            first_row = text.readline(csv.field_size_limit() - 1)
        self._delimiter = delimiter_of(header)
        self._names = [name.strip() for name in self._split(header[: csv.field_size_limit() - 1])]
        self._has_header = not self._is_googles_row(self._names)
        if not self._has_header:
            self._names = _GOOGLE_COLUMNS
        self.shapes_column = encoded.shapes_column(self._names, self._split(first_row))

    def _split(self, line: str) -> list[str]:
        return next(csv.reader([line], delimiter=self._delimiter), [])

    @staticmethod
    def _is_googles_row(values: list[str]) -> bool:
        """Its smaller tiles have no header."""
        return len(values) == len(_GOOGLE_COLUMNS) and values[4].startswith(("POLYGON", "MULTIPOLYGON"))

    def _read(self, window: Window | None, columns: Collection[str] | None) -> Iterator[GeoDataFrame]:
        projection = self._path.with_suffix(".prj")
        crs = pyproj.CRS(projection.read_text()) if projection.exists() else None
        start = 0
        for block in self._blocks():
            wanted = ~_is_blank_row(block)
            if window and self._names == _GOOGLE_COLUMNS and crs is None:  # Parsing WKT is most of the time.
                wanted &= window.may_meet(_reach(block), pyproj.CRS(LONLAT))
            rows = np.flatnonzero(wanted)
            table = pyarrow.table(block.take(rows))
            shapes = encoded.decode(table[self.shapes_column])
            named = [number for number, name in enumerate(self._names) if name not in {"", self.shapes_column}]
            batch = as_batch(self.where, table.select(named), shapes, crs, start + rows)
            yield encoded.in_degrees_if_they_fit(batch)
            start += len(block)

    def _blocks(self) -> Iterator[pyarrow.RecordBatch]:
        """Everything is read as text, since a column's first values do not tell what its later ones are."""
        reading = pyarrow.csv.ReadOptions(
            use_threads=False, block_size=_BLOCK_BYTES, column_names=self._names, skip_rows=int(self._has_header)
        )
        parsing = pyarrow.csv.ParseOptions(
            delimiter=self._delimiter, newlines_in_values=True, invalid_row_handler=_skip_if_blank
        )
        converting = pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(self._names, pyarrow.string()),
            null_values=[""],
            strings_can_be_null=True,
            check_utf8=False,
        )
        with pyarrow.input_stream(self._path, "gzip" if self._is_gzipped else None) as file:
            yield from pyarrow.csv.open_csv(file, reading, parsing, converting)

    def finish(self, table: GeoDataFrame) -> GeoDataFrame:
        """A column of text becomes numbers if all its values are."""
        for name in table.columns.drop("geometry"):
            values = table[name].dropna()
            if len(values) and values.str.fullmatch(_PLAIN_NUMBER).all():
                has_fractions = values.str.contains(".", regex=False).any()
                table[name] = table[name].astype(float if has_fractions else pd.Int64Dtype())
        return table


def delimiter_of(header: str) -> str:
    return max(_DELIMITERS, key=header.count)


def _skip_if_blank(row: pyarrow.csv.InvalidRow) -> str:
    """Any other row with too few or too many values means that the file is cut or damaged."""
    return "error" if row.text.strip() else "skip"


def _is_blank_row(block: pyarrow.RecordBatch) -> NDArray[np.bool_]:
    """As a spreadsheet leaves below its data."""
    return np.logical_and.reduce([column.is_null().to_numpy(zero_copy_only=False) for column in block.columns])


def _reach(block: pyarrow.RecordBatch) -> Floats:
    longitude = block["longitude"].cast(pyarrow.float64()).to_numpy(zero_copy_only=False)
    latitude = block["latitude"].cast(pyarrow.float64()).to_numpy(zero_copy_only=False)
    centres = np.column_stack([longitude, latitude])
    return np.hstack([centres - _GOOGLE_REACH_DEGREES, centres + _GOOGLE_REACH_DEGREES])
