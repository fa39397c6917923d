"""The map's page, and the routes that feed it. Their libraries load on first use, so that the server starts sooner."""

from collections.abc import Callable
from http import HTTPStatus
from typing import TYPE_CHECKING, Annotated, Any

import anyio
from fastapi import APIRouter, Depends, Request, Response
from fastapi import Path as InPath
from fastapi.responses import JSONResponse

from geodet.errors import InputError, NotFoundError
from geodet.service.map import page
from geodet.service.map.runs import MappedRun, mapped_run
from geodet.service.state import Service

if TYPE_CHECKING:
    from rio_tiler.models import ImageData

CACHING = {"Cache-Control": "private, max-age=3600"}  # The page adds `v` to each tile's address.
RASTER_THREADS = anyio.CapacityLimiter(3)  # Slow pictures must not take every thread from the queries.
MAX_ZOOM = 24
ENCODINGS: dict[str, Any] = {"webp": {"quality": 85, "method": 0}, "png": {"zlevel": 1}}  # Both at their fastest.

router = APIRouter(tags=["Map"])
router.include_router(page.router)


def _run(collection: str, run_id: str, service: Service, v: str | None = None) -> MappedRun:
    """`v` is the run's `created`. Completing a partial run changes it, and numbers the buildings anew."""
    mapped = mapped_run(service.settings.folder, collection, run_id)
    if v not in (None, mapped.run.item["properties"]["created"]):
        raise InputError(f"run {run_id}", "has been repeated since it was opened", "Reload the page")
    return mapped


async def _tile(z: Annotated[int, InPath(ge=0, le=MAX_ZOOM)], x: int, y: int) -> tuple[int, int, int]:
    if not (0 <= x < 2**z and 0 <= y < 2**z):
        raise NotFoundError(f"tile {z}/{x}/{y}", "is off the map", "Ask for x and y below 2 to the power of z")
    return x, y, z


Run = Annotated[MappedRun, Depends(_run)]
Tile = Annotated[tuple[int, int, int], Depends(_tile)]


@router.get("/map/runs/{collection}/{run_id}")
def describe_run(run: Run, service: Service) -> JSONResponse:
    """The colour and the scores of each class, and what was and was not assessed."""
    return JSONResponse(run.description() | {"terrain": service.settings.terrain is not None})


@router.get("/map/runs/{collection}/{run_id}/buildings/{number}")
def building(run: Run, number: int) -> dict[str, Any]:
    """The attributes of a feature of the vector tiles."""
    return run.buildings.details(number)


@router.get("/map/runs/{collection}/{run_id}/buildings/{z}/{x}/{y}")
def buildings_tile(run: Run, tile: Tile) -> Response:
    return Response(run.buildings.tile(*tile), headers=CACHING, media_type="application/vnd.mapbox-vector-tile")


@router.get("/map/runs/{collection}/{run_id}/imagery/{z}/{x}/{y}")
async def imagery_tile(run: Run, tile: Tile, request: Request) -> Response:
    """Only the files that the run was made from are read, and never one that could name others, such as a VRT."""

    def read() -> "ImageData | None":
        from geodet.service.map import imagery

        return imagery.imagery_tile(run, tile)

    return await _picture(request, read, "webp")


@router.get("/map/terrain/{z}/{x}/{y}")
async def terrain_tile(service: Service, tile: Tile, request: Request) -> Response:
    def read() -> "ImageData":
        from geodet.service.map import imagery

        if service.settings.terrain is None:
            raise NotFoundError("terrain", "is not configured", "Start the server with --terrain")
        return imagery.terrain_tile(service.settings.terrain, tile)

    return await _picture(request, read, "png")


async def _picture(request: Request, read: "Callable[[], ImageData | None]", kind: str) -> Response:
    def respond() -> Response:
        # While the request waited for a thread, the map may have moved on.
        if anyio.from_thread.run(request.is_disconnected) or (image := read()) is None:
            return Response(status_code=HTTPStatus.NO_CONTENT)
        return Response(image.render(img_format=kind, **ENCODINGS[kind]), headers=CACHING, media_type=f"image/{kind}")

    return await anyio.to_thread.run_sync(respond, limiter=RASTER_THREADS)
