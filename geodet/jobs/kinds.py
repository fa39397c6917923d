"""The two things that a job can do. Each is a model of its inputs, which checks them on arrival and runs them later.

The heavy imports are inside `run`, which only the jobs' process calls.
"""

import datetime as dt
import re
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field, model_validator

from geodet.config import Settings
from geodet.errors import InputError
from geodet.hrefs import file_name, redact
from geodet.inference.models import find_model, shipped_names
from geodet.jobs import sidecars
from geodet.jobs.overlays import FORMATS, check_overlay
from geodet.jobs.problems import find_problems
from geodet.jobs.settings import JobSettings
from geodet.jobs.sorting import sort_files
from geodet.jobs.wording import without_options
from geodet.pipeline.local import LocalWorkers
from geodet.pipeline.status import Progress
from geodet.settings import RunSettings
from geodet.survey.outlines import parse_outline
from geodet.survey.results import SURVEY_JSON
from geodet.survey.settings import SurveySettings

MAX_FILES = 1000  # Several flights. Each is opened before the request is answered.
MAX_HREF = 4096  # Room for a signed URL.
Result = dict[str, Any]
Paths = Mapping[str, Path]
"""The file behind each href. A URL has none until the job has fetched it."""


@dataclass(frozen=True)
class Means:
    """What the job's process lends it."""

    progress: Progress
    cancel: Event
    workers: LocalWorkers


def _plain(given: Any) -> Any:
    """The standard lets any value be wrapped, as in `{"value": 0.5}`."""
    return given["value"] if isinstance(given, dict) and "value" in given else given


def _listed(given: Any) -> list[Any]:
    """The standard allows one or many, each a value or a link."""
    return given if isinstance(given, list) else [given]


def _href(given: Any) -> Any:
    return given["href"] if isinstance(given, dict) and "href" in given else _plain(given)


File = Annotated[str, Field(pattern=r"^[^\x00]+$", max_length=MAX_HREF), BeforeValidator(_href)]
Files = Annotated[list[File], BeforeValidator(_listed), Field(min_length=1, max_length=MAX_FILES)]
_SOURCES = "Uploads, paths under a root, or allowed URLs."


def _title(hrefs: list[str]) -> str:
    first, *others = hrefs
    return f"{file_name(first)} and {len(others)} more" if others else file_name(first)


class JobKind(Settings):
    outputs: ClassVar[dict[str, str]]
    """The run's file behind each output."""

    @model_validator(mode="before")
    @classmethod
    def _unwrap(cls, inputs: dict[str, Any]) -> dict[str, Any]:
        return {name: _plain(given) for name, given in inputs.items()}

    @property
    @abstractmethod
    def hrefs(self) -> list[str]: ...

    @property
    def title(self) -> str:
        return _title(self.hrefs)

    @abstractmethod
    def check(self, paths: Paths, settings: JobSettings) -> None:
        """Refuse what can be refused at once."""

    @abstractmethod
    def run(self, paths: Paths, settings: JobSettings, means: Means) -> Result:
        """Returns a summary that has the run's `collection`, `id` and `status`."""


