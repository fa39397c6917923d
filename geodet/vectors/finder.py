"""Finds the layers in a source: a file, an archive, a folder or a pattern, here or on a server."""

import gzip
import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePath

from geodet.errors import InputError
from geodet.fetch import folders, network
from geodet.hrefs import file_name, is_remote, redact, suffix
from geodet.vectors import files
from geodet.vectors.delimited import DelimitedLayer
from geodet.vectors.layer import DAMAGED_FIX, Layer, explained
from geodet.vectors.memory import MemoryLayer
from geodet.vectors.ogr import OgrLayer, layer_names
from geodet.vectors.osm import osm_layers
from geodet.vectors.parquet import ParquetLayer
from geodet.vectors.scratch import Scratch
from geodet.vectors.source import VectorSource

_ZIPS_THAT_GDAL_READS = {".kmz", ".xlsx", ".ods"}
_PART_NAME = re.compile(r"(?:^|/)(?:part[-_]|data_)\d|=[^/]*/")
_GEOMETRY_WORD = re.compile(rb'"(?:coordinates|rings|arcs)"')
_PEEK_BYTES = 1 << 16
_MOST_NESTED_ARCHIVES = 3
_PARTS = "parts"
"""The name of the one table that the files of a partitioned folder make up."""


class Finder:
    """Its layers can be read for as long as it is kept."""

    def __init__(self, source: VectorSource, with_boundaries: bool) -> None:
        self._source = source
        self._with_boundaries = with_boundaries
        self._scratch = Scratch()

    def layers(self) -> list[Layer]:
        source = self._source
        where = redact(source.href)
        if source.table is not None:
            return [MemoryLayer(where, source.table)]
        with explained(where):
            members = files.list_members(source.href)
            if members is None:
                return self._in_file(where, source.href, depth=0)
            if folders.is_pattern(source.href):
                return self._in_pattern(members)
            return self._in_folder(where, source.href, members, depth=0)

    def _in_pattern(self, members: list[str]) -> list[Layer]:
        """Whoever writes a pattern means all its files."""
        layers = []
        for found in self._in_each([(redact(member), member) for member in files.vector_files(members)], depth=0):
            if len(found) == 1:
                found[0].name = _PARTS
            layers += found
        return layers

    def _in_folder(self, where: str, folder: str, members: list[str], depth: int) -> list[Layer]:
        members = files.vector_files(members)
        inner_paths = [files.path_within(folder, member) for member in members]
        places = [(f"{where.rstrip('/')}/{inner}", member) for inner, member in zip(inner_paths, members, strict=True)]
        layers = []
        for inner, found in zip(inner_paths, self._in_each(places, depth), strict=True):
            for layer in found:
                layer.name = _member_name(inner, layer, is_alone=len(found) == 1)
                if files.PARTITION_TYPE.search(inner):
                    layer.title = layer.name
            layers += found
        _join_alike_parquet(layers)
        return layers

    def _in_each(self, places: Sequence[tuple[str, str]], depth: int) -> list[list[Layer]]:
        def in_member(place: tuple[str, str]) -> list[Layer]:
            where, href = place
            with explained(where):
                return self._in_file(where, href, depth, listed=True)

        self._scratch.new_folder()  # Before the threads, so that there is one root.
        with ThreadPoolExecutor(network.THREADS) as pool:
            return list(pool.map(in_member, places))

    def _in_file(self, where: str, href: str, depth: int, listed: bool = False) -> list[Layer]:
        """A `listed` file was found in a folder, so it may be a table or document that has nothing to do with maps."""
        title = file_name(href).partition(".")[0]
        if is_remote(href):
            if suffix(href) in files.PARQUET and (size := files.size_if_seekable(href)):
                return [ParquetLayer(where, title, href, size)]
            href = str(files.download(href, self._scratch.new_folder()))
        path = Path(href)
        kind = path.suffix.lower()
        start = _first_bytes(where, path)
        if kind in files.PARQUET or start.startswith(b"PAR1"):
            return [ParquetLayer(where, title, href)]
        if (kind == ".zip" or start.startswith(b"PK\3\4")) and kind not in _ZIPS_THAT_GDAL_READS:
            return self._in_zip(where, path, depth + 1)
        if start.startswith(b"\x1f\x8b"):
            return self._in_gzip(where, path, depth + 1, listed)
        if kind in files.DELIMITED and not _is_json(start):
            return _if_it_has_shapes(DelimitedLayer(where, title, path, is_gzipped=False), listed)
        if listed and kind == ".json" and not _GEOMETRY_WORD.search(start):
            return []
        return self._through_gdal(where, title, path, is_json_lines=kind in files.DELIMITED)

    def _in_zip(self, where: str, path: Path, depth: int) -> list[Layer]:
        _check_depth(where, depth)
        folder = str(self._scratch.unzip(where, path, files.belongs_to_vectors))
        return self._in_folder(where, folder, files.list_members(folder) or [], depth)

    def _in_gzip(self, where: str, path: Path, depth: int, listed: bool) -> list[Layer]:
        _check_depth(where, depth)
        name = re.sub(r"\.gz$", "", path.name, flags=re.IGNORECASE)
        with gzip.open(path) as packed:
            is_json = _is_json(packed.read(_PEEK_BYTES))
        if suffix(name) in files.DELIMITED and not is_json:
            return _if_it_has_shapes(DelimitedLayer(where, name.partition(".")[0], path, is_gzipped=True), listed)
        return self._in_file(where, str(self._scratch.gunzip(where, path, name)), depth, listed)

    def _through_gdal(self, where: str, title: str, path: Path, is_json_lines: bool) -> list[Layer]:
        path = self._scratch.plainly_named(path)
        if path.suffix.lower() in files.OSM:
            return osm_layers(where, path, self._with_boundaries)
        if is_json_lines:  # As Microsoft's footprints are, although named .csv.
            return [OgrLayer(where, title, path, None, driver_prefix="GeoJSONSeq:")]
        if path.suffix.lower() in files.ONE_LAYER:  # Listing layers would read it all.
            return [OgrLayer(where, title, path, None)]
        return [OgrLayer(where, name, path, name) for name in layer_names(path)]


