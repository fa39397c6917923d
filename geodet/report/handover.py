"""Writes an event's layers for another agency, in the formats that were asked for."""

import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from geodet.errors import InputError
from geodet.event import changes
from geodet.publish.formats import FORMATS, export
from geodet.publish.layer import Layer, write_layer
from geodet.report.account import Account
from geodet.vectors.columns import free_names

ALWAYS = ("gpkg", "parquet", "csv")
UNASKED_ROWS = 50_000
"""Up to this many buildings, the slow formats are written too: they take some seconds, and their readers cope."""
ZONES = "zones.csv"
FILES = (ZONES, *(name + suffix for name in ("buildings", "changes") for suffix in FORMATS.values()))
"""All that can be written."""
_OTHER_NAMES = {"shapefile": "shp", "zip": "shp", "geopackage": "gpkg", "geoparquet": "parquet"}


def asked_formats(texts: Sequence[str]) -> list[str]:
    """Keys of `FORMATS`, from names that may have commas between them."""
    names = [name.strip().lstrip(".").lower() for text in texts for name in text.split(",")]
    names = [_OTHER_NAMES.get(name, name) for name in names]
    for name in names:
        if name not in (*FORMATS, "all"):
            raise InputError(f"--format `{name}`", "is not known", f"Use {', '.join(FORMATS)} or all")
    return list(FORMATS) if "all" in names else names


def suffixes_for(asked: Sequence[str], rows: int) -> list[str]:
    names = FORMATS if not asked and rows <= UNASKED_ROWS else {*ALWAYS, *asked}
    return [suffix for name, suffix in FORMATS.items() if name in names]


def file_names(suffixes: Sequence[str], has_changes: bool) -> list[str]:
    layers = ["buildings", "changes"] if has_changes else ["buildings"]
    return [ZONES, *(name + suffix for name in layers for suffix in suffixes)]


@contextmanager
def handing_over(account: Account, folder: Path, suffixes: Sequence[str]) -> Iterator[None]:
    """The files are written while the block runs, since GDAL, GEOS and Arrow all release the GIL."""
    classes = account.event.classes
    palette = {name: classes.colours[name] for name in classes.by_severity}
    with tempfile.TemporaryDirectory(dir=folder) as scratch, ThreadPoolExecutor(2) as pool:
        zones = write_layer(Path(scratch, "zones.parquet"), [account.zones])
        export(zones, folder / ZONES)
        buildings = _stored(_with_terms(account.buildings, account), folder)

        def geopackage() -> None:
            """`buildings` goes first, since a program that is not told which layer to read takes the first."""
            export(buildings, folder / "buildings.gpkg", palette)
            export(zones, folder / "buildings.gpkg")
            if len(account.unmatched):
                export(account.unmatched, folder / "buildings.gpkg", palette)

        tasks: list[Callable[[], None]] = [geopackage]
        copies = [suffix for suffix in suffixes if suffix != ".parquet"]
        tasks += [
            partial(export, buildings, folder / f"buildings{each}", palette) for each in copies if each != ".gpkg"
        ]
        if account.changes:
            changed = _stored(_with_terms(account.changes, account), folder)
            colours = {kind: changes.COLOURS[kind] for kind in account.changes.counts_by_kind}
            tasks += [partial(export, changed, folder / f"changes{each}", colours, "change") for each in copies]
        started = [pool.submit(task) for task in tasks]
        try:
            yield
            for task in started:
                task.result()
        finally:
            pool.shutdown(cancel_futures=True)


def _stored(layer: Layer, folder: Path) -> Layer:
    """The runs' files are read once, and each other format is made from this one."""
    path = folder / f"{layer.name}.parquet"
    export(layer, path)
    return Layer(path)


def _with_terms(layer: Layer, account: Account) -> Layer:
    if account.scheme is None:
        return layer
    (column,) = free_names([account.scheme.column], layer.schema.names)
    return _Termed(layer.path, layer, column, account.terms)


@dataclass(frozen=True)
class _Termed(Layer):
    """A layer with a scheme's term after each `class`."""

    plain: Layer
    column: str
    terms: Mapping[str, str]

    @cached_property
    def schema(self) -> pa.Schema:
        return self.plain.schema.insert(self.plain.schema.names.index("class") + 1, pa.field(self.column, pa.string()))

    @property
    def geometry_types(self) -> list[str]:
        return self.plain.geometry_types

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        names = list(columns or self.schema.names)
        classes = pa.array(list(self.terms), pa.string())
        terms = pa.array(list(self.terms.values()), pa.string())
        for batch in self.plain.batches(list({"class", *names} - {self.column})):
            yield batch.append_column(self.column, terms.take(pc.index_in(batch["class"], classes))).select(names)