class Detect(JobKind):
    """Find damaged buildings in overhead imagery."""

    outputs = {  # noqa: RUF012
        "buildings": "buildings.geojson",
        "detections": "detections.geojson",
        "geopackage": "detections.gpkg",
        "report": "report.html",
    }

    scene: Files = Field(description=f"Imagery, with any world files, .prj and .aux.xml. {_SOURCES}")
    before: Files | None = Field(None, description=f"Imagery from before the event. {_SOURCES}")
    footprints: File | None = Field(None, description=f"The buildings' outlines, as {FORMATS}.")
    zones: File | None = Field(None, description=f"Districts to count by, as {FORMATS}.")
    grader: str | None = Field(None, description="A shipped grader, or `none`. The default is the server's.")
    collection: str = Field("uploads", description="The collection, and so the GIS layer, that gets the run.")
    min_score: float | None = Field(None, description="Replaces the model's own thresholds.")
    crs: str | None = Field(None, pattern=r"^(\w+:\w+|\d+)$", description="Corrects the CRS, as in EPSG:32617.")
    bands: str | None = Field(None, description="The red, green and blue bands, as in 3,2,1.")
    datetime: dt.datetime | None = Field(None, description="When the imagery was captured.")
    allow_coarse: bool | None = Field(None, description="Accepts imagery coarser than 1 m.")

    @property
    def hrefs(self) -> list[str]:
        return [*self.scene, *(self.before or ()), *self.overlays.values()]

    @property
    def title(self) -> str:
        return _title(sorted(self.scene, key=lambda href: href.lower().endswith(sidecars.SUFFIXES)))

    @property
    def overlays(self) -> dict[str, str]:
        return self.model_dump(include={"footprints", "zones"}, exclude_none=True)

    def run_settings(self, files: Mapping[str, Any], settings: JobSettings) -> RunSettings:
        given = self.model_dump(exclude={"scene", "before", *self.overlays}, exclude_none=True)
        return RunSettings.parse(settings.run | given | {"out": settings.folder, **files}, "inputs")

    def check(self, paths: Paths, settings: JobSettings) -> None:
        self.run_settings({"inputs": self.scene}, settings)
        # Any other name would be taken for a folder on the server.
        graders = [*shipped_names("grader"), "none"]
        if self.grader not in (None, *graders):
            raise InputError("inputs", "`grader` is not a shipped grader", f"Name one of {', '.join(graders)}")
        for hrefs in filter(None, (self.scene, self.before)):
            found = sort_files([paths[href] for href in hrefs if href in paths], settings)
            if all(href in paths for href in hrefs):
                found.require_scenes()
        for href in self.overlays.values():
            if href in paths:
                check_overlay(paths[href], settings)

    def run(self, paths: Paths, settings: JobSettings, means: Means) -> Result:
        from geodet.jobs.detecting import detect

        return detect(self, paths, settings, means)


class Survey(JobKind):
    """Find damage in ground-level photos and videos of one building, and give it an indicative level."""

    outputs = {"survey": SURVEY_JSON}  # noqa: RUF012

    files: Files = Field(description=_SOURCES)
    building: str = Field(pattern=r"^[^\x00]{1,300}$", description="The building's name or id.")
    outline: dict[str, Any] | None = Field(None, description="Its GeoJSON geometry. The default is that of its id.")

    @property
    def hrefs(self) -> list[str]:
        return self.files

    def check(self, paths: Paths, settings: JobSettings) -> None:
        """The survey has limits of its own, and reports each file that it cannot read."""
        if self.outline is not None:
            parse_outline(self.outline)

    def run(self, paths: Paths, settings: JobSettings, means: Means) -> Result:
        from geodet.survey.run import execute

        files = [paths[href] for href in self.files]
        given = {"inputs": files, "out": settings.folder, "building": self.building, "outline": self.outline}
        asked = SurveySettings.parse(given, "inputs")
        folder, survey = execute(asked, progress=means.progress)
        building = survey.buildings[0].model_dump(mode="json", include={"level", "rule", "counts", "indicative"})
        failures = [without_options(f"{file_name(each.source)}: {each.cause}. {each.fix}.") for each in survey.failures]
        problems = find_problems(failures, {}, {})
        return {
            "collection": asked.collection,
            "id": folder.name,
            "status": survey.status,
            "problems": problems,
            **building,
        }


KINDS: dict[str, type[JobKind]] = {"detect": Detect, "survey": Survey}


def check_settings(settings: JobSettings) -> None:
    """Refuse at the start what would make every job fail."""
    run = RunSettings.parse(settings.run | {"inputs": ["none"]}, "run")
    if "model" in settings.run:
        find_model(run.model, "overhead")
    for prefix in settings.sources:
        if not re.fullmatch(r"https?://[^/@]+(/.*)?", prefix):
            raise InputError(redact(prefix), "is not an HTTP address without a login", "Write https://HOST/FOLDER/")
