"""The job queue, kept in the database so that it outlives a server and is shared by all of them.

A server holds a running job by a lease, which it must keep renewing. Each change of state is one conditional UPDATE,
so of several servers exactly one wins, and leases are timed by the database's clock, so the servers' need not agree.
"""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any
from uuid import uuid4

import sqlalchemy as sa

from geodet.errors import GeodetError, InputError, NotFoundError

LEASE_SECONDS = 20  # Outlasts a busy database, and is the longest that a killed server's job waits to resume.
SEALED = 100  # The progress of a job that may publish its run. From then on, it cannot be cancelled.
MAX_ATTEMPTS = 3  # A job that takes its process or its server down this often is the likely cause.


class Status(StrEnum):
    """The states of OGC API Processes."""

    ACCEPTED = "accepted"
    RUNNING = "running"
    SUCCESSFUL = "successful"
    FAILED = "failed"
    DISMISSED = "dismissed"


class QueueFullError(GeodetError):
    """Too many jobs are waiting."""


class NoSuchJobError(NotFoundError):
    """No job has that id."""


class TooLateError(GeodetError):
    """A job is past the point where it can be cancelled."""


JOBS = sa.Table(
    "jobs_v1",
    sa.MetaData(),
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("process", sa.String, nullable=False),  # The job's kind, which OGC API Processes calls its process.
    sa.Column("inputs", sa.JSON, nullable=False),
    sa.Column("status", sa.String, nullable=False, default=Status.ACCEPTED, index=True),
    sa.Column("progress", sa.Integer, nullable=False, default=0),
    sa.Column("message", sa.String, nullable=False, default="Waiting"),
    sa.Column("result", sa.JSON),
    sa.Column("created", sa.String, nullable=False, index=True),
    sa.Column("started", sa.String),
    sa.Column("finished", sa.String),
    sa.Column("attempts", sa.Integer, nullable=False, default=0),
    sa.Column("lease", sa.String),
    sa.Column("renewed", sa.Float),
)
DATABASE_SECONDS = sa.extract("epoch", sa.func.current_timestamp())
WAITING = JOBS.c.status == Status.ACCEPTED
RUNNING = JOBS.c.status == Status.RUNNING
UNFINISHED = WAITING | RUNNING
ABANDONED = RUNNING & (JOBS.c.renewed < DATABASE_SECONDS - LEASE_SECONDS)


@dataclass(frozen=True)
class Job:
    id: str
    process: str
    inputs: dict[str, Any]
    status: str
    progress: int
    message: str
    result: dict[str, Any] | None
    created: str
    started: str | None
    finished: str | None
    attempts: int
    lease: str | None
    renewed: float | None


def stored_time(time: datetime) -> str:
    """Text that sorts as the times do."""
    return time.astimezone(UTC).isoformat(timespec="microseconds")


def now() -> str:
    return stored_time(datetime.now(UTC))


