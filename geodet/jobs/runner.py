"""Takes jobs from the queue and runs each in a process of its own, whose load or crash cannot stop the server."""

import logging
import multiprocessing
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import Any

from geodet.jobs.kinds import KINDS
from geodet.jobs.queue import Job, JobQueue
from geodet.jobs.settings import JobSettings
from geodet.jobs.work import EXIT_SECONDS, Report, work

POLL_SECONDS = 0.3  # Between looks at the queue, and between renewals of a lease.
RETRY_SECONDS = 5  # After a failure, which is most likely the database not answering.
# The first job imports these in a process from which later ones are forked, ready to go.
PRELOADED = [
    work.__module__,
    "geodet.jobs.detecting",
    "geodet.pipeline.dispatch",
    "geodet.pipeline.output",
    "geodet.pipeline.settling",
]

log = logging.getLogger(__name__)


@contextmanager
def running(queue: JobQueue, settings: JobSettings) -> Iterator[None]:
    """Run one job of each kind at a time, so that a photo does not wait behind a mosaic."""
    stop = threading.Event()
    threads = [threading.Thread(target=_serve, args=(queue, settings, name, stop), daemon=True) for name in KINDS]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join()


def _serve(queue: JobQueue, settings: JobSettings, kind: str, stop: threading.Event) -> None:
    while not stop.wait(POLL_SECONDS):
        try:
            if job := queue.claim(kind):
                with _child(job, settings) as pipe:
                    _follow(queue, job, pipe, stop)
        except Exception as error:  # This thread must live on. The lease runs out, and the job is taken up again.
            log.warning("Jobs are on hold: %r", error)
            stop.wait(RETRY_SECONDS)


@contextmanager
def _child(job: Job, settings: JobSettings) -> Iterator[Connection]:
    context: Any = multiprocessing.get_context("forkserver" if sys.platform == "linux" else "spawn")
    context.set_forkserver_preload(PRELOADED)
    pipe, far_end = context.Pipe()
    child = context.Process(target=work, args=(job, settings, far_end))
    child.start()
    far_end.close()
    try:
        yield pipe
    finally:
        pipe.close()  # This tells it to stop.
        child.join(EXIT_SECONDS)
        child.kill()
        child.join()


def _follow(queue: JobQueue, job: Job, pipe: Connection, stop: threading.Event) -> None:
    """Relay the child's reports to the database, and each renewal of the lease to the child, until either ends."""
    report = Report("Starting")
    while not stop.is_set():
        progress = max(job.progress, report.progress)
        if not queue.renew(job, progress, report.message):
            return
        with suppress(OSError):  # It may have ended, and left its last report in the pipe.
            pipe.send(progress)
        stop.wait(POLL_SECONDS)
        try:
            while pipe.poll():
                report = pipe.recv()
                if report.status:
                    queue.finish(job, report.status, report.message, report.result)
                    return
        except (EOFError, OSError):
            break
    queue.release(job, crashed=not stop.is_set())
