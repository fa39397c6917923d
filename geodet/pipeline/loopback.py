"""Dask for one machine: on the loopback address only, with no dashboard and no log."""

import asyncio
import logging
from typing import Any

import dask
from distributed import Scheduler, Security, SpecCluster, Worker

HOST = "127.0.0.1"
# Dask always opens an HTTP port, so it is left with nothing to serve. Profiling and polling cost CPU time.
CONFIG = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "5s",
}
_SERVER: dict[str, Any] = {
    "host": HOST,
    "port": 0,
    "protocol": "tcp",
    "dashboard": False,
    "dashboard_address": f"{HOST}:0",
}


def start_scheduler() -> SpecCluster:
    """A scheduler in a thread of this process."""
    security = Security(require_encryption=False)
    scheduler = {"cls": Scheduler, "options": _SERVER | {"security": security, "allowed_failures": 1}}
    with dask.config.set(CONFIG):
        return SpecCluster(scheduler=scheduler, security=security, silence_logs=logging.CRITICAL, asynchronous=False)


def serve_worker(scheduler: str, threads: int) -> None:
    async def serve() -> None:
        security = Security(require_encryption=False)
        async with Worker(scheduler, nthreads=threads, memory_limit=0, security=security, **_SERVER) as worker:
            await worker.finished()

    dask.config.set(CONFIG)
    logging.disable(logging.WARNING)
    asyncio.run(serve())
