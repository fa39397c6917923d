"""The life of the process that runs jobs, one after another."""

import os
import signal
import sys
import threading
import time
import traceback
from contextlib import closing, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

from geodet.errors import GeodetError
from geodet.harness import PUBLISHING
from geodet.hrefs import redact_text
from geodet.jobs import sources, uploads
from geodet.jobs.kinds import KINDS, JobKind, Means, Result
from geodet.jobs.problems import UnusableScenesError
from geodet.jobs.queue import LEASE_SECONDS, SEALED, Job, Status
from geodet.jobs.settings import JobSettings
from geodet.jobs.wording import without_options
from geodet.pipeline.local import LocalWorkers
from geodet.pipeline.status import CancelledError, Progress
from geodet.publish.folder import RunFolder

EXIT_SECONDS = 2  # For a job to stop its workers before it is ended by force.
SILENCE_SECONDS = LEASE_SECONDS / 2  # With EXIT_SECONDS, less than a lease: it is gone before another can start.
ENDED = "ended"  # The server's answer to a job's last report.
NICENESS = 5  # A job takes every core, so queries must go first.


@dataclass(frozen=True)
class Report:
    message: str
    progress: int = 0
    status: Status | None = None
    """Set in the last report."""
    result: Result | None = None


def work(settings: JobSettings, pipe: Connection) -> None:
    """Do each job that the server sends, until it hangs up."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server, which puts the job back in the queue.
    if sys.platform != "win32":
        os.nice(NICENESS)
    with closing(LocalWorkers()) as workers, suppress(EOFError, OSError):
        while True:
            job = pipe.recv()
            lease = _Lease(pipe)
            _attempt(job, settings, pipe, lease, workers)
            lease.over.wait()
            if lease.lost.is_set():
                return


class _Lease:
    """With each renewal of a job's lease, the server sends the progress that it recorded, and at last `ENDED`.

    If it hangs up, dies or stalls before that, the job is no longer ours.
    """

    def __init__(self, pipe: Connection) -> None:
        self.sealed = threading.Event()
        self.lost = threading.Event()
        self.over = threading.Event()
        """Set when the job has ended, or the lease is lost."""
        threading.Thread(target=self._listen, args=(pipe,), daemon=True).start()

    def _listen(self, pipe: Connection) -> None:
        with suppress(EOFError, OSError):
            while pipe.poll(SILENCE_SECONDS):
                message = pipe.recv()
                if message == SEALED:
                    self.sealed.set()
                elif message == ENDED:
                    self.over.set()
                    return
        self.lost.set()
        self.over.set()
        time.sleep(EXIT_SECONDS)
        os._exit(1)


def _attempt(job: Job, settings: JobSettings, pipe: Connection, lease: _Lease, workers: LocalWorkers) -> None:
    """Run the job, and report its progress and its end."""
    last = Report("")

    def send(report: Report) -> None:
        nonlocal last
        if report != last and not lease.lost.is_set():
            with suppress(OSError):
                pipe.send(report)
            last = report

    def progress(stage: str, done: int, total: int) -> None:
        if stage == PUBLISHING:
            # The database decides between this and a request to cancel, so exactly one of them wins.
            send(Report(stage, SEALED))
            while not (lease.sealed.wait(0.05) or lease.lost.is_set()):
                pass
        if lease.lost.is_set():
            raise CancelledError("job", "was cancelled", "Submit it again")
        has_moved = total and last.progress < SEALED
        send(Report(stage, min(SEALED - 1, 100 * done // total) if has_moved else last.progress))

    def plain(message: str) -> str:
        return without_options(uploads.without_folder(message, settings))

    try:
        asked = KINDS[job.process].parse(job.inputs, "inputs")
        result = _run(asked, settings, Means(progress, lease.lost, workers))
        message = "Done" if result["status"] == "complete" else "Partial result: some of the input could not be read"
        send(Report(message, status=Status.SUCCESSFUL, result=result))
    except GeodetError as error:
        result = {"problems": error.problems} if isinstance(error, UnusableScenesError) else {}
        send(Report(plain(str(error)), status=Status.FAILED, result=result or None))
    except Exception as error:  # It would come again, so the job is not tried again as it is after a crash.
        print(f"Job {job.id} failed:", redact_text(traceback.format_exc()), file=sys.stderr, flush=True)
        cause = uploads.without_folder(redact_text(f"{type(error).__name__}: {error}"), settings)
        send(Report(f"The job met an unexpected error ({cause}). The server's log has more.", status=Status.FAILED))


def _run(asked: JobKind, settings: JobSettings, means: Means) -> Result:
    uploads.remove_unused(settings)
    paths = {href: _fetched(href, settings, means.progress) for href in dict.fromkeys(asked.hrefs)}
    asked.check(paths, settings)  # Again, since a file may have changed while the job waited.
    result = asked.run(paths, settings, means)
    run = RunFolder(settings.folder / result["collection"] / result["id"])
    for folder_name in uploads.used_by(run):
        uploads.mark_used(folder_name, settings)
    return result


def _fetched(href: str, settings: JobSettings, progress: Progress) -> Path:
    if sources.is_url(href):
        return sources.download(href, settings, progress)
    return sources.local_file(href, settings)
