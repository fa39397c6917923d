"""What the pipeline and the survey tell the publisher about a finished run."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from geodet.classes import Classes
from geodet.inference.card import Card
from geodet.inference.grader_card import GraderCard

if TYPE_CHECKING:
    from geopandas import GeoDataFrame


def utc_text(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


@dataclass(frozen=True)
class Source:
    """A scene, photo or video that the run read. `name` is what its detections hold in `scene`."""

    name: str
    href: str
    """A local path is kept out of the run folder."""
    captured: datetime | None = None
    licence: str | None = None
    crs: str | None = None
    """An authority code such as EPSG:32615, where the scene's CRS has one."""
    date_source: str | None = None
    """`option`, `stac` or `tag`."""
    scene_id: str | None = None
    """The same for this picture in every run."""
    bands: tuple[int, int, int] | None = None
    """Those that were read as red, green and blue."""

    @property
    def captured_utc(self) -> datetime | None:
        if self.captured is None:
            return None
        return self.captured.replace(tzinfo=self.captured.tzinfo or UTC).astimezone(UTC)


def latest_first(sources: Iterable[Source]) -> list[Source]:
    """The order in which a map should stack the imagery, from the top."""
    never = datetime.min.replace(tzinfo=UTC)
    return sorted(sources, key=lambda source: source.captured_utc or never, reverse=True)


@dataclass(frozen=True)
class Omission:
    """An input, or a part of one, that gave no result."""

    name: str
    cause: str


@dataclass(frozen=True)
class Run:
    id: str
    collection: str
    card: Card
    sources: Sequence[Source]
    coverage: "GeoDataFrame"
    """As `coverage.described` gives it: `status` is assessed, empty or failed. For photos, points or no geometry."""
    skipped: Sequence[Omission] = ()
    """Inputs left out on purpose, such as an elevation model."""
    failed: Sequence[Omission] = ()
    """Inputs and tiles that could not be read. Any makes the run partial."""
    corrections: Mapping[str, str] = field(default_factory=dict)
    """The metadata that the user overrode: `crs`, `bands`, `datetime`."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Other settings that shaped the result, as JSON values."""
    notes: Sequence[str] = ()
    """What was assumed about the inputs or is odd in the result, for the reader to check."""
    before: Sequence[Source] = ()
    """The imagery from before the event."""
    has_footprints: bool = False
    grader: GraderCard | None = None
    created: datetime = field(default_factory=lambda: datetime.now(UTC))

    @property
    def grades(self) -> list[str]:
        """The classes that the run gives its buildings."""
        return list((self.grader or self.card).classes)

    @property
    def classes(self) -> Classes:
        """The meaning of its buildings' classes, and of its detections' if those differ."""
        if self.grader is None:
            return self.card.legend
        # A union takes its order from the first that has a class, and its meaning from the last.
        return Classes.union([self.grader.legend, self.card.legend, self.grader.legend])

    @property
    def title(self) -> str:
        names = [source.name for source in self.sources] or [self.id]
        return names[0] if len(names) == 1 else f"{names[0]} and {len(names) - 1:,} more"

    @property
    def captured(self) -> list[datetime]:
        """The known capture times, in order."""
        return sorted({source.captured_utc for source in self.sources if source.captured_utc})

    @property
    def status(self) -> str:
        return "partial" if self.failed or (self.coverage["status"] == "failed").any() else "complete"
