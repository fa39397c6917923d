"""Runs a survey from its files to a folder in the catalog."""

import re
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Literal

import shapely
from geopandas import GeoDataFrame

from geodet.cores import cpu_cores
from geodet.errors import InputError
from geodet.harness import PUBLISHING, Destination, run_id
from geodet.inference.detector import Detector
from geodet.inference.devices import choose_device
from geodet.inference.models import Model, find_model
from geodet.publish.discreet import Discreet
from geodet.publish.tree import check_destination
from geodet.survey.buildings import Result, assess, on_outline
from geodet.survey.examine import Examiner
from geodet.survey.files import find_files, flight_logs
from geodet.survey.outlines import find_outlines, parse_outline
from geodet.survey.outputs import Known, describe, write_survey
from geodet.survey.results import Building, Failure, Observation, Survey, read_survey
from geodet.survey.settings import SurveySettings
from geodet.vectors.columns import contents
from geodet.vectors.footprints import read_footprints

MAX_THREADS = 8  # Each may hold a decoded photo of some hundreds of megabytes.


def execute(settings: SurveySettings, progress: Callable[[str, int, int], None] | None = None) -> tuple[Path, Survey]:
    """Returns the run folder and what it holds. A complete survey of the same files is not repeated."""
    model = find_model(settings.model, "ground")
    device = choose_device(settings.device, model.card)
    files, skipped = find_files(settings.inputs)
    found = read_footprints(settings.footprints, None) if settings.footprints else None
    footprints = found.table if found else None
    check_destination(settings.out, settings.collection)
    outline = _outline(settings)
    hrefs = {name: str(path) for name, path in files.items()}
    destination = Destination(settings, _run_id(settings, model, files, footprints, outline), {"after": hrefs})
    if destination.reuse():
        earlier = read_survey(destination.folder)
        if len(earlier.observations) == len(files):  # Or else one was taken off since.
            return destination.folder, earlier

    discreet = Discreet(hrefs.values())
    with destination.publishing() as folder:
        results = []
        with closing(_examine(files, model, device, settings.min_score, folder)) as examined:
            for result in examined:
                results.append(_without_paths(result, discreet))
                if progress:
                    progress("Examining", len(results), len(files))
        buildings, known = _buildings(results, footprints, settings.building, outline)
        survey = Survey(
            model=model.card.name,
            observations=[result for result in results if isinstance(result, Observation)],
            failures=[result for result in results if isinstance(result, Failure)],
            skipped=skipped,
            buildings=buildings,
        )
        if not survey.observations:
            first = survey.failures[0]
            raise InputError(files[first.source], first.cause, first.fix)
        shaping = settings.model_dump(include={"min_score", "building"}, exclude_none=True)
        naming = {"id": destination.run_id, "collection": settings.collection, "settings": shaping}
        write_survey(folder, describe(survey, known, model.card, found.notes if found else (), **naming), survey, known)
        if progress:
            progress(PUBLISHING, 0, 0)
    return destination.folder, survey


def _outline(settings: SurveySettings) -> shapely.Geometry | None:
    """Of the one building that all the files show, if the catalog or the caller knows it."""
    if not settings.building:
        return None
    if settings.outline:
        return parse_outline(settings.outline)
    return find_outlines(settings.out, [settings.building]).get(settings.building)


def _buildings(
    results: Sequence[Result], footprints: GeoDataFrame | None, name: str | None, outline: shapely.Geometry | None
) -> tuple[list[Building], Known]:
    buildings = assess(results, footprints, name)
    if name and outline:
        return [on_outline(buildings[0], outline, results)], Known({name: outline}, footprints)
    if footprints is None:
        return buildings, Known({}, None)
    shown = footprints[footprints["building_id"].isin([building.name for building in buildings])]
    return buildings, Known(dict(zip(shown["building_id"], shown.geometry, strict=True)), footprints)


def _without_paths(result: Result, discreet: Discreet) -> Result:
    """A library's message about a file often begins with its path."""
    if isinstance(result, Observation):
        return result
    return result.model_copy(update={"cause": discreet.text(result.cause), "fix": discreet.text(result.fix)})


def _examine(
    files: Mapping[str, Path], model: Model, device: str, min_score: float | None, folder: Path
) -> Generator[Result, None, None]:
    """Decoding, detection and encoding all release the GIL, so threads share the cores."""
    threads = min(cpu_cores(), MAX_THREADS, len(files))
    examiner = Examiner(Detector(model, device, cpu_cores() // threads), min_score, folder)
    # The number keeps apart the files whose names differ only in ways that a file system or a URL loses.
    copies = [f"annotated/{number:04}-{_slug(source)}" for number, source in enumerate(files, 1)]
    (folder / "annotated").mkdir()
    with ThreadPoolExecutor(threads) as pool:
        try:
            yield from pool.map(examiner.examine, files, files.values(), copies)
        finally:
            examiner.stop.set()


def _run_id(
    settings: SurveySettings,
    model: Model,
    files: Mapping[str, Path],
    footprints: GeoDataFrame | None,
    outline: shapely.Geometry | None,
) -> str:
    """Changes with every file, setting and model that could change the result."""
    paths = [*files.values(), *flight_logs(files.values())]
    stamps = [(path, _stamp(path)) for path in paths]
    building = (settings.building, outline.wkb) if outline else settings.building
    return run_id("survey", model.fingerprint, settings.min_score, building, stamps, contents(footprints))


def _stamp(path: Path) -> tuple[int, int] | Literal[False]:
    if not path.exists():
        return False
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _slug(source: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]+", "-", source.rpartition(".")[0] or source)[-80:]
