"""OGC API Processes 1.0: describe the processes, submit a job, follow it, cancel it, get its results."""

import asyncio
import datetime as dt
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from http import HTTPStatus
from importlib.metadata import version
from typing import Annotated, Literal

import sqlalchemy as sa
from fastapi import APIRouter, FastAPI, Header, HTTPException, Query, Request, Response
from pydantic import BaseModel, BeforeValidator, Field
from starlette.concurrency import run_in_threadpool

from geodet.errors import InputError, NotFoundError
from geodet.jobs import removal, runner, sources, uploads
from geodet.jobs.earlier_surveys import update_surveys
from geodet.jobs.kinds import KINDS, JobKind
from geodet.jobs.queue import JOBS, Job, JobQueue, Status, TooLateError, stored_time
from geodet.jobs.wording import without_options
from geodet.publish.stac import Json
from geodet.query.literals import interval
from geodet.service.links import REL, address, link
from geodet.service.settings import ServiceSettings
from geodet.service.state import Service

CONFORMANCE = [
    f"http://www.opengis.net/spec/ogcapi-processes-1/1.0/conf/{name}"
    for name in ("core", "ogc-process-description", "json", "job-list", "dismiss")
]
UNFINISHED = (Status.ACCEPTED, Status.RUNNING)
JOB_TYPE = "process"
FAR_FUTURE_S = 1e11


class NoSuchProcessError(NotFoundError):
    """No kind of job has that name."""


class ResultNotReadyError(NotFoundError):
    """The job has no results, or none yet."""


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    update_surveys(app.state.geodet.settings.folder, app.state.geodet.jobs)
    with runner.running(app.state.geodet.jobs, app.state.geodet.settings):
        yield


router = APIRouter(tags=["Jobs"], lifespan=lifespan)


class Execution(BaseModel):
    inputs: Json
    response: Literal["document", "raw"] = "document"
    """Both give the document of links: the files can be too large to send unasked."""


@router.get("/conformance")
async def conformance() -> Json:
    return {"conformsTo": CONFORMANCE}


@router.get("/processes")
def list_processes(request: Request, limit: int = Query(10, ge=1)) -> Json:
    processes = [describe_process(name, request) for name in KINDS][:limit]
    return {"processes": processes, "links": [link("self", request.url)]}


@router.get("/processes/{process_id}")
def describe_process(process_id: str, request: Request) -> Json:
    process = _process(process_id)
    schema = process.model_json_schema()
    inputs = {name: _input(field, name in schema["required"]) for name, field in schema["properties"].items()}
    links = {name: {"schema": {"type": "string", "format": "uri"}} for name in ("item", *process.outputs)}
    path = f"processes/{process_id}"
    return {
        "id": process_id,
        "title": schema["description"],
        "version": version("geodet"),
        "jobControlOptions": ["async-execute", "sync-execute", "dismiss"],
        "inputs": inputs,
        "outputs": {"summary": {"schema": {"type": "object"}}, **links},
        "links": [link("self", address(request, path)), link(f"{REL}execute", address(request, f"{path}/execution"))],
    }


def _input(field: Json, required: bool) -> Json:
    description = field.pop("description")
    given = field.get("anyOf", [field])[0]  # the other choice of an optional input is null
    occurs = {"minOccurs": int(required), "maxOccurs": given.get("maxItems", 1)}
    return {"description": description, **occurs, "schema": given.get("items", given)}


@router.post("/processes/{process_id}/execution", responses={201: {"description": "The status of the new job"}})
async def execute(
    process_id: str,
    body: Execution,
    request: Request,
    response: Response,
    service: Service,
    prefer: Annotated[str, Header()] = "",
) -> Json:
    """Submit a job. With `Prefer: respond-async` the answer is its status, at once; otherwise its results."""
    process = _process(process_id).parse(body.inputs, "inputs")
    await run_in_threadpool(_check, process, service.settings)
    inputs = process.model_dump(mode="json", exclude_none=True)
    job = await run_in_threadpool(service.jobs.submit, process_id, inputs, service.settings.max_queued_jobs)
    monitor = address(request, f"jobs/{job.id}")
    if "respond-async" in prefer:
        response.status_code = HTTPStatus.CREATED
        response.headers.update({"Location": monitor, "Preference-Applied": "respond-async"})
        return _status(job, request)
    response.headers["Link"] = f'<{monitor}>; rel="monitor"'
    while job.status in UNFINISHED and not await request.is_disconnected():
        await asyncio.sleep(runner.POLL_SECONDS)
        job = await run_in_threadpool(service.jobs.get, job.id)
    return _results(job, request, service.settings)


def _split(values: list[str]) -> list[str]:
    return [part for value in values for part in value.split(",")]


