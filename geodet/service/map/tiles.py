"""The routes of the map's tiles. Their libraries load on first use, so that the server starts sooner."""

from collections.abc import Callable
from http import HTTPStatus
from typing import TYPE_CHECKING, Annotated, Any

import anyio
from fastapi import APIRouter, Depends, Path, Request, Response

from geodet.errors import NotFoundError
from geodet.index.buildings import layer
from geodet.publish.whereabouts import Role
from geodet.service.map import basemap, mvt
from geodet.service.map.vector_tiles import buildings_tile, tile_bounds
from geodet.service.map.visits import visits_of
from geodet.service.state import Service

if TYPE_CHECKING:
    from rio_tiler.models import ImageData

CACHING = {"Cache-Control": "private, max-age=3600"}  # The page adds the version of the runs to imagery's address.
NO_CACHING = {"Cache-Control": "no-store"}  # A review may change any tile of buildings.
RASTER_THREADS = anyio.CapacityLimiter(3)  # Slow pictures must not take every thread from the queries.
MAX_ZOOM = 24
ENCODINGS: dict[str, Any] = {"webp": {"quality": 85, "method": 0}, "png": {"zlevel": 1}}  # Both at their fastest.
GZIP_MAGIC = b"\x1f\x8b"

router = APIRouter(prefix="/map")


async def _tile(z: Annotated[int, Path(ge=0, le=MAX_ZOOM)], x: int, y: int) -> tuple[int, int, int]:
    if not (0 <= x < 2**z and 0 <= y < 2**z):
        raise NotFoundError(f"tile {z}/{x}/{y}", "is off the map", "Ask for x and y below 2 to the power of z")
    return x, y, z


Tile = Annotated[tuple[int, int, int], Depends(_tile)]


@router.get("/collections/{collection}/buildings/{z}/{x}/{y}")
def buildings(collection: str, tile: Tile, service: Service, run: str | None = None) -> Response:
    with service.index.reading() as connection:
        layer(connection, collection)
        run_key = visits_of(connection, service.settings.folder, collection).require(run) if run else None
        content = buildings_tile(connection, collection, run_key, *tile)
    return Response(content, headers=NO_CACHING, media_type=mvt.MEDIA_TYPE)


@router.get("/collections/{collection}/imagery/{role}/{z}/{x}/{y}")
async def imagery_tile(
    collection: str, role: Role, tile: Tile, request: Request, service: Service, run: str | None = None
) -> Response:
    """Only the files that the runs were made from are read. A VRT is followed only if `geodet run` was given it."""

    def read() -> "ImageData | None":
        from geodet.service.map.scenes import scenes_of_tile

        with service.index.reading() as connection:
            layer(connection, collection)
            visits = visits_of(connection, service.settings.folder, collection)
        scenes = scenes_of_tile(visits.of_run(run), role, tile_bounds(*tile))
        if not scenes:
            return None
        from geodet.service.map import imagery

        return imagery.imagery_tile(scenes, tile)

    return await _picture(request, read, "webp")


@router.get("/terrain/{z}/{x}/{y}")
async def terrain_tile(service: Service, tile: Tile, request: Request) -> Response:
    def read() -> "ImageData":
        from geodet.service.map import imagery

        if service.settings.terrain is None:
            raise NotFoundError("terrain", "is not configured", "Start the server with --terrain")
        return imagery.terrain_tile(service.settings.terrain, tile)

    return await _picture(request, read, "png")


@router.get("/basemap/{z}/{x}/{y}")
def basemap_tile(service: Service, tile: Tile) -> Response:
    """A tile of the MBTiles or PMTiles file, as it is stored."""
    given = service.settings.basemap
    if not given or basemap.origin(given):
        raise NotFoundError("basemap", "is not a file of this server", "Start the server with --basemap FILE")
    archive = basemap.archive(given)
    content = archive.tile(*tile)
    if content is None:
        return Response(status_code=HTTPStatus.NO_CONTENT)
    encoding = {"Content-Encoding": "gzip"} if content.startswith(GZIP_MAGIC) else {}
    return Response(content, headers=CACHING | encoding, media_type=archive.tiles.media_type)


async def _picture(request: Request, read: "Callable[[], ImageData | None]", kind: str) -> Response:
    def respond() -> Response:
        # While the request waited for a thread, the map may have moved on.
        if anyio.from_thread.run(request.is_disconnected) or (image := read()) is None:
            return Response(status_code=HTTPStatus.NO_CONTENT)
        return Response(image.render(img_format=kind, **ENCODINGS[kind]), headers=CACHING, media_type=f"image/{kind}")

    return await anyio.to_thread.run_sync(respond, limiter=RASTER_THREADS)
