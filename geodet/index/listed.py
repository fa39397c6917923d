"""A passing index of some Items alone, with which a published copy is searched without writing in it."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from geodet.database import connect
from geodet.errors import InputError
from geodet.hrefs import redact
from geodet.index import ingest
from geodet.index.summary import summarise
from geodet.index.tables import METADATA
from geodet.publish.damage import DAMAGE, cause_of
from geodet.publish.folder import RunFolder


@dataclass(frozen=True)
class _Listed(RunFolder):
    document: dict[str, Any]

    @cached_property
    def item(self) -> dict[str, Any]:
        return self.document


@contextmanager
def index_of(items: Mapping[str, dict[str, Any]]) -> Iterator[sa.Connection]:
    """`items` are by their hrefs."""
    rows = []
    for key, (href, item) in enumerate(items.items(), 1):
        try:
            rows.append(ingest.item_row(_Listed(Path(item["collection"], item["id"]), item)) | {"key": key})
        except DAMAGE as error:
            raise InputError(redact(href), f"is damaged ({cause_of(error)})", "Publish it again") from None
    with tempfile.TemporaryDirectory() as scratch:
        engine = connect(Path(scratch), None, "index")
        try:
            with engine.begin() as connection:
                METADATA.create_all(connection)
                ingest.add_items(connection, rows)
                for name in {item["collection"] for item in items.values()}:
                    summarise(connection, name, problem=None)
                yield connection
        finally:
            engine.dispose()
