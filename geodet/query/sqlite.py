"""Makes SQLite compare text as PostgreSQL and CQL2 do."""

from typing import Any


def behave_as_cql(connection: Any) -> None:
    connection.execute("PRAGMA case_sensitive_like = ON")
    connection.create_function("lower", 1, lambda text: text and text.lower())  # its own knows only ASCII
