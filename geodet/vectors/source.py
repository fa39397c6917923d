"""Where some vectors are. Settings hold this, so it imports nothing heavy."""

import os
import sys
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

from pydantic_core import core_schema

from geodet.errors import InputError
from geodet.hrefs import file_name, from_user, redact

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

IN_MEMORY = "GeoDataFrame"
"""What messages call a table that has no file."""


@dataclass(frozen=True, eq=False)
class VectorSource:
    href: str = field(repr=False)
    """A file, folder, pattern or URL. It may hold credentials: show `str(source)` instead."""
    layer: str | None = None
    table: "GeoDataFrame | None" = field(default=None, repr=False)

    @classmethod
    def of(cls, value: object) -> "VectorSource":
        """From what a user gives: `FILE`, `FILE::LAYER`, a GeoDataFrame or a GeoSeries."""
        if isinstance(value, VectorSource):
            return value
        if isinstance(value, str | os.PathLike):
            return cls._parse(os.fspath(value))
        geopandas = sys.modules.get("geopandas")  # Whoever has a table has imported it.
        if geopandas and isinstance(value, geopandas.GeoSeries):
            value = value.to_frame("geometry")
        if geopandas and isinstance(value, geopandas.GeoDataFrame):
            return cls(IN_MEMORY, table=value)
        raise ValueError("is not a path, a URL or a GeoDataFrame")

    @classmethod
    def _parse(cls, text: str) -> Self:
        if not text.strip():  # As from an unset shell variable. It must not mean the current folder.
            raise ValueError("is blank")
        place, separator, layer = text.rpartition("::")
        if not separator or _is_within_url(place, layer) or os.path.exists(text):  # noqa: PTH110 (never raises)
            return cls(from_user(text))
        if not place or not layer:
            raise InputError(redact(text), "lacks a file before `::` or a layer after it", "Write FILE::LAYER")
        return cls(from_user(place), layer)

    @property
    def name(self) -> str:
        """Without folders or credentials, for what is published."""
        return self._with_layer(file_name(self.href))

    def _with_layer(self, place: str) -> str:
        return f"{place}::{self.layer}" if self.layer else place

    def __str__(self) -> str:
        return self._with_layer(redact(self.href))

    def __repr__(self) -> str:
        return f"VectorSource({str(self)!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, VectorSource) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def _key(self) -> tuple[object, ...]:
        return self.href, self.layer, id(self.table)

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> core_schema.CoreSchema:
        return core_schema.no_info_plain_validator_function(
            cls.of,
            json_schema_input_schema=core_schema.str_schema(),
            serialization=core_schema.to_string_ser_schema(),
        )


def _is_within_url(before: str, after: str) -> bool:
    """Whether a `::` is part of an IPv6 address, a password or a query."""
    if "://" not in before:
        return False
    is_in_host = "/" not in before.partition("://")[2]
    is_in_query = "?" in before and ("=" in after or "&" in after)
    return is_in_host or is_in_query or "@" in after
