"""What the pipeline and the survey tell the publisher about a finished run."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from geodet.boxes import Floats, Pixels
from geodet.inference.card import Card
from geodet.lonlat import Bounds

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

PREVIEW_PX = 1400
"""The long side of preview.png. Thumbnails finer than the run's extent over this are wasted."""


def utc_text(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


@dataclass(frozen=True)
class Source:
    """A scene, photo or video that the run read. `name` is what its detections hold in `scene`."""

    name: str
    href: str
    captured: datetime | None = None
    licence: str | None = None
    crs: str | None = None
    """An authority code such as EPSG:32615, where the scene's CRS has one."""

    @property
    def captured_utc(self) -> datetime | None:
        return self.captured and self.captured.replace(tzinfo=self.captured.tzinfo or UTC).astimezone(UTC)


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
    """Lon/lat shapes with `scene` and `status` (assessed, empty or failed). For photos, points or no geometry."""
    skipped: Sequence[Omission] = ()
    """Inputs left out on purpose, such as an elevation model."""
    failed: Sequence[Omission] = ()
    """Inputs and tiles that could not be read. Any makes the run partial."""
    corrections: Mapping[str, str] = field(default_factory=dict)
    """The metadata that the user overrode: `crs`, `bands`, `datetime`."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Other settings that shaped the result, as JSON values."""
    created: datetime = field(default_factory=lambda: datetime.now(UTC))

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


@dataclass(frozen=True)
class Patch:
    """A small picture of the ground. A fourth band, if any, is 0 where there is no imagery."""

    pixels: Pixels
    corners: Floats
    """(3, 2): lon/lat of the picture's top left, top right and bottom left corners."""


@dataclass(frozen=True)
class Imagery:
    """The pixels for the preview and the report, so that the publisher opens no scene."""

    thumbnails: Iterable[Patch] = ()
    """Drawn in order, later ones on top."""
    chip: Callable[[str, Bounds], Patch | None] = lambda scene, bounds: None
    """Reads the part of a named scene that holds the bounds; none if that fails."""
