"""What a survey finds. `Survey` is also the format of a run folder's `survey.json`."""

from datetime import datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from geodet.survey.levels import Level

SURVEY_JSON = "survey.json"


class Finding(BaseModel):
    """One piece of damage, however many video frames show it."""

    name: str
    """Its class."""
    score: float
    box: tuple[float, float, float, float]
    """Left, top, right and bottom, in pixels of the upright photo or frame."""
    seconds: float | None = None
    """In a video, the time of the frame that shows it best."""


class Observation(BaseModel):
    """One photo or video that was examined."""

    source: str
    """Its path below the folder that all inputs share."""
    kind: Literal["photo", "video"]
    width: int
    height: int
    position: tuple[float, float] | None
    """The camera's longitude and latitude."""
    heading: float | None = None
    """Where it pointed, in degrees clockwise from north."""
    taken: datetime | None
    findings: list[Finding]
    annotated: str
    """A JPEG or MP4 with the boxes drawn, relative to the run folder."""


class Failure(BaseModel):
    """A file that could not be examined."""

    source: str
    cause: str
    fix: str


class Building(BaseModel):
    """The indicative damage level of one building, with its evidence."""

    name: str
    """Its folder, or its footprint's `building_id`."""
    known_as: str | None = None
    """The name or id that the user's footprints give it."""
    level: Level
    rule: str
    """The row of the rule table that gave the level, in words."""
    counts: dict[str, int]
    """Findings per class, summed over its files."""
    sources: list[str]
    unread: list[str]
    """Its files that could not be examined, so the level may be too low."""
    overhead_class: str | None = None
    position: tuple[float, float] | None = None
    """A point in its footprint, or else the middle of its cameras."""
    note: str | None = None
    """A reason to doubt the grouping."""
    indicative: Literal[True] = True

    @property
    def evidence(self) -> str:
        """Such as `crack 2, spalling 1 in 3 files; 1 unread`."""
        parts = []
        if self.sources:
            found = ", ".join(f"{name} {count}" for name, count in self.counts.items()) or "nothing detected"
            files = "1 file" if len(self.sources) == 1 else f"{len(self.sources)} files"
            parts.append(f"{found} in {files}")
        if self.unread:
            parts.append(f"{len(self.unread)} unread")
        return "; ".join(parts)


class Survey(BaseModel):
    format_version: Literal[1] = 1
    model: str
    observations: list[Observation]
    failures: list[Failure]
    skipped: list[str]
    """Files in the input folders that are neither photo nor video."""
    buildings: list[Building]

    @property
    def files(self) -> dict[str, Observation | Failure]:
        """By their `source`."""
        files: list[Observation | Failure] = [*self.observations, *self.failures]
        return {file.source: file for file in files}

    @property
    def status(self) -> Literal["complete", "partial"]:
        return "partial" if self.failures else "complete"


def read_survey(folder: Path) -> Survey:
    """The result that a survey's run folder holds."""
    return Survey.model_validate_json((folder / SURVEY_JSON).read_bytes())
