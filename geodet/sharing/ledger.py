"""The record, in a collection's copy, of the files that geodet put there. No other file is ever replaced or deleted."""

from dataclasses import dataclass
from typing import Literal, Self

from pydantic import BaseModel, ValidationError

from geodet.errors import OutputError
from geodet.publish.folder import ITEM
from geodet.publish.linked import LEDGER
from geodet.sharing.parcels import Content
from geodet.sharing.targets import Stamps, Target


class Entry(BaseModel):
    checksums: list[str]
    """Of what was sent. While a file is being replaced, it may be either the old or the new."""
    stamp: str | None = None
    """The file's, once it has arrived. While that holds, the file need not be read."""


class Ledger(BaseModel):
    format_version: Literal[1] = 1
    origin: str = ""
    """Tells one source from another, without giving its path."""
    files: dict[str, Entry] = {}

    @classmethod
    def read(cls, home: Target) -> Self:
        content = home.read(LEDGER)
        try:
            return cls() if content is None else cls.model_validate_json(content)
        except ValidationError:
            cause = "is damaged, or was not written by this geodet"
            raise OutputError(home.href(LEDGER), cause, "Delete that collection's copy, or publish elsewhere") from None

    def write(self, home: Target) -> None:
        home.write({LEDGER: Content.of_bytes(self.model_dump_json().encode())})

    @property
    def run_ids(self) -> set[str]:
        return {name.removesuffix(f"/{ITEM}") for name in self.files if name.endswith(f"/{ITEM}")}


@dataclass(frozen=True)
class Holdings:
    """What a collection's copy holds now."""

    ledger: Ledger
    stamps: Stamps
    checksums: dict[str, str]
    """Of the files that are there, and that are in the ledger or about to be sent."""

    @classmethod
    def of(cls, home: Target, wanted: set[str]) -> Self:
        ledger = Ledger.read(home)
        stamps = home.stamps()
        checksums = {}
        for name in stamps.keys() & (wanted | ledger.files.keys()):
            entry = ledger.files.get(name)
            is_as_sent = entry is not None and entry.stamp == stamps[name]
            checksums[name] = entry.checksums[0] if entry and is_as_sent else home.checksum(name)
        return cls(ledger, stamps, checksums)

    def was_sent(self, name: str, checksum: str | None) -> bool:
        return name in self.ledger.files and checksum in self.ledger.files[name].checksums

    def is_ours(self, name: str) -> bool:
        """Whether the file is there, and as geodet put it."""
        return self.was_sent(name, self.checksums.get(name))
