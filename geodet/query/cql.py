"""Compiles CQL2 to SQLAlchemy expressions. Names must be known fields and values are bound, so no text becomes SQL."""

import json
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import cql2
import shapely
import sqlalchemy as sa

from geodet.errors import InputError
from geodet.query.fields import Fields, Value
from geodet.query.literals import bbox_shape, geojson_shape, interval, seconds

Condition = sa.ColumnElement[bool]

# SQLite's parser and its count of bound values set these limits.
MAX_DEPTH = 12
MAX_OPERATORS = 500
MAX_VALUES = 10_000
COMPARISONS = {
    "=": operator.eq,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
TEMPORAL: dict[str, Callable[[Any, float, float], Condition]] = {
    "t_intersects": lambda time, start, end: time.between(start, end),
    "t_disjoint": lambda time, start, end: ~time.between(start, end),
    "t_during": lambda time, start, end: (time > start) & (time < end),
    "t_before": lambda time, start, end: time < start,
    "t_after": lambda time, start, end: time > end,
}
# Each takes the filter's shape, then the rows' shapes.
SPATIAL = {"s_intersects": shapely.intersects, "s_within": shapely.contains, "s_contains": shapely.within}
CONVERSE = {"s_within": "s_contains", "s_contains": "s_within"}


def parse(text: str, language: str | None = None) -> Any:
    """CQL2 text or JSON as CQL2 JSON."""
    try:
        if language == "cql2-json" or text.lstrip().startswith("{"):
            return json.loads(text)
        # The parser takes exponential time in brackets, and stack in operators.
        bare = re.sub(r"'[^']*'|\"[^\"]*\"", "", text)
        depth = max(accumulate((mark == "(") - (mark == ")") for mark in bare), default=0)
        if depth > MAX_DEPTH or len(re.findall(r"(?i)not|and|or|[-+*/%^=<>|]", bare)) > 2 * MAX_OPERATORS:
            raise _too_large()
        return cql2.parse_text(text).to_json()
    except (cql2.ParseError, ValueError, RecursionError) as error:
        column = re.search(r"--> \d+:(\d+)", str(error))  # the rest is the parser's grammar
        cause = f"is not valid CQL2 ({f'at character {column[1]}' if column else str(error)[:200]})"
        raise InputError("filter", cause, "Write it like: class = 'destroyed' AND score >= 0.5") from None


def split_shapes(node: Any) -> tuple[list[shapely.Geometry], Any]:
    """The shapes that every match must touch, which the spatial index can look up, and the rest of the filter."""
    match node:
        case {"op": "s_intersects", "args": [{"property": "geometry"}, shape]}:
            return [_shape(shape)], True
        case {"op": "and", "args": [_, _, *_] as terms} if len(terms) <= MAX_OPERATORS:
            found = [split_shapes(term) for term in terms]
            return [shape for shapes, _ in found for shape in shapes], node | {"args": [rest for _, rest in found]}
    return [], node


@dataclass
class Compiler:
    fields: Fields
    select: Callable[[Any, shapely.Geometry], Condition]
    """Selects the rows for which a function of SPATIAL holds. The databases know no geometry."""
    operators: int = 0
    values: int = 0

    def condition(self, node: Any, depth: int = 0) -> Condition:
        self.operators += 1
        if depth > MAX_DEPTH or self.operators > MAX_OPERATORS:
            raise _too_large()
        match node:
            case bool():
                return sa.true() if node else sa.false()
            case {"op": "and" | "or" as op, "args": [_, *_] as terms}:
                return (sa.and_ if op == "and" else sa.or_)(*(self.condition(term, depth + 1) for term in terms))
            case {"op": "not", "args": [term]}:
                return ~self.condition(term, depth + 1)
            case {"op": str(op), "args": list(arguments)}:
                return self._predicate(op.lower(), arguments)
        raise _unsupported(node)

    def _predicate(self, op: str, arguments: list[Any]) -> Condition:
        match op, arguments:
            case "=" | "<>" | "in", [{"property": "class"}, names]:
                for name in names if isinstance(names, list) else [names]:
                    self.fields.check_class(name)
        match op, arguments:
            case _, [left, right] if op in COMPARISONS:
                return COMPARISONS[op](*self._alike(left, right))
            case "between", [value, low, high] | [value, [low, high]]:
                first, least, most = self._alike(value, low, high)
                return first.between(least, most)
            case "in", [value, list(options)]:
                first, *rest = self._alike(value, *options)
                return first.in_(rest)
            case "like", [value, pattern]:
                text, wanted, _ = self._alike(value, pattern, "")
                return text.like(wanted, escape="\\")
            case "isnull", [value]:
                return self._value(value).sql.is_(None)
            case "s_disjoint", _:
                return ~self._predicate("s_intersects", arguments) & self.fields.table.c.geometry.is_not(None)
            case _, [{"property": "geometry"}, shape] if op in SPATIAL:
                return self.select(SPATIAL[op], _shape(shape))
            case _, [shape, {"property": "geometry"}] if op in SPATIAL:
                return self.select(SPATIAL[CONVERSE.get(op, op)], _shape(shape))
            case _, [value, {"interval": list(ends)} | {"timestamp": ends} | {"date": ends}] if op in TEMPORAL:
                time, _ = self._alike(value, {"date": "1970-01-01"})
                return TEMPORAL[op](time, *interval(*(ends if isinstance(ends, list) else [ends])))
        raise _unsupported({"op": op, "args": arguments})

    def _alike(self, *nodes: Any) -> list[sa.ColumnElement[Any]]:
        """Values of one type. The two databases would not agree on any others."""
        values = [self._value(node) for node in nodes]
        if any(value.kind == "time" for value in values):
            values = [
                self._value({"timestamp": n}) if isinstance(n, str) else v for n, v in zip(nodes, values, strict=True)
            ]
        kinds = {"number" if value.kind == "integer" else value.kind for value in values} - {"null"}
        if len(kinds) > 1 or "geometry" in kinds:
            cause = f"{json.dumps(nodes)[:200]} compares {' with '.join(sorted(kinds))}"
            raise InputError("filter", cause, "Put text, and only text, in single quotes")
        known = next((value.sql for value in values if value.kind != "null"), sa.literal(""))
        return [sa.cast(value.sql, known.type) if value.kind == "null" else value.sql for value in values]

    def _value(self, node: Any) -> Value:
        self.values += 1
        if self.values > MAX_VALUES:
            raise _too_large()
        match node:
            case bool():
                return Value(sa.literal(node), "boolean")
            case int() | float() if abs(node) < 1e300:
                return Value(sa.literal(float(node)), "number")
            case str():
                return Value(sa.literal(node), "string")
            case {"timestamp": text} | {"date": text}:
                return Value(sa.literal(seconds(text)), "time")
            case {"property": str(name)}:
                return self.fields.value(name)
            case {"op": "casei", "args": [str() | {"property": _} as text]}:
                return Value(sa.func.lower(self._alike(text, "")[0], type_=sa.Text), "string")
        raise _unsupported(node)


def _shape(node: Any) -> shapely.Geometry:
    return bbox_shape(node["bbox"]) if isinstance(node, dict) and set(node) == {"bbox"} else geojson_shape(node)


def _unsupported(node: Any) -> InputError:
    known = ", ".join(
        [*COMPARISONS, "and", "or", "not", "like", "between", "in", "isNull", "casei", *SPATIAL, *TEMPORAL]
    )
    return InputError("filter", f"{json.dumps(node)[:200]} is not supported", f"Use {known}")


def _too_large() -> InputError:
    cause = f"has over {MAX_DEPTH} levels, {MAX_OPERATORS} operators or {MAX_VALUES} values"
    return InputError("filter", cause, "Use IN for lists, or ask in parts")