class JobFilter(BaseModel):
    """A list is given with commas, or by repeating the parameter."""

    type: Annotated[list[str], BeforeValidator(_split)] = []
    processID: Annotated[list[str], BeforeValidator(_split)] = []
    status: Annotated[list[Status], BeforeValidator(_split)] = []
    datetime: str | None = Field(None, description="When the job was created: a time, a date, or START/END")
    minDuration: float | None = Field(None, ge=0, allow_inf_nan=False, description="In seconds")
    maxDuration: float | None = Field(None, ge=0, allow_inf_nan=False, description="In seconds")
    building: str | None = None
    limit: int = Field(100, ge=1, le=10_000)
    offset: int = Field(0, ge=0, le=10**9)

    def conditions(self, queue: JobQueue) -> Iterator[sa.ColumnElement[bool]]:
        if self.type and JOB_TYPE not in self.type:
            yield sa.false()
        if self.processID:
            yield JOBS.c.process.in_(self.processID)
        if self.status:
            yield JOBS.c.status.in_(self.status)
        if self.datetime:
            start, end = interval(*self.datetime.split("/"))
            yield JOBS.c.created.between(_stored_time(start), _stored_time(end))
        if self.minDuration is not None:
            yield queue.duration >= self.minDuration
        if self.maxDuration is not None:
            yield queue.duration <= self.maxDuration
        if self.building:
            yield JOBS.c.inputs["building"].as_string() == self.building


def _stored_time(seconds: float) -> str:
    """An open end of a period is infinite."""
    return stored_time(dt.datetime.fromtimestamp(min(max(seconds, 0), FAR_FUTURE_S), dt.UTC))


@router.get("/jobs")
def list_jobs(request: Request, service: Service, wanted: Annotated[JobFilter, Query()]) -> Json:
    """Newest first."""
    conditions = wanted.conditions(service.jobs)
    jobs = service.jobs.newest(*conditions, limit=wanted.limit + 1, offset=wanted.offset)
    links = [link("self", request.url)]
    if len(jobs) > wanted.limit:
        links.append(link("next", request.url.include_query_params(offset=wanted.offset + wanted.limit)))
    return {"jobs": [_status(job, request) for job in jobs[: wanted.limit]], "links": links}


@router.get("/jobs/{job_id}")
def job_status(job_id: str, request: Request, service: Service) -> Json:
    return _status(service.jobs.get(job_id), request)


@router.delete("/jobs/{job_id}", responses={409: {"description": "It is too late to cancel the job"}})
def dismiss_job(job_id: str, request: Request, service: Service, clear: bool = True) -> Json:
    """Cancel a job, or clear one that has ended. With `clear=false`, one that has ended is left as it is.

    Clearing a `survey` job takes its photos off their building. The run of a `detect` job stays in the catalog.
    """
    queue = service.jobs
    job = queue.get(job_id)
    if job.status in UNFINISHED or not clear:
        try:
            dismissed = queue.cancel(job.id)
        except TooLateError as error:
            raise HTTPException(HTTPStatus.CONFLICT, str(error)) from None
    elif job.status == Status.SUCCESSFUL and job.process == "detect":
        dismissed = queue.clear(job.id, "Cleared after it had ended. Its run stays in the catalog")
    else:
        dismissed = queue.clear(job.id)
    if job.process == "survey" and dismissed.status == Status.DISMISSED:
        removal.clear_survey_job(job, queue, service.settings)
    return _status(dismissed, request)


@router.get("/jobs/{job_id}/results")
def job_results(job_id: str, request: Request, service: Service) -> Json:
    return _results(service.jobs.get(job_id), request, service.settings)


def _process(name: str) -> type[JobKind]:
    if name not in KINDS:
        raise NoSuchProcessError(f"process {name!r}", "does not exist", f"Use {' or '.join(KINDS)}")
    return KINDS[name]


def _check(process: JobKind, settings: ServiceSettings) -> None:
    uploads.check_writable(settings)
    for url in filter(sources.is_url, process.hrefs):
        sources.check_url(url, settings)
    try:
        paths = {href: sources.local_file(href, settings) for href in process.hrefs if not sources.is_url(href)}
        process.check(paths, settings)
    except InputError as error:
        where = without_options(uploads.without_folder(error.where, settings))
        raise type(error)(where, error.cause, without_options(error.fix)) from None


def _status(job: Job, request: Request) -> Json:
    links = [link("self", address(request, f"jobs/{job.id}"))]
    if job.status == Status.SUCCESSFUL:
        links.append(link(f"{REL}results", address(request, f"jobs/{job.id}/results")))
    return {
        "type": JOB_TYPE,
        "jobID": job.id,
        "processID": job.process,
        "title": KINDS[job.process](**job.inputs).title,
        **{name: getattr(job, name) for name in ("status", "progress", "message", "attempts")},
        **{name: time for name in ("created", "started", "finished") if (time := getattr(job, name))},
        "problems": (job.result or {}).get("problems", []),
        "links": links,
    }


def _results(job: Job, request: Request, settings: ServiceSettings) -> Json:
    if job.status == Status.FAILED:
        raise HTTPException(HTTPStatus.BAD_REQUEST, job.message)
    if job.result is None:
        raise ResultNotReadyError(f"job {job.id}", f"is {job.status}, and has no results", "See its status")
    item = f"stac/collections/{job.result['collection']}/items/{job.result['id']}"
    folder = settings.folder / job.result["collection"] / job.result["id"]
    paths = {"item": item}
    for name, file in KINDS[job.process].outputs.items():
        lacks_it = folder.is_dir() and not (folder / file).exists()  # as a run of format version 1 may
        if not lacks_it:
            paths[name] = f"{item}/assets/{file}"
    links = {name: {"href": address(request, path)} for name, path in paths.items()}
    return {"summary": {"value": job.result}, **links}