def _member_name(inner_path: str, layer: Layer, is_alone: bool) -> str:
    is_table = isinstance(layer, ParquetLayer) or inner_path.lower().endswith(".csv.gz")
    if is_table and (kind := files.PARTITION_TYPE.search(inner_path)):
        return kind[1]
    if (is_table and _PART_NAME.search(inner_path)) or inner_path.lower().endswith(".csv.gz"):
        return _PARTS
    return inner_path if is_alone else f"{inner_path}/{layer.name}"


def _join_alike_parquet(layers: list[Layer]) -> None:
    """A folder of Parquet files that all have the same columns is one table, whatever their names."""
    unnamed = [layer for layer in layers if isinstance(layer, ParquetLayer) and PurePath(layer.name).suffix]
    prepare_all(unnamed)
    if len(unnamed) > 1 and len({frozenset(layer.column_names) for layer in unnamed}) == 1:
        for layer in unnamed:
            layer.name = _PARTS


def prepare_all(layers: Sequence[Layer]) -> None:
    with ThreadPoolExecutor(network.THREADS) as pool:
        list(pool.map(lambda layer: layer.prepare(), layers))


def _first_bytes(where: str, path: Path) -> bytes:
    if not os.path.exists(path):  # noqa: PTH110 (never raises)
        raise InputError(where, "does not exist, or is in a folder that you may not read", "Check the path")
    if path.is_dir():
        return b""
    with path.open("rb") as file:
        start = file.read(_PEEK_BYTES)
    if not start:
        raise InputError(where, "is empty", DAMAGED_FIX)
    return start


def _is_json(start: bytes) -> bool:
    return start.lstrip().startswith(b"{")


def _if_it_has_shapes(layer: DelimitedLayer, listed: bool) -> list[Layer]:
    if layer.shapes_column:
        return [layer]
    if listed:
        return []
    raise InputError(
        layer.where, "has no column of shapes", "Put the headings first, and polygons as WKT in `geometry`"
    )


def _check_depth(where: str, depth: int) -> None:
    if depth > _MOST_NESTED_ARCHIVES:
        raise InputError(where, "is packed too many times over", "Unpack it first")
