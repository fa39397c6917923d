"""What every format's reader offers: one layer of one file, as batches of features."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager

import pyarrow
import pyproj
import shapely
from geopandas import GeoDataFrame
from pyogrio.errors import DataLayerError, DataSourceError

from geodet.boxes import Floats
from geodet.errors import InputError
from geodet.lonlat import Shapes
from geodet.vectors.columns import WHOLE_TYPES
from geodet.vectors.window import Window

BATCH_ROWS = 32_768
CRS_FIX = "Assign its true CRS in a GIS and save it"
DAMAGED_FIX = "Copy or download it again"
_FAULTS = (
    DataSourceError,
    DataLayerError,
    OSError,
    EOFError,
    ValueError,
    NotImplementedError,
    pyarrow.ArrowException,
    pyproj.exceptions.ProjError,
    shapely.errors.GEOSException,
)


class Layer(ABC):
    def __init__(self, where: str, name: str) -> None:
        self.where = where
        """For messages."""
        self.name = name
        """What `::LAYER` calls it. Layers of one name are parts of one table."""
        self.title = name
        """The name alone, without the folder or file that it is in."""
        self.by_name_only = False
        """Whether it is never chosen unless the user names it."""

    def batches(self, window: Window | None = None, columns: Collection[str] | None = None) -> Iterator[GeoDataFrame]:
        """Features in their own CRS, indexed by their order in the file, with a column `geometry`.

        A reader may leave out features that miss `window`, and columns that are not among `columns`.
        """
        with explained(self.where):
            for batch in self._read(window, columns):
                check_crs(self.where, batch)
                yield batch

    def sample(self) -> GeoDataFrame | None:
        """The first few features, if there are any."""
        with closing(self.batches(columns=())) as batches:  # type: ignore[type-var]
            return next((batch for batch in batches if len(batch)), None)

    def prepare(self) -> None:  # noqa: B027 (most readers have nothing to do)
        """Do the waiting that must come before reading. Many layers do this at once."""

    def finish(self, table: GeoDataFrame) -> GeoDataFrame:
        """Settle what can be told only from all the features that were kept."""
        return table

    @abstractmethod
    def _read(self, window: Window | None, columns: Collection[str] | None) -> Iterator[GeoDataFrame]: ...


@contextmanager
def explained(where: str) -> Iterator[None]:
    """Turn a library's failure to read a file into a message."""
    try:
        yield
    except _FAULTS as error:
        detail = re.split("; |\n", str(error))[0].rstrip(". ")[:200]
        fix = "If it was cut short, copy or download it again; otherwise save it as GeoJSON or a GeoPackage"
        raise InputError(where, f"cannot be read as a vector file ({detail})", fix) from None


def as_batch(where: str, attributes: pyarrow.Table, shapes: Shapes, crs: object, rows: object) -> GeoDataFrame:
    """Features from their columns, shapes and row numbers."""
    try:
        attributes.validate(full=True)  # Arrow takes text on trust, and would fail only when it is used.
    except pyarrow.ArrowInvalid:
        raise InputError(where, "holds text that is not UTF-8", "Save it with the encoding UTF-8") from None
    attributes = attributes.rename_columns(distinct_names(attributes.column_names))
    table = attributes.to_pandas(types_mapper=WHOLE_TYPES.get, ignore_metadata=True)
    table = table.reindex(range(len(shapes)))  # A table with no columns may have lost its rows.
    return GeoDataFrame(table, geometry=shapes, crs=crs).set_axis(rows)


def distinct_names(names: list[str]) -> list[str]:
    """Column names that differ from one another and from `geometry`."""
    taken = ["geometry"]
    for name in names:
        while name in taken:
            name = f"source_{name}"
        taken.append(name)
    return taken[1:]


def fits_degrees(batch: GeoDataFrame) -> bool:
    return bounds_fit_degrees(shapely.bounds(batch.geometry.to_numpy()))


def bounds_fit_degrees(bounds: Floats) -> bool:
    """Longitudes may run on past 180."""
    return not (abs(bounds) > (360, 90, 360, 90)).any()


def check_crs(where: str, batch: GeoDataFrame) -> None:
    if batch.crs is None:
        raise InputError(where, "has no CRS", "Save it with one (a shapefile or CSV needs its .prj file beside it)")
    if not batch.crs.geodetic_crs:
        raise InputError(where, "has a local CRS, which does not place it on the Earth", CRS_FIX)
    if batch.crs.is_geographic and not fits_degrees(batch):
        cause = "is marked as longitude and latitude, but its coordinates are out of range"
        raise InputError(where, cause, "Save it with its true CRS, or with longitude first")