class JobQueue:
    def __init__(self, engine: sa.Engine) -> None:
        self.engine = engine
        with suppress(sa.exc.DBAPIError):  # Another server, starting at the same moment, may get there first.
            JOBS.create(engine, checkfirst=True)
        try:
            JOBS.create(engine, checkfirst=True)
        except sa.exc.DBAPIError as error:
            cause = f"cannot hold the jobs ({str(error.orig).splitlines()[0]})"
            fix = "Delete it" if engine.name == "sqlite" else "Let the user of --database create tables in it"
            raise InputError(engine.url.database, cause, fix) from None

    def submit(self, kind: str, inputs: dict[str, Any], max_waiting: int) -> Job:
        with self.engine.begin() as connection:
            if connection.dialect.name == "postgresql":  # SQLite has one writer at a time anyway.
                connection.execute(sa.text(f"LOCK TABLE {JOBS.name} IN SHARE ROW EXCLUSIVE MODE"))
            insert = JOBS.insert().values(id=uuid4().hex, process=kind, inputs=inputs, created=now())
            job = Job(**connection.execute(insert.returning(JOBS)).one()._asdict())
            if connection.execute(sa.select(sa.func.count()).where(WAITING)).scalar_one() > max_waiting:
                raise QueueFullError("jobs", f"the queue is full ({max_waiting} waiting)", "Submit again later")
        return job

    def get(self, job_id: str) -> Job:
        if job_id.isalnum() and (found := self.newest(JOBS.c.id == job_id)):
            return found[0]
        raise NoSuchJobError(f"job {job_id!r}", "does not exist", "List the jobs at /jobs")

    def newest(self, *conditions: sa.ColumnElement[bool], limit: int | None = None, offset: int = 0) -> list[Job]:
        query = JOBS.select().where(*conditions).order_by(JOBS.c.created.desc()).limit(limit).offset(offset)
        with self.engine.connect() as connection:
            return [Job(**row._asdict()) for row in connection.execute(query)]

    @property
    def duration(self) -> sa.ColumnElement[Any]:
        """The seconds that a job ran, or has run so far. Null for one that never started."""
        ended = sa.func.coalesce(JOBS.c.finished, now())
        if self.engine.name == "sqlite":
            return (sa.func.julianday(ended) - sa.func.julianday(JOBS.c.started)) * 86400
        time = sa.DateTime(timezone=True)
        return sa.extract("epoch", sa.cast(ended, time) - sa.cast(JOBS.c.started, time))

    def cancel(self, job_id: str) -> Job:
        """Stop a job, which then publishes nothing. Its server finds out when it next renews the lease."""
        job = self.get(job_id)
        ended = {"status": Status.DISMISSED, "message": "Dismissed", "finished": now()}
        if cancelled := self._update((JOBS.c.id == job.id) & UNFINISHED & (JOBS.c.progress < SEALED), **ended):
            return cancelled
        job = self.get(job_id)
        if job.status in (Status.FAILED, Status.DISMISSED):
            return job
        state = "has published" if job.status == Status.SUCCESSFUL else "is publishing"
        raise TooLateError(
            f"job {job.id}", f"{state} its run, and cannot be cancelled", "Remove the run if it is wrong"
        )

    def clear(self, job_id: str, message: str = "Dismissed") -> Job:
        """Forget how a job ended."""
        cleared = {"status": Status.DISMISSED, "message": message, "result": None}
        has_ended = JOBS.c.status.in_([Status.SUCCESSFUL, Status.FAILED])
        return self._update((JOBS.c.id == job_id) & has_ended, **cleared) or self.get(job_id)

    def claim(self, kind: str) -> Job | None:
        """Take the lease on the oldest job that waits, or whose server has gone."""
        free = (JOBS.c.process == kind) & (WAITING | ABANDONED)
        with self.engine.connect() as connection:
            oldest = connection.scalar(sa.select(JOBS.c.id).where(free).order_by(JOBS.c.created).limit(1))
        if oldest is None:
            return None
        lease = {"lease": uuid4().hex, "renewed": DATABASE_SECONDS, "attempts": JOBS.c.attempts + 1}
        job = self._update((JOBS.c.id == oldest) & free, status=Status.RUNNING, started=now(), **lease)
        if job and job.attempts > MAX_ATTEMPTS:
            cause = f"The job's process died {MAX_ATTEMPTS} times. See the server's log, and check its free memory."
            self.finish(job, Status.FAILED, cause)
            job = None
        return job or self.claim(kind)

    def renew(self, job: Job, progress: int, message: str) -> bool:
        """Record progress and extend the lease. False means that the job was cancelled or taken over."""
        return self._update_held(job, progress=progress, message=message, renewed=DATABASE_SECONDS)

    def finish(self, job: Job, status: Status, message: str, result: dict[str, Any] | None = None) -> None:
        progress = SEALED if status == Status.SUCCESSFUL else JOBS.c.progress
        self._update_held(job, status=status, message=message, result=result, progress=progress, finished=now())

    def release(self, job: Job, *, crashed: bool) -> None:
        """Put a job back in the queue. Only a crash uses up an attempt."""
        attempts = job.attempts if crashed else job.attempts - 1
        self._update_held(job, status=Status.ACCEPTED, message="Waiting to resume", attempts=attempts)

    def _update_held(self, job: Job, **values: object) -> bool:
        return self._update((JOBS.c.id == job.id) & (JOBS.c.lease == job.lease) & RUNNING, **values) is not None

    def _update(self, condition: sa.ColumnElement[bool], **values: object) -> Job | None:
        with self.engine.begin() as connection:
            row = connection.execute(JOBS.update().where(condition).values(**values).returning(JOBS)).first()
        return Job(**row._asdict()) if row else None
