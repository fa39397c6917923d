"""The life of a job's own process."""

import os
import signal
import sys
import threading
import time
import traceback
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection

from geodet.errors import GeodetError
from geodet.harness import PUBLISHING
from geodet.hrefs import redact_text
from geodet.jobs import sources, uploads
from geodet.jobs.kinds import KINDS, JobKind, Result
from geodet.jobs.problems import UnusableScenesError
from geodet.jobs.queue import LEASE_SECONDS, SEALED, Job, Status
from geodet.jobs.settings import JobSettings
from geodet.jobs.wording import without_options
from geodet.pipeline.status import CancelledError, Progress
from geodet.publish.folder import RunFolder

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


def work(job: Job, settings: JobSettings, pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server, which puts the job back in the queue.
    if sys.platform != "win32":
        os.nice(NICENESS)
    cancel = threading.Event()
    sealed = threading.Event()
    threading.Thread(target=_stop_with_lease, args=(pipe, cancel, sealed), daemon=True).start()
    last = Report("")

    def send(report: Report) -> None:
        nonlocal last
        if report != last and not cancel.is_set():
            with suppress(OSError):
                pipe.send(report)
            last = report

    def progress(stage: str, done: int, total: int) -> None:
        if stage == PUBLISHING:
            # The database decides between this and a request to cancel, so exactly one of them wins.
            send(Report(stage, SEALED))
            while not (sealed.wait(0.05) or cancel.is_set()):
                pass
        if cancel.is_set():
            raise CancelledError("job", "was cancelled", "Submit it again")
        has_moved = total and last.progress < SEALED
        send(Report(stage, min(SEALED - 1, 100 * done // total) if has_moved else last.progress))

    def plain(message: str) -> str:
        return without_options(uploads.without_folder(message, settings))

    try:
        result = _run(KINDS[job.process].parse(job.inputs, "inputs"), settings, progress, cancel)
        message = "Done" if result["status"] == "complete" else "Partial result: some of the input could not be read"
        send(Report(message, status=Status.SUCCESSFUL, result=result))
    except GeodetError as error:
        result = {"problems": error.problems} if isinstance(error, UnusableScenesError) else {}
        send(Report(plain(str(error)), status=Status.FAILED, result=result or None))
    except Exception as error:  # It would come again, so the job is not tried again as it is after a crash.
        print(f"Job {job.id} failed:", redact_text(traceback.format_exc()), file=sys.stderr, flush=True)
        cause = uploads.without_folder(redact_text(f"{type(error).__name__}: {error}"), settings)
        send(Report(f"The job met an unexpected error ({cause}). The server's log has more.", status=Status.FAILED))


def _run(asked: JobKind, settings: JobSettings, progress: Progress, cancel: threading.Event) -> Result:
    uploads.remove_unused(settings)
    paths = {
        href: sources.download(href, settings, progress) if sources.is_url(href) else sources.local_file(href, settings)
        for href in dict.fromkeys(asked.hrefs)
    }
    asked.check(paths, settings)  # Again, since a file may have changed while the job waited.
    result = asked.run(paths, settings, progress, cancel)
    run = RunFolder(settings.folder / result["collection"] / result["id"])
    for folder_name in uploads.used_by(run):
        uploads.mark_used(folder_name, settings)
    return result


def _stop_with_lease(pipe: Connection, cancel: threading.Event, sealed: threading.Event) -> None:
    """With each renewal of the lease, the server sends the progress that it recorded.

    If it hangs up, dies or stalls, the job is no longer ours.
    """
    with suppress(EOFError, OSError):
        while pipe.poll(SILENCE_SECONDS):
            if pipe.recv() == SEALED:
                sealed.set()
    cancel.set()
    time.sleep(EXIT_SECONDS)
    os._exit(1)
