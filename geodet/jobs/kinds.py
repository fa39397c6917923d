"""The two things that a job can do. Each is a model of its inputs, which checks them on arrival and runs them later.

The heavy imports are inside `run`, which only a job's own process calls.
"""

import datetime as dt
import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from threading import Event
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field, model_validator

from geodet.config import Settings
from geodet.errors import InputError
from geodet.hrefs import file_name, redact
from geodet.inference.models import find_model, shipped_names
from geodet.jobs import overlays, sidecars, sources, uploads
from geodet.jobs.problems import Problem, UnusableScenesError, find_problems
from geodet.jobs.settings import JobSettings
from geodet.jobs.sorting import Sorted, sort_files
from geodet.jobs.wording import without_options
from geodet.pipeline.status import Progress
from geodet.publish.discreet import Discreet
from geodet.settings import RunSettings
from geodet.survey.outlines import parse_outline
from geodet.survey.results import SURVEY_JSON
from geodet.survey.settings import SurveySettings

MAX_FILES = 1000  # Several flights. Each is opened before the request is answered.
MAX_HREF = 4096  # Room for a signed URL.
Result = dict[str, Any]
Paths = Mapping[str, Path]
"""The file behind each href. A URL has none until the job has fetched it."""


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
    def run(self, paths: Paths, settings: JobSettings, progress: Progress, cancel: Event) -> Result:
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
    footprints: File | None = Field(None, description=f"The buildings' outlines, as {overlays.FORMATS}.")
    zones: File | None = Field(None, description=f"Districts to count by, as {overlays.FORMATS}.")
    grader: str | None = Field(None, description="A shipped grader, or `none`. The default is the server's.")
    collection: str = Field("uploads", description="The collection, and so the GIS layer, that gets the run.")
    min_score: float | None = Field(None, description="Replaces the model's own thresholds.")
    crs: str | None = Field(None, pattern=r"^(\w+:\w+|\d+)$", description="Corrects the CRS, as in EPSG:32617.")
    bands: str | None = Field(None, description="The red, green and blue bands, as in 3,2,1.")
    datetime: dt.datetime | None = Field(None, description="When the imagery was captured.")
    allow_coarse: bool | None = Field(None, description="Accepts imagery coarser than 1 m.")

    @property
    def hrefs(self) -> list[str]:
        return [*self.scene, *(self.before or ()), *self._overlays.values()]

    @property
    def title(self) -> str:
        return _title(sorted(self.scene, key=lambda href: href.lower().endswith(sidecars.SUFFIXES)))

    @property
    def _overlays(self) -> dict[str, str]:
        return self.model_dump(include={"footprints", "zones"}, exclude_none=True)

    def _settings(self, files: Mapping[str, Any], settings: JobSettings) -> RunSettings:
        given = self.model_dump(exclude={"scene", "before", *self._overlays}, exclude_none=True)
        return RunSettings.parse(settings.run | given | {"out": settings.folder, **files}, "inputs")

    def check(self, paths: Paths, settings: JobSettings) -> None:
        self._settings({"inputs": self.scene}, settings)
        # Any other name would be taken for a folder on the server.
        graders = [*shipped_names("grader"), "none"]
        if self.grader not in (None, *graders):
            raise InputError("inputs", "`grader` is not a shipped grader", f"Name one of {', '.join(graders)}")
        for hrefs in filter(None, (self.scene, self.before)):
            found = sort_files([paths[href] for href in hrefs if href in paths], settings)
            if all(href in paths for href in hrefs):
                found.require_scenes()
        for href in self._overlays.values():
            if href in paths:
                overlays.check_overlay(paths[href], settings)

    def run(self, paths: Paths, settings: JobSettings, progress: Progress, cancel: Event) -> Result:
        from geodet.pipeline.run import execute

        progress("Opening the inputs", 0, 0)
        after = sort_files([paths[href] for href in self.scene], settings)
        before = sort_files([paths[href] for href in self.before or ()], settings)
        scenes = _self_contained(after, settings)
        files = {
            "inputs": [*scenes, *after.unreadable],
            "before": [*_self_contained(before, settings), *before.unreadable],
            **{name: overlays.open_overlay(paths[href]) for name, href in self._overlays.items()},
        }
        asked = self._settings(files, settings)
        discreet = Discreet(map(str, paths.values()))  # The server's folders are no business of its clients.

        def plain(message: object) -> str:
            return without_options(discreet.text(uploads.without_folder(str(message), settings)))

        def problems(failures: Sequence[str]) -> list[Problem]:
            found = self._problems(_explained(failures, after, before), scenes, paths)
            return [each | {"messages": list(map(plain, each["messages"]))} for each in found]

        try:
            summary = asdict(execute(asked, progress=progress, cancel=cancel, untrusted=True))
        except InputError as error:
            if failures := _failures_if_none_is_usable(asked):
                raise UnusableScenesError(error, problems([*failures, *map(str, after.skipped)])) from None
            raise
        summary["problems"] = problems(summary["failures"])
        summary["failures"] = list(map(plain, _explained(summary["failures"], after, before)))
        summary["skipped"] = list(map(plain, [*after.skipped, *before.skipped, *summary["skipped"]]))
        summary["notes"] = list(map(without_options, summary["notes"]))
        return {"collection": self.collection, "id": summary.pop("folder").name, **summary}

    def _problems(self, failures: Sequence[str], scenes: Mapping[Path, list[Path]], paths: Paths) -> list[Problem]:
        # A URL may hold a signature, so its copy among the uploads stands for it.
        hrefs = {path: uploads.href_of(path) if sources.is_url(href) else href for href, path in paths.items()}
        inputs = self.model_dump(mode="json", exclude_none=True)
        inputs |= {name: hrefs[paths[href]] for name, href in self._overlays.items()}
        if self.before:
            inputs["before"] = [hrefs[paths[href]] for href in self.before]
        sent_as = {scene: [hrefs[path] for path in own] for scene, own in scenes.items()}
        return find_problems(failures, sent_as, inputs)


def _self_contained(found: Sorted, settings: JobSettings) -> dict[Path, list[Path]]:
    """Each scene as one file, with the files that it was sent as."""
    return {
        sidecars.self_contained(scene.path, scene.told, settings): [scene.path, *scene.sidecars]
        for scene in found.scenes
    }


def _explained(failures: Sequence[str], *sorted_files: Sorted) -> list[str]:
    """A run knows only that such a file is no image. The sorting found out what it is."""
    causes = {f"{path}: ": str(error) for found in sorted_files for path, error in found.unreadable.items()}
    return [next((causes[start] for start in causes if each.startswith(start)), each) for each in failures]


def _failures_if_none_is_usable(asked: RunSettings) -> list[str]:
    """A run that has no scene names only the first failure."""
    from geodet.imagery.delivery import open_delivery
    from geodet.imagery.scene import SceneOptions

    options = SceneOptions(asked.crs, asked.bands, asked.datetime, asked.allow_coarse, untrusted=True)
    delivery = open_delivery(asked.inputs, options)
    return [] if delivery.scenes else list(map(str, delivery.failed + delivery.skipped))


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

    def run(self, paths: Paths, settings: JobSettings, progress: Progress, cancel: Event) -> Result:
        from geodet.survey.run import execute

        files = [paths[href] for href in self.files]
        given = {"inputs": files, "out": settings.folder, "building": self.building, "outline": self.outline}
        asked = SurveySettings.parse(given, "inputs")
        folder, survey = execute(asked, progress=progress)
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
