"""Brings up to date the surveys whose tie to a building was kept in the jobs table.

Such a survey showed on a card for as long as a successful job had it as its result, so dismissing the job took it off.
"""

from pathlib import Path, PurePosixPath

from geodet.hrefs import file_name
from geodet.jobs.queue import JOBS, JobQueue, Status
from geodet.jobs.uploads import SCHEME
from geodet.publish.folder import RunFolder
from geodet.survey.outlines import add_missing_outlines
from geodet.survey.results import read_survey


def update_surveys(out: Path, queue: JobQueue) -> None:
    add_missing_outlines(out, lambda run: _was_taken_off(run, queue))


def _was_taken_off(run: RunFolder, queue: JobQueue) -> bool:
    building = run.properties["geodet:settings"].get("building")
    if not building:
        return False
    jobs = queue.newest(JOBS.c.process == "survey", JOBS.c.inputs["building"].as_string() == building)
    if any(job.result and job.result.get("id") == run.path.name for job in jobs):
        return False
    sources = list(read_survey(run.path).files)
    return any(job.status == Status.DISMISSED and _are_the_same(job.inputs["files"], sources) for job in jobs)


def _are_the_same(hrefs: list[str], sources: list[str]) -> bool:
    """A survey names an upload by its folder, which follows from its content."""
    uploaded = {href.removeprefix(SCHEME) for href in hrefs if href.startswith(SCHEME)}
    names = {file_name(href) for href in hrefs}
    return uploaded <= set(sources) and names == {PurePosixPath(source).name for source in sources}
