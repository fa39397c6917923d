"""Takes jobs from the queue and runs them in another process, whose load or crash cannot stop the server."""

import logging
import multiprocessing
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import Any

from geodet.jobs.kinds import KINDS
from geodet.jobs.queue import SEALED, Job, JobQueue, Status
from geodet.jobs.settings import JobSettings
from geodet.jobs.work import ENDED, EXIT_SECONDS, Report, work

POLL_SECONDS = 0.1  # Between looks at the queue.
RENEW_SECONDS = 0.3  # Between renewals of a lease, which also record the progress.
WARM_SECONDS = 300  # For which an idle process keeps its workers, and so its memory.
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
    while not stop.is_set():
        try:
            if job := _next_job(queue, kind, stop, lambda: True):
                _run_in_one_process(queue, job, settings, stop)
        except Exception as error:  # This thread must live on. The lease runs out, and the job is taken up again.
            log.warning("Jobs are on hold: %r", error)
            stop.wait(RETRY_SECONDS)


def _next_job(queue: JobQueue, kind: str, stop: threading.Event, is_wanted: Callable[[], bool]) -> Job | None:
    while not stop.is_set() and is_wanted():
        if job := queue.claim(kind):
            return job
        stop.wait(POLL_SECONDS)
    return None


def _run_in_one_process(queue: JobQueue, first: Job, settings: JobSettings, stop: threading.Event) -> None:
    """Run a job and those that soon follow it. They find its workers started and its models compiled.

    A job that does not succeed is the process's last, so that nothing of it can harm the next.
    """
    job: Job | None = first
    with _child(settings) as pipe:
        while job and _follow(queue, job, pipe, stop):
            job = _job_while_warm(queue, job.process, pipe, stop)


def _job_while_warm(queue: JobQueue, kind: str, pipe: Connection, stop: threading.Event) -> Job | None:
    deadline = time.monotonic() + WARM_SECONDS
    # An idle process sends nothing, so the pipe stirs only when it has died.
    return _next_job(queue, kind, stop, lambda: time.monotonic() < deadline and not pipe.poll())


@contextmanager
def _child(settings: JobSettings) -> Iterator[Connection]:
    context: Any = multiprocessing.get_context("forkserver" if sys.platform == "linux" else "spawn")
    context.set_forkserver_preload(PRELOADED)
    pipe, far_end = context.Pipe()
    child = context.Process(target=work, args=(settings, far_end))
    child.start()
    far_end.close()
    try:
        yield pipe
    finally:
        pipe.close()  # This tells it to stop.
        child.join(EXIT_SECONDS)
        child.kill()
        child.join()


def _follow(queue: JobQueue, job: Job, pipe: Connection, stop: threading.Event) -> bool:
    """Hand a job to the child, then relay its reports to the database and each renewal of the lease to it.

    Says whether the job succeeded.
    """
    _tell(pipe, job)
    report = Report("Starting")
    while not stop.is_set():
        progress = max(job.progress, report.progress)
        if not queue.renew(job, progress, report.message):
            return False
        _tell(pipe, progress)
        try:
            report = _latest_report(pipe, report)
        except (EOFError, OSError):
            break
        if report.status:
            queue.finish(job, report.status, report.message, report.result)
            _tell(pipe, ENDED)
            return report.status == Status.SUCCESSFUL
    queue.release(job, crashed=not stop.is_set())
    return False


def _tell(pipe: Connection, message: object) -> None:
    with suppress(OSError):  # It may have ended, and left its last report in the pipe.
        pipe.send(message)


def _latest_report(pipe: Connection, report: Report) -> Report:
    """Listen until the lease is due for renewal, or the child waits for an answer."""
    deadline = time.monotonic() + RENEW_SECONDS
    while (left := deadline - time.monotonic()) > 0 and pipe.poll(left):
        report = pipe.recv()
        if report.status or report.progress == SEALED:
            break
    return report
