"""Removes runs and photos for a server's clients, with the uploads and the jobs that were only for them."""

from contextlib import suppress
from pathlib import Path

from geodet.errors import NotFoundError
from geodet.jobs import uploads
from geodet.jobs.earlier_surveys import update_surveys
from geodet.jobs.kinds import KINDS
from geodet.jobs.queue import JOBS, UNFINISHED, Job, JobQueue, Status
from geodet.jobs.settings import JobSettings
from geodet.publish.damage import DAMAGE
from geodet.publish.folder import RunFolder, find_runs
from geodet.publish.removal import find_run, remove_run
from geodet.survey.outlines import revising


def remove(collection: str, run_id: str, queue: JobQueue, settings: JobSettings) -> None:
    uploads.check_writable(settings)
    run = find_run(settings.folder, collection, run_id)
    update_surveys(settings.folder, queue)  # While the ids that they name can still be found.
    used = _uploads_of(run)
    with revising(settings.folder):
        remove_run(run)
    _clear_away(run, used, queue, settings)


def remove_photo(collection: str, run_id: str, source: str, queue: JobQueue, settings: JobSettings) -> None:
    from geodet.survey.take_off import take_off

    uploads.check_writable(settings)
    run = find_run(settings.folder, collection, run_id)
    used = _uploads_of(run)
    take_off(run.path, source)
    _clear_away(run, used, queue, settings)


def clear_survey_job(job: Job, queue: JobQueue, settings: JobSettings) -> None:
    """A dismissed survey job takes its photos off their building, unless another job gave the same survey."""
    if job.result and not _jobs_of(job.result["collection"], job.result["id"], queue):
        with suppress(NotFoundError):
            remove(job.result["collection"], job.result["id"], queue, settings)
    _discard_unless_needed(_uploads_named_by(job), queue, settings)


def _clear_away(run: RunFolder, used: set[str], queue: JobQueue, settings: JobSettings) -> None:
    if not run.path.exists():
        for job in _jobs_of(run.path.parent.name, run.path.name, queue):
            queue.clear(job.id, "Its run was removed")
    _discard_unless_needed(used, queue, settings)


def _jobs_of(collection: str, run_id: str, queue: JobQueue) -> list[Job]:
    of_run = (JOBS.c.result["collection"].as_string() == collection) & (JOBS.c.result["id"].as_string() == run_id)
    return queue.newest(JOBS.c.status == Status.SUCCESSFUL, of_run)


def _discard_unless_needed(folders: set[str], queue: JobQueue, settings: JobSettings) -> None:
    """The jobs are asked first, so that one that ends meanwhile is seen as its run."""
    for job in queue.newest(UNFINISHED):
        folders = folders - _uploads_named_by(job)
    for run in find_runs(settings.folder):
        if folders:
            folders = folders - _uploads_of(run)
    for name in folders:
        uploads.discard(name, settings)


def _uploads_of(run: RunFolder) -> set[str]:
    with suppress(*DAMAGE):
        return uploads.used_by(run)
    return set()


def _uploads_named_by(job: Job) -> set[str]:
    hrefs = KINDS[job.process](**job.inputs).hrefs
    return {Path(href.removeprefix(uploads.SCHEME)).parent.name for href in hrefs if href.startswith(uploads.SCHEME)}
