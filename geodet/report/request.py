"""What a user asks of an event's report. It imports nothing heavy."""

from dataclasses import dataclass
from pathlib import Path

from geodet.vectors.source import VectorSource


@dataclass(frozen=True)
class ReportRequest:
    collection: str
    out: Path = Path("geodet-out")
    zones: VectorSource | None = None
    """In place of the runs'."""
    footprints: VectorSource | None = None
    """They give each zone's total of buildings."""
    since: str | None = None
    scheme: str | None = None
    """An agency's name, or a file."""
    where: str | None = None
    """CQL2."""
    title: str | None = None
