"""The routes that tell the map of a collection."""

import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus
from typing import Annotated

import anyio
from fastapi import APIRouter, Depends, FastAPI, Query, Response
from fastapi.responses import HTMLResponse, JSONResponse

from geodet.errors import GeodetError, NotFoundError
from geodet.event.schemes import scheme_named
from geodet.index.buildings import layer, layers
from geodet.index.ground import ground as ground_surveys
from geodet.report.request import ReportRequest
from geodet.service.map import page, tiles
from geodet.service.map.basemap import describe_basemap
from geodet.service.map.ground import ground
from geodet.service.map.summary import newest_first, runs_version, summary, unindexed_runs
from geodet.service.map.visits import visits_of
from geodet.service.map.zones import ranked_zones
from geodet.service.state import Service, State

REPORT_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
REPORT_THREADS = anyio.CapacityLimiter(1)  # A large event's report takes much memory.
RunId = Annotated[str | None, Query(description="Only what stands from this run")]


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    threading.Thread(target=_rehearse, args=(app.state.geodet,), daemon=True).start()
    yield


def _rehearse(service: State) -> None:
    """Answer once for the collection that the map opens on, so that the first visitor finds the caches filled."""
    with suppress(GeodetError):  # The visitor meets it again, and is told.
        with service.index.reading() as connection:
            newest = newest_first(connection)[:1]
        for collection in newest:
            for route in (describe_collection, describe_ground, zones, photographed):
                route(collection, service)


router = APIRouter(tags=["Map"], lifespan=lifespan)
router.include_router(page.router)
router.include_router(tiles.router)


class CSVResponse(Response):
    media_type = "text/csv"


@router.get("/map/collections")
def collections(service: Service) -> JSONResponse:
    """What the page asks for every few seconds: each collection's revision, the last run's collection first."""
    settings = service.settings
    with service.index.reading() as connection:
        revisions = {each.id: each.revision for each in layers(connection)}
        listed = [{"id": name, "revision": revisions[name]} for name in newest_first(connection) if name in revisions]
        version = runs_version(connection)
    basemap = describe_basemap(settings.basemap)
    if basemap and settings.basemap_credit:
        basemap["attribution"] = settings.basemap_credit
    content = {"collections": listed, "runs_version": version, "unreadable": service.index.problems}
    return JSONResponse(content | {"terrain": settings.terrain is not None, "basemap": basemap})


@router.get("/map/collections/{collection}")
def describe_collection(collection: str, service: Service, run: RunId = None) -> Response:
    """The colour and the scores of each class. The answer is 202 while the run is on its way into the index."""
    with service.index.reading() as connection:
        try:
            buildings = layer(connection, collection)
            visits = visits_of(connection, service.settings.folder, collection)
            return JSONResponse(summary(connection, buildings, visits, run))
        except NotFoundError:
            waiting = unindexed_runs(connection, service.settings.folder, collection)
            if run in waiting or (waiting and run is None):
                return Response(status_code=HTTPStatus.ACCEPTED)
            raise


@router.get("/map/collections/{collection}/ground")
def describe_ground(collection: str, service: Service, run: RunId = None) -> JSONResponse:
    """What was and was not assessed."""
    with service.index.reading() as connection:
        layer(connection, collection)
        visits = visits_of(connection, service.settings.folder, collection)
    visits.require(run)
    return JSONResponse(ground(visits, run))


@router.get("/map/collections/{collection}/zones")
def zones(collection: str, service: Service) -> JSONResponse:
    """The zones with their counts, the worst first."""
    with service.index.reading() as connection:
        buildings = layer(connection, collection)
        visits = visits_of(connection, service.settings.folder, collection)
        return JSONResponse(ranked_zones(connection, buildings, visits))


@router.get("/map/collections/{collection}/photos")
def photographed(collection: str, service: Service) -> JSONResponse:
    """A point on each building that has photos from the ground."""
    with service.index.reading() as connection:
        layer(connection, collection)
        buildings = ground_surveys(connection, service.settings.folder, collection).buildings
    places = buildings[["lon", "lat"]].dropna().to_numpy().tolist()
    return JSONResponse({"type": "MultiPoint", "coordinates": places})


def _report_request(
    collection: str,
    service: Service,
    since: Annotated[str | None, Query(description="Also list what changed since this time")] = None,
    scheme: Annotated[str | None, Query(description="fema, copernicus or unosat")] = None,
    where: Annotated[str | None, Query(description="CQL2: only these buildings")] = None,
    title: str | None = None,
) -> ReportRequest:
    with service.index.reading() as connection:
        layer(connection, collection)
    if scheme is not None:
        scheme_named(scheme)  # Anything but a name would be read as a file.
    return ReportRequest(collection, service.settings.folder, since=since, scheme=scheme, where=where, title=title)


@router.get("/map/collections/{collection}/report", response_class=HTMLResponse)
async def report(asked: Annotated[ReportRequest, Depends(_report_request)]) -> HTMLResponse:
    """The page that `geodet report` writes."""

    def write() -> str:
        from geodet.report.event import event_page

        return event_page(asked)

    content = await anyio.to_thread.run_sync(write, limiter=REPORT_THREADS)
    return HTMLResponse(content, headers={"Content-Security-Policy": REPORT_POLICY})


@router.get("/map/collections/{collection}/zones.csv", response_class=CSVResponse)
async def zones_csv(asked: Annotated[ReportRequest, Depends(_report_request)]) -> CSVResponse:
    """The table by zone that `geodet report` writes."""

    def write() -> bytes:
        from geodet.report.event import event_zones_csv

        return event_zones_csv(asked)

    content = await anyio.to_thread.run_sync(write, limiter=REPORT_THREADS)
    return CSVResponse(content, headers={"Content-Disposition": 'attachment; filename="zones.csv"'})
