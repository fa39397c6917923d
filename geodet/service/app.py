"""Puts the service together, and runs it."""

import gc
import os
import socket
import sys
from importlib.metadata import version

import uvicorn
from fastapi import FastAPI
from fastapi.responses import RedirectResponse
from fastapi_offline import FastAPIOffline

from geodet.database import connect
from geodet.errors import InputError
from geodet.imagery.gdal import open_raster
from geodet.index.live import Index
from geodet.jobs.kinds import check_settings
from geodet.jobs.queue import JobQueue
from geodet.service import features, ground, health, jobs, removal, stac, uploads
from geodet.service.errors import handle_errors
from geodet.service.map import routes as map_routes
from geodet.service.openapi import describe_as_3_0
from geodet.service.review import routes as review_routes
from geodet.service.security import Guard
from geodet.service.settings import ServiceSettings
from geodet.service.state import State

ROUTERS = [
    health.router,
    features.router,
    jobs.router,
    uploads.router,
    removal.router,
    ground.router,
    review_routes.router,
    map_routes.router,
]
SHUTDOWN_SECONDS = 5  # how long open downloads may hold up a stop


def create_app(settings: ServiceSettings) -> FastAPI:
    check_settings(settings)
    _check_terrain(settings)
    app = FastAPIOffline(
        title="geodet",
        version=version("geodet"),
        description="Damaged buildings as STAC, OGC API Features and OGC API Processes.",
        redoc_url=None,
    )
    # stac-fastapi links to the docs by this name.
    app.add_route("/api.html", lambda _: RedirectResponse("docs"), name="swagger_ui_html", include_in_schema=False)
    index = Index(settings.folder, settings.database, verify=True)
    app.state.geodet = State(settings, JobQueue(connect(settings.folder, settings.database, "jobs")), index)
    index.catch_up(wait=0)
    stac.add_stac(app, index)
    for router in ROUTERS:
        app.include_router(router)
    handle_errors(app)
    describe_as_3_0(app)
    app.add_middleware(Guard, settings=settings)
    app.add_middleware(health.Timer)
    return app


def _check_terrain(settings: ServiceSettings) -> None:
    if settings.terrain:
        with open_raster(str(settings.terrain)) as heights:
            if not heights.crs:
                raise InputError(settings.terrain, "has no CRS", "Give a georeferenced elevation model")


def serve(settings: ServiceSettings) -> None:
    if not settings.folder.exists():
        print(f"{settings.folder} does not exist yet, so there are no results to show.", file=sys.stderr)
    ipv6 = ":" in settings.host
    try:
        family = socket.AF_INET6 if ipv6 else socket.AF_INET
        listener = socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        cause = f"cannot be listened on ({str(error.strerror).partition(' (while')[0]})"
        raise InputError(f"{settings.host}:{settings.port}", cause, "Change --host or --port") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or small answers wait 40 ms for an ACK
    # No access log: an address may hold the token.
    config = uvicorn.Config(
        create_app(settings),
        log_level="warning",
        access_log=False,
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        timeout_keep_alive=75,  # Longer than proxies keep an idle connection, or they would reuse one as it closes.
    )
    if not os.access(settings.folder, os.W_OK):
        print(f"{settings.folder} is read-only, so jobs will be refused.", file=sys.stderr)
    address = f"http://{f'[{settings.host}]' if ipv6 else settings.host}:{listener.getsockname()[1]}"
    print(f"Serving {settings.folder} at {address}", file=sys.stderr, flush=True)
    gc.freeze()  # or every few pages wait 40 ms while the collector walks the libraries
    uvicorn.Server(config).run([listener])
