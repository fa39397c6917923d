"""The two things that a job can do. Each is a model of its inputs, which checks them on arrival and runs them later.

The heavy imports are inside `run`, which only a job's own process calls.
"""

import datetime as dt
import re
from abc import abstractmethod
from dataclasses import asdict
from pathlib import Path
from threading import Event
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field, model_validator

from geodet.config import Settings
from geodet.errors import InputError
from geodet.hrefs import file_name, redact
from geodet.inference.models import find_model, shipped_names
from geodet.jobs import sources
from geodet.jobs.settings import JobSettings
from geodet.pipeline.status import Progress
from geodet.publish.discreet import Discreet
from geodet.settings import RunSettings
from geodet.survey.results import SURVEY_JSON
from geodet.survey.settings import SurveySettings

MAX_FILES = 1000  # Several flights. Each is opened before the request is answered.
MAX_HREF = 4096  # Room for a signed URL.
Result = dict[str, Any]


def _plain(given: Any) -> Any:
    """The standard lets any value be wrapped, as in `{"value": 0.5}`."""
    return given["value"] if isinstance(given, dict) and "value" in given else given


def _hrefs(given: Any) -> list[Any]:
    """The standard allows one or many, each a value or a link."""
    many = given if isinstance(given, list) else [given]
    return [each["href"] if isinstance(each, dict) and "href" in each else _plain(each) for each in many]


Files = Annotated[
    list[Annotated[str, Field(pattern=r"^[^\x00]+$", max_length=MAX_HREF)]],
    BeforeValidator(_hrefs),
    Field(min_length=1, max_length=MAX_FILES),
]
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
    def check(self, paths: list[Path], settings: JobSettings) -> None:
        """Refuse what can be refused at once."""

    @abstractmethod
    def run(self, paths: list[Path], settings: JobSettings, progress: Progress, cancel: Event) -> Result:
        """Returns a summary that has the run's `collection`, `id` and `status`."""


class Detect(JobKind):
    """Find damaged buildings in overhead imagery."""

    outputs = {  # noqa: RUF012
        "buildings": "buildings.geojson",
        "detections": "detections.geojson",
        "geopackage": "detections.gpkg",
        "report": "report.html",
    }

    scene: Files = Field(description=_SOURCES)
    before: Files | None = Field(None, description=f"Imagery from before the event. {_SOURCES}")
    grader: str | None = Field(None, description="A shipped grader, or `none`. The default is the server's.")
    collection: str = Field("uploads", description="The collection, and so the GIS layer, that gets the run.")
    min_score: float | None = Field(None, description="Replaces the model's own thresholds.")
    crs: str | None = Field(None, pattern=r"^\w+:\w+$", description="Corrects the CRS, as in EPSG:32617.")
    bands: str | None = Field(None, description="The red, green and blue bands, as in 3,2,1.")
    datetime: dt.datetime | None = Field(None, description="When the imagery was captured.")
    allow_coarse: bool | None = Field(None, description="Accepts imagery coarser than 1 m.")

    @property
    def hrefs(self) -> list[str]:
        return [*self.scene, *(self.before or ())]

    @property
    def title(self) -> str:
        return _title(self.scene)

    def _settings(self, files: list[Any], settings: JobSettings) -> RunSettings:
        """`files` stand for `hrefs`."""
        given = self.model_dump(exclude={"scene", "before"}, exclude_none=True)
        places = {"inputs": files[: len(self.scene)], "before": files[len(self.scene) :], "out": settings.folder}
        return RunSettings.parse(settings.run | given | places, "inputs")

    def check(self, paths: list[Path], settings: JobSettings) -> None:
        self._settings(self.hrefs, settings)
        # Any other name would be taken for a folder on the server.
        graders = [*shipped_names("grader"), "none"]
        if self.grader not in (None, *graders):
            raise InputError("inputs", "`grader` is not a shipped grader", f"Name one of {', '.join(graders)}")
        for path in paths:
            sources.check_scene(path, settings)

    def run(self, paths: list[Path], settings: JobSettings, progress: Progress, cancel: Event) -> Result:
        from geodet.pipeline.run import execute

        summary = asdict(execute(self._settings(paths, settings), progress=progress, cancel=cancel, untrusted=True))
        discreet = Discreet(map(str, paths))  # The server's folders are no business of its clients.
        for key in "failures", "skipped":
            summary[key] = [discreet.text(message) for message in summary[key]]
        return {"collection": self.collection, "id": summary.pop("folder").name, **summary}


class Survey(JobKind):
    """Find damage in ground-level photos and videos of one building, and give it an indicative level."""

    outputs = {"survey": SURVEY_JSON}  # noqa: RUF012

    files: Files = Field(description=_SOURCES)
    building: str = Field(pattern=r"^[^\x00]{1,300}$", description="The building's name or id.")

    @property
    def hrefs(self) -> list[str]:
        return self.files

    def check(self, paths: list[Path], settings: JobSettings) -> None:
        """The survey has limits of its own, and reports each file that it cannot read."""

    def run(self, paths: list[Path], settings: JobSettings, progress: Progress, cancel: Event) -> Result:
        from geodet.survey.run import execute

        asked = SurveySettings.parse({"inputs": paths, "out": settings.folder, "building": self.building}, "inputs")
        folder, survey = execute(asked, progress=progress)
        building = survey.buildings[0].model_dump(mode="json", include={"level", "rule", "counts", "indicative"})
        return {"collection": asked.collection, "id": folder.name, "status": survey.status, **building}


KINDS: dict[str, type[JobKind]] = {"detect": Detect, "survey": Survey}


def check_settings(settings: JobSettings) -> None:
    """Refuse at the start what would make every job fail."""
    run = RunSettings.parse(settings.run | {"inputs": ["none"]}, "run")
    if "model" in settings.run:
        find_model(run.model, "overhead")
    for prefix in settings.sources:
        if not re.fullmatch(r"https?://[^/@]+(/.*)?", prefix):
            raise InputError(redact(prefix), "is not an HTTP address without a login", "Write https://HOST/FOLDER/")
