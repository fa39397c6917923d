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

from pydantic import BeforeValidator, Field

from geodet.config import Settings
from geodet.errors import InputError
from geodet.imagery.gdal import open_raster
from geodet.imagery.hrefs import file_name, redact
from geodet.inference.models import find_model
from geodet.pipeline.status import Progress
from geodet.service.jobs import sources
from geodet.service.settings import ServiceSettings
from geodet.settings import RunSettings
from geodet.survey.results import SURVEY_JSON
from geodet.survey.settings import SurveySettings

MAX_FILES = 1000  # Several flights. Each is opened before the request is answered.
MAX_HREF = 4096  # Room for a signed URL.
Result = dict[str, Any]


def _hrefs(given: Any) -> list[Any]:
    """The standard allows one or many, each a value or a link."""
    many = given if isinstance(given, list) else [given]
    return [each.get("href", each.get("value")) if isinstance(each, dict) else each for each in many]


Files = Annotated[
    list[Annotated[str, Field(pattern=r"^[^\x00]+$", max_length=MAX_HREF)]],
    BeforeValidator(_hrefs),
    Field(min_length=1, max_length=MAX_FILES, description="Uploads, paths under a root, or allowed URLs."),
]


class Process(Settings):
    outputs: ClassVar[dict[str, str]]
    """The run's file behind each output."""

    @property
    @abstractmethod
    def hrefs(self) -> list[str]: ...

    @property
    def title(self) -> str:
        return file_name(self.hrefs[0]) + (f" and {len(self.hrefs) - 1} more" if self.hrefs[1:] else "")

    @abstractmethod
    def check(self, paths: list[Path], service: ServiceSettings) -> None:
        """Refuse what can be refused at once."""

    @abstractmethod
    def run(self, paths: list[Path], service: ServiceSettings, progress: Progress, cancel: Event) -> Result:
        """Returns a summary that has the run's `collection`, `id` and `status`."""


class Detect(Process):
    """Find damaged buildings in overhead imagery."""

    outputs = {"detections": "detections.geojson", "geopackage": "detections.gpkg", "report": "report.html"}  # noqa: RUF012

    scene: Files
    collection: str = Field("uploads", description="The collection, and so the GIS layer, that gets the run.")
    min_score: float | None = Field(None, description="Replaces the model's own thresholds.")
    crs: str | None = Field(None, pattern=r"^\w+:\w+$", description="Corrects the CRS, as in EPSG:32617.")
    bands: str | None = Field(None, description="The red, green and blue bands, as in 3,2,1.")
    datetime: dt.datetime | None = Field(None, description="When the imagery was captured.")
    allow_coarse: bool | None = Field(None, description="Accepts imagery coarser than 1 m.")

    @property
    def hrefs(self) -> list[str]:
        return self.scene

    def _settings(self, inputs: list[Any], service: ServiceSettings) -> RunSettings:
        given = self.model_dump(exclude={"scene"}, exclude_none=True)
        return RunSettings.parse(service.run | given | {"inputs": inputs, "out": service.folder}, "inputs")

    def check(self, paths: list[Path], service: ServiceSettings) -> None:
        self._settings(self.scene, service)
        for path in paths:
            sources.check_scene(path, service)

    def run(self, paths: list[Path], service: ServiceSettings, progress: Progress, cancel: Event) -> Result:
        from geodet.pipeline.run import execute

        summary = asdict(execute(self._settings(paths, service), progress=progress, cancel=cancel, untrusted=True))
        return {"collection": self.collection, "id": summary.pop("folder").name, **summary}


class Survey(Process):
    """Find damage in ground-level photos and videos of one building, and give it an indicative level."""

    outputs = {"survey": SURVEY_JSON}  # noqa: RUF012

    files: Files
    building: str = Field(pattern=r"^[^\x00]{1,300}$", description="The building's name or id.")

    @property
    def hrefs(self) -> list[str]:
        return self.files

    def check(self, paths: list[Path], service: ServiceSettings) -> None:
        """The survey has limits of its own, and reports each file that it cannot read."""

    def run(self, paths: list[Path], service: ServiceSettings, progress: Progress, cancel: Event) -> Result:
        from geodet.survey.run import execute

        settings = SurveySettings.parse({"inputs": paths, "out": service.folder, "building": self.building}, "inputs")
        folder, survey = execute(settings, progress=progress)
        building = survey.buildings[0].model_dump(mode="json", include={"level", "rule", "counts", "indicative"})
        return {"collection": settings.collection, "id": folder.name, "status": survey.status, **building}


PROCESSES: dict[str, type[Process]] = {"detect": Detect, "survey": Survey}


def check_settings(service: ServiceSettings) -> None:
    """Refuse at the start what would make every job, or every tile of terrain, fail."""
    settings = RunSettings.parse(service.run | {"inputs": ["none"]}, "run")
    if "model" in service.run:
        find_model(settings.model, "overhead")
    for prefix in service.sources:
        if not re.fullmatch(r"https?://[^/@]+(/.*)?", prefix):
            raise InputError(redact(prefix), "is not an HTTP address without a login", "Write https://HOST/FOLDER/")
    if service.terrain:
        with open_raster(str(service.terrain)) as heights:
            if not heights.crs:
                raise InputError(service.terrain, "has no CRS", "Give a georeferenced elevation model")
