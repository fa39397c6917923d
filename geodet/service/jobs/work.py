"""The life of a job's own process."""

import os
import signal
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection

from geodet.errors import GeodetError
from geodet.index.jobs import LEASE_SECONDS, Status
from geodet.pipeline.status import CancelledError, Progress
from geodet.service.jobs import sources, uploads
from geodet.service.jobs.processes import Process, Result
from geodet.service.settings import ServiceSettings

EXIT_SECONDS = 2  # For a job to stop its workers before it is ended by force.
SILENCE_SECONDS = LEASE_SECONDS / 2  # With EXIT_SECONDS, less than a lease: it is gone before another can start.
NICENESS = 5  # A job takes every core, so queries must go first.


@dataclass(frozen=True)
class Report:
    message: str
    progress: int = 0
    status: Status | None = None
    """Set in the last report."""
    result: Result | None = None


def work(process: Process, settings: ServiceSettings, pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server, which puts the job back in the queue.
    if sys.platform != "win32":
        os.nice(NICENESS)
    cancel = threading.Event()
    threading.Thread(target=_stop_with_lease, args=(pipe, cancel), daemon=True).start()
    last = Report("")

    def send(report: Report) -> None:
        nonlocal last
        if report != last and not cancel.is_set():
            with suppress(OSError):
                pipe.send(last := report)

    def progress(stage: str, done: int, total: int) -> None:
        if cancel.is_set():
            raise CancelledError("job", "was cancelled", "Submit it again")
        send(Report(stage, min(99, 100 * done // total) if total else last.progress))

    try:
        result = _run(process, settings, progress, cancel)
        message = "Done" if result["status"] == "complete" else "Partial result: some of the input could not be read"
        send(Report(message, status=Status.SUCCESSFUL, result=result))
    except GeodetError as error:
        send(Report(uploads.without_folder(str(error), settings), status=Status.FAILED))


def _run(process: Process, settings: ServiceSettings, progress: Progress, cancel: threading.Event) -> Result:
    uploads.remove_unused(settings)
    paths = [
        sources.download(href, settings, progress) if sources.is_url(href) else sources.local_file(href, settings)
        for href in process.hrefs
    ]
    process.check(paths, settings)  # Again, since a file may have changed while the job waited.
    result = process.run(paths, settings, progress, cancel)
    for path in paths:
        uploads.mark_used(path, settings)
    return result


def _stop_with_lease(pipe: Connection, cancel: threading.Event) -> None:
    """The server speaks each time it renews the lease. If it hangs up, dies or stalls, the job is no longer ours."""
    with suppress(EOFError, OSError):
        while pipe.poll(SILENCE_SECONDS):
            pipe.recv()
    cancel.set()
    time.sleep(EXIT_SECONDS)
    os._exit(1)
