"""Dask for one machine: on the loopback address only, with no dashboard and no log.

Every account on a machine can reach a loopback port, and Dask runs whatever it is sent. So each run makes a certificate
of its own, which only its processes hold.
"""

import asyncio
import json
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
    "protocol": "tls",
    "dashboard": False,
    "dashboard_address": f"{HOST}:0",
}


def start_scheduler() -> SpecCluster:
    """A scheduler in a thread of this process."""
    security = Security.temporary()
    scheduler = {"cls": Scheduler, "options": _SERVER | {"security": security, "allowed_failures": 1}}
    with dask.config.set(CONFIG):
        return SpecCluster(scheduler=scheduler, security=security, silence_logs=logging.CRITICAL, asynchronous=False)


def invitation(scheduler: SpecCluster) -> str:
    """One line of text, with all that a worker needs to join."""
    files = {name: getattr(scheduler.security, name) for name in ("tls_ca_file", "tls_worker_cert", "tls_worker_key")}
    return json.dumps([scheduler.scheduler_address, files])


def serve_worker(invited: str, threads: int) -> None:
    scheduler, files = json.loads(invited)

    async def serve() -> None:
        security = Security(require_encryption=True, **files)
        async with Worker(scheduler, nthreads=threads, memory_limit=0, security=security, **_SERVER) as worker:
            await worker.finished()

    dask.config.set(CONFIG)
    logging.disable(logging.WARNING)
    asyncio.run(serve())
