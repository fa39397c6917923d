"""Health, readiness and Prometheus metrics."""

import time

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST, Gauge, Histogram, generate_latest
from sqlalchemy import func, select
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from geodet.index.buildings import layers
from geodet.index.live import NotReadyError
from geodet.index.tables import ITEMS
from geodet.jobs.queue import JOBS, Status
from geodet.service.state import Service

SECONDS = Histogram("geodet_request_seconds", "Time until a response starts", ["method", "route", "status"])
RUNS = Gauge("geodet_runs", "Runs in the index")
UNREADABLE = Gauge("geodet_unreadable_runs", "Run folders that are damaged")
BUILDINGS = Gauge("geodet_buildings", "Buildings in the live layers")
JOB_COUNTS = Gauge("geodet_jobs", "Jobs by status", ["status"])
METHODS = ("GET", "HEAD", "POST", "PUT", "DELETE")

router = APIRouter(tags=["Operations"])


@router.get("/health")
async def health() -> dict[str, str]:
    """The process is alive."""
    return {"status": "UP"}


@router.get("/ready")
def ready(service: Service) -> dict[str, str]:
    """The index is built, and the database answers."""
    service.index.catch_up(wait=0)
    service.jobs.engine.connect().close()
    if not service.index.ready:
        raise NotReadyError
    return {"status": "UP"}


@router.get("/metrics", response_class=Response)
def metrics(service: Service) -> Response:
    """Prometheus metrics."""
    if service.index.ready:
        with service.index.reading() as connection:
            RUNS.set(connection.scalar(select(func.count()).select_from(ITEMS)) or 0)
            BUILDINGS.set(sum(sum(layer.counts.values()) for layer in layers(connection)))
    UNREADABLE.set(len(service.index.problems))
    with service.jobs.engine.connect() as connection:
        for status in Status:
            JOB_COUNTS.labels(status).set(connection.scalar(select(func.count()).where(JOBS.c.status == status)) or 0)
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)


class Timer:
    """Times every request. The labels come from small sets, so that no client can multiply them."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()

        async def send_timed(message: Message) -> None:
            if message["type"] == "http.response.start":
                method = scope["method"] if scope["method"] in METHODS else "other"
                route = getattr(scope.get("route"), "path", "other")
                SECONDS.labels(method, route, message["status"]).observe(time.perf_counter() - started)
            await send(message)

        await self.app(scope, receive, send_timed)
