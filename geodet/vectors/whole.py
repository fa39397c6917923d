"""Refuses files from which GDAL would read only a part, without a word."""

import mmap
import re
import struct
from pathlib import Path
from xml.parsers import expat

import pyogrio
from pyogrio.errors import DataLayerError

from geodet.errors import InputError
from geodet.vectors.layer import DAMAGED_FIX

_MISSPELT_FEATURE = re.compile(
    rb'"type"\s*:\s*(?!"Feature"|"name")("\s*(?i:feature)[\s.]*"|"[^"]*"(?=\s*,\s*"(?:geometry|properties)"\s*:\s*{))'
)
"""GDAL drops such a feature."""
_BAD_COORDINATE = re.compile(rb'"coordinates"\s*:\s*\[[][\s\d.,eE+-]*+("[^"]*"|null|NaN|Infinity)\s*[],]')
"""And such a feature's geometry."""
_FIRST_PAGE_ONLY = re.compile(rb'"(?:exceededTransferLimit"\s*:\s*true|rel"\s*:\s*"next")')
"""How ArcGIS and OGC API servers mark an answer that they cut short."""
_MATCHED = re.compile(rb'"numberMatched"\s*:\s*(\d+)')
"""And how a WFS does."""


def check_shapefile(where: str, path: Path) -> None:
    """Each of its files states its own length."""
    for part in path.parent.iterdir():
        kind = part.suffix.lower()
        if part.stem != path.stem or kind not in {".shp", ".shx", ".dbf"}:
            continue
        with part.open("rb") as file:
            header = file.read(28).ljust(28, b"\xff")
        if kind == ".dbf":
            rows, header_bytes, row_bytes = struct.unpack_from("<IHH", header, 4)
            stated_bytes = header_bytes + rows * row_bytes
        else:
            stated_bytes = 2 * struct.unpack_from(">I", header, 24)[0]
        if part.stat().st_size < stated_bytes:
            raise InputError(where, f"is truncated: its {kind} ends after {part.stat().st_size:,} bytes", DAMAGED_FIX)


def check_json(where: str, path: Path, features: int) -> None:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
        misspelt = _first_match(_MISSPELT_FEATURE, text)
        coordinate = _first_match(_BAD_COORDINATE, text)
        if misspelt and _count(b'"Feature"', text) >= _count(b'"geometry"', text):
            misspelt = ""  # It is only the value of a property called `type`.
        is_first_page = bool(_FIRST_PAGE_ONLY.search(text)) or 0 <= features < int(_first_match(_MATCHED, text) or 0)
    if misspelt:
        raise InputError(where, f"has a feature whose type is {misspelt}", 'Write it as "Feature"')
    if coordinate.startswith('"'):
        cause = f"has coordinates written as text ({coordinate[:40]})"
        raise InputError(where, cause, "Write them as numbers, without quotes")
    if coordinate:
        raise InputError(where, f"has a coordinate that is {coordinate}", "Draw that shape again, or delete its row")
    if is_first_page:
        raise InputError(where, "is only the first page of a server's answer", "Download the whole layer")


def check_lines(where: str, path: Path, features: int) -> None:
    """A file with a feature to a line."""
    with path.open("rb") as file:
        is_separated = file.read(1) == b"\x1e"  # RFC 8142, whose features may span lines.
        file.seek(0)
        written = sum(line.count(b"\x1e") if is_separated else bool(line.strip()) for line in file)
    if features < written:
        cause = f"is truncated or damaged: only {features:,} of its {written:,} lines can be read"
        raise InputError(where, cause, DAMAGED_FIX)


def check_xml(where: str, path: Path) -> None:
    try:
        with path.open("rb") as file:
            expat.ParserCreate().ParseFile(file)
    except expat.ExpatError as error:
        raise InputError(where, f"is truncated or damaged ({error})", DAMAGED_FIX) from None


def check_last_feature(where: str, dataset: str, features: int) -> None:
    try:
        found = len(pyogrio.raw.read(dataset, columns=[], skip_features=features - 1)[2])
    except DataLayerError:
        found = 0
    if not found:
        raise InputError(where, "is truncated: its last feature cannot be read", DAMAGED_FIX)


def _first_match(pattern: re.Pattern[bytes], text: mmap.mmap) -> str:
    match = pattern.search(text)
    return match[1].decode(errors="replace") if match else ""


def _count(word: bytes, text: mmap.mmap) -> int:
    return sum(1 for _ in re.finditer(word, text))
