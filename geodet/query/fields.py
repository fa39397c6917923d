"""The properties that a query can name, and their types."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, Literal, NamedTuple

import pyarrow as pa
import sqlalchemy as sa

from geodet.errors import InputError

Kind = Literal["string", "integer", "number", "boolean", "time", "geometry", "null"]
Kinds = dict[str, Kind]

# Names that a general STAC client may ask any catalog about.
COMMON_METADATA = {"description", "updated", "platform", "constellation", "mission", "instruments", "gsd"}
CLOSE_SPELLING = 0.8  # a letter or two apart
JSON_SCHEMAS = {
    "time": {"type": "string", "format": "date-time"},
    "geometry": {"format": "geometry-any", "x-ogc-role": "primary-geometry"},
}


class Value(NamedTuple):
    sql: sa.ColumnElement[Any]
    kind: Kind


@dataclass(frozen=True)
class Fields:
    """The properties of a table: those in `columns` have their own, and the rest are in its `properties` JSON."""

    table: sa.Table
    columns: Kinds
    others: Kinds
    classes: Sequence[str] = ()
    amended: sa.ColumnElement[Any] | None = None
    """A column of JSON whose probabilities, where it has any, take the place of those in `properties`."""

    @property
    def kinds(self) -> Kinds:
        # SQLite's JSON paths cannot spell a quote or a backslash.
        return {name: kind for name, kind in self.others.items() if not set(name) & {'"', "\\"}} | self.columns

    def value(self, name: str) -> Value:
        name = name if name in self.kinds else name.removeprefix("properties.")
        if name in self.columns:
            return Value(self.table.c[name], self.columns[name])
        if name not in self.kinds:
            return self._absent(name)
        kind = self.kinds[name]
        stored = self.table.c.properties[name]
        if self.amended is not None and name.startswith("p_") and kind == "number":
            return Value(sa.func.coalesce(self.amended[name].as_float(), stored.as_float()), kind)
        if kind == "string":
            return Value(sa.cast(stored.as_string(), sa.Text), kind)
        return Value(stored.as_boolean() if kind == "boolean" else stored.as_float(), kind)

    def _absent(self, name: str) -> Value:
        """Other people's STAC properties are null. Any other name is a slip, and must not look like "no damage"."""
        if "collection" in self.columns and (name in COMMON_METADATA or name.rpartition(":")[0] not in ("", "geodet")):
            return Value(sa.null(), "null")
        close = get_close_matches(name, self.kinds, 1)
        fix = f"Perhaps you mean `{close[0]}`" if close else f"Use one of: {', '.join(self.kinds)}"
        raise InputError(f"`{name}`", "is not a property here", fix)

    def check_class(self, name: Any) -> None:
        """A class that is nearly right is a slip too."""
        if isinstance(name, str) and name not in self.classes and "," not in name:
            for close in get_close_matches(name.lower(), self.classes, 1, CLOSE_SPELLING):
                raise InputError(f"`{name}`", "is not a class here", f"Perhaps you mean `{close}`")

    def schema(self, url: str) -> dict[str, Any]:
        """The JSON Schema of the queryables."""
        properties = {
            name: {"title": name} | JSON_SCHEMAS.get(kind, {"type": kind}) for name, kind in self.kinds.items()
        }
        head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "$id": url, "type": "object"}
        return head | {"properties": properties, "additionalProperties": "collection" in self.columns}


def arrow_kind(arrow: pa.DataType) -> Kind:
    if pa.types.is_integer(arrow):
        return "integer"
    if pa.types.is_floating(arrow):
        return "number"
    return "boolean" if pa.types.is_boolean(arrow) else "string"


def merge_kinds(sets: Iterable[Mapping[str, Kind] | str]) -> Kinds:
    """Join the properties of several runs (as mappings or JSON). Where their types disagree, text holds them all."""
    merged: Kinds = {}
    for kinds in sets:
        for name, kind in (json.loads(kinds) if isinstance(kinds, str) else kinds).items():
            both = {kind, merged.get(name, kind)}
            if len(both) == 1:
                merged[name] = kind
            elif both == {"integer", "number"}:
                merged[name] = "number"
            else:
                merged[name] = "string"
    return merged
