"""/ground: the photos and videos of a building or of a survey, with their levels, and taking one off."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import PurePosixPath
from urllib.parse import urlencode

from fastapi import APIRouter, Request

from geodet.errors import NotFoundError
from geodet.index.ground import ground
from geodet.jobs import removal
from geodet.jobs.wording import without_options
from geodet.publish.folder import RunFolder
from geodet.publish.removal import find_run
from geodet.publish.stac import Json
from geodet.service.links import address
from geodet.service.state import Service, State
from geodet.survey.buildings import ELSEWHERE
from geodet.survey.levels import WORST_FIRST, find_rule
from geodet.survey.outlines import is_survey
from geodet.survey.results import Failure, Observation, Survey, read_survey

router = APIRouter(prefix="/ground", tags=["Ground surveys"])


@dataclass(frozen=True)
class _File:
    """A photo or video, in each survey that holds it."""

    result: Observation | Failure
    copies: list[tuple[str, str]]
    """Each survey, as COLLECTION/RUN, and the file's name in it. The first is the one that is shown."""
    by_position: bool = False


@router.get("/{collection_id}/buildings/{building_id}")
def building_photos(collection_id: str, building_id: str, request: Request, service: Service) -> Json:
    """The photos and videos of one building from all surveys, worst first, and the level that they give."""
    return ground_of(request, service, collection_id, building_id)


def ground_of(request: Request, service: State, collection: str, building_id: str) -> Json:
    out = service.settings.folder
    with service.index.reading() as connection:
        tied = ground(connection, out, collection).files_of(building_id)
    surveys = {name: _read(RunFolder(out / name)) for name in tied["survey"].unique()}
    files = []
    notes = set()
    for _, rows in tied[::-1].groupby("photo", sort=False):
        copies = [(name, source) for name, source in zip(rows["survey"], rows["source"], strict=True)]
        survey = surveys[copies[0][0]]
        if survey and (result := survey.files.get(copies[0][1])):
            files.append(_File(result, copies, bool(rows["by_position"].all())))
            notes |= {ELSEWHERE} & {building.note for building in survey.buildings}
    return _described(files, request) | {"notes": sorted(notes)}


def _read(run: RunFolder) -> Survey | None:
    """None for one that was removed a moment ago."""
    try:
        return read_survey(run.path)
    except FileNotFoundError:
        return None


@router.get("/{collection_id}/surveys/{run_id}")
def survey_photos(collection_id: str, run_id: str, request: Request, service: Service) -> Json:
    """The same for each building of one survey, worst first."""
    run = find_run(service.settings.folder, collection_id, run_id)
    if not is_survey(run):
        raise NotFoundError(run_id, "is not a ground survey", "Check its name")
    survey = read_survey(run.path)
    name = f"{collection_id}/{run_id}"
    results = survey.files
    buildings = []
    for building in sorted(survey.buildings, key=lambda building: WORST_FIRST.index(building.level)):
        files = [_File(results[source], [(name, source)]) for source in building.sources + building.unread]
        notes = [without_options(building.note)] if building.note else []
        own = {"name": building.known_as or building.name, "position": building.position, "notes": notes}
        buildings.append(own | _described(files, request))
    return {"title": run.properties["title"], "report": _asset(request, name, "report.html"), "buildings": buildings}


@router.delete("/{collection_id}/surveys/{run_id}/files", status_code=HTTPStatus.NO_CONTENT)
def take_off(collection_id: str, run_id: str, source: str, service: Service) -> None:
    """Delete one photo or video from a survey, and its upload. With its last picture, the survey goes too."""
    removal.remove_photo(collection_id, run_id, source, service.jobs, service.settings)


def _described(files: Iterable[_File], request: Request) -> Json:
    photos = []
    unread = []
    findings = []
    for file in files:
        result = file.result
        entry = {"name": PurePosixPath(result.source).name, "copies": _addresses_to_delete(file, request)}
        if isinstance(result, Failure):
            unread.append(entry | {"cause": result.cause})
            continue
        findings.append(result.findings)
        survey = file.copies[0][0]
        shown = {
            "kind": result.kind,
            "href": _asset(request, survey, result.annotated),
            "taken": result.taken,
            "level": find_rule([result.findings]).level,
            "counts": Counter(finding.name for finding in result.findings),
            "by_position": file.by_position,
            "report": _asset(request, survey, "report.html"),
        }
        photos.append(entry | shown)
    photos.sort(key=lambda photo: WORST_FIRST.index(str(photo["level"])))
    rule = find_rule(findings) if photos or unread else None
    level = {"level": rule and rule.level, "rule": rule and rule.words, "indicative": True}
    return level | {"photos": photos, "unread": unread}


def _addresses_to_delete(file: _File, request: Request) -> list[str]:
    addresses = []
    for survey, source in file.copies:
        collection, run_id = survey.split("/")
        files = address(request, "ground", collection, "surveys", run_id, "files")
        addresses.append(f"{files}?{urlencode({'source': source})}")
    return addresses


def _asset(request: Request, survey: str, name: str) -> str:
    collection, run_id = survey.split("/")
    return address(request, "stac/collections", collection, "items", run_id, "assets", name)
