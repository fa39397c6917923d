"""The map's page, and the routes that feed it. Their libraries load on first use, so that the server starts sooner."""

import mimetypes
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import quote

import anyio
from fastapi import APIRouter, Depends, Request, Response
from fastapi import Path as InPath
from fastapi.responses import HTMLResponse, JSONResponse
from starlette.staticfiles import StaticFiles

from geodet.errors import InputError, NotFoundError
from geodet.service.links import REL, address, link
from geodet.service.map.runs import MappedRun, mapped_run
from geodet.service.state import Service

if TYPE_CHECKING:
    from rio_tiler.models import ImageData

STATIC = Path(__file__).parents[1] / "static"
POLICY = "default-src 'self'; img-src 'self' data: blob:; base-uri 'self'; form-action 'none'; frame-ancestors 'none'"
CACHING = {"Cache-Control": "private, max-age=3600"}  # The page adds `v` to each tile's address.
RASTER_THREADS = anyio.CapacityLimiter(3)  # Slow pictures must not take every thread from the queries.
MAX_ZOOM = 24
ENCODINGS: dict[str, Any] = {"webp": {"quality": 85, "method": 0}, "png": {"zlevel": 1}}  # Both at their fastest.
LANDING_LINKS = {
    "self": "",
    "service-desc": "openapi.json",
    f"{REL}conformance": "conformance",
    f"{REL}processes": "processes",
    f"{REL}job-list": "jobs",
}

router = APIRouter(tags=["Map"])
_files = StaticFiles(directory=STATIC)
for suffix in (".js", ".mjs"):
    mimetypes.add_type("text/javascript", suffix)  # Windows may call them plain text, and browsers then refuse them.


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


@router.get("/")
def home(request: Request) -> Response:
    """The map for a browser, and the landing page of OGC API Processes for other clients."""
    if "text/html" not in request.headers.get("accept", ""):
        links = [link(rel, address(request, path)) for rel, path in LANDING_LINKS.items()]
        return JSONResponse({"title": "geodet", "links": links}, headers={"Vary": "Accept"})
    page = (STATIC / "index.html").read_text(encoding="utf-8")
    if prefix := request.scope["root_path"]:  # The address may lack the slash after a proxy's prefix.
        page = page.replace("<head>", f'<head><base href="{quote(prefix)}/" />')
    return HTMLResponse(page, headers={"Content-Security-Policy": POLICY, "Vary": "Accept"})


@router.get("/static/{path:path}", include_in_schema=False)
async def static_file(path: str, request: Request) -> Response:
    response = await _files.get_response(path, request.scope)
    response.headers["Cache-Control"] = "no-cache"  # Or else an upgrade would mix old and new modules.
    return response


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
