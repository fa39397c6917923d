"""Writes many rows through the driver's own path, which is several times as fast as SQLAlchemy's. JSON goes as text."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from pydantic_core import to_json

Columns = Mapping[str, Sequence[Any]]
_VALUES_AT_ONCE = 5000  # SQLite limits the values in a statement
_CHANGES = "index_changes"


def insert(connection: sa.Connection, table: sa.Table, columns: Columns) -> None:
    _insert(connection, table.name, columns)


def update(connection: sa.Connection, table: sa.Table, keys: Sequence[int], columns: Columns) -> None:
    """Set some columns of the rows that have these keys."""
    if not len(keys):
        return
    cursor: Any = connection.connection.cursor()
    if connection.dialect.name == "sqlite":
        settings = ", ".join(f"{name} = ?" for name in columns)
        cursor.executemany(
            f"UPDATE {table.name} SET {settings} WHERE key = ?", zip(*columns.values(), keys, strict=True)
        )
        return
    cursor.execute(f"CREATE TEMPORARY TABLE {_CHANGES} AS SELECT key, {', '.join(columns)} FROM {table.name} LIMIT 0")
    _insert(connection, _CHANGES, {"key": keys, **columns})
    settings = ", ".join(f"{name} = changes.{name}" for name in columns)
    # Without the range, its planner would read the whole table for a few rows.
    wanted = f"{table.name}.key = changes.key AND {table.name}.key BETWEEN {min(keys):d} AND {max(keys):d}"
    cursor.execute(f"UPDATE {table.name} SET {settings} FROM {_CHANGES} changes WHERE {wanted}")
    cursor.execute(f"DROP TABLE {_CHANGES}")


def in_chunks(values: Sequence[Any]) -> Iterator[Sequence[Any]]:
    return (values[start : start + _VALUES_AT_ONCE] for start in range(0, len(values), _VALUES_AT_ONCE))


def as_json(value: Any) -> str:
    # PostgreSQL cannot read a NUL out of JSON.
    return to_json(value, inf_nan_mode="null", bytes_mode="hex").decode().replace("\\u0000", "\\ufffd")


def _insert(connection: sa.Connection, name: str, columns: Columns) -> None:
    target = f"{name} ({', '.join(columns)})"
    rows = zip(*columns.values(), strict=True)
    cursor: Any = connection.connection.cursor()
    if connection.dialect.name == "sqlite":
        cursor.executemany(f"INSERT INTO {target} VALUES ({', '.join('?' * len(columns))})", rows)
    else:
        with cursor.copy(f"COPY {target} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
