"""Runs tasks on a Dask cluster, local or remote, and returns their results in order."""

import asyncio
import concurrent.futures
import contextlib
import uuid
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack
from functools import partial
from importlib.metadata import version
from itertools import count, islice
from pathlib import Path
from typing import Any, Self

from distributed import Client, Future, KilledWorker
from distributed.client import ClosedClientError

from geodet.errors import DeviceError, GeodetError
from geodet.inference.card import ModelCard
from geodet.inference.models import Model
from geodet.pipeline import loopback, remote
from geodet.pipeline.processes import Processes

# How often a wait stops to see whether the run was cancelled or a worker died.
POLL_SECONDS = 0.2
# Tasks in flight are these plus some per thread: workers stay busy while results are merged, and an autoscaler
# sees the demand.
SPARE_TASKS = 32
TASKS_PER_THREAD = 4
RETRIES = 2
# Added to the priority of an urgent task, which puts it before any number of ordinary ones.
URGENCY = 1 << 40

Call = Callable[[], Any]


class Cluster:
    def __init__(
        self, client: Client, check: Callable[[], None], device: str, processes: Processes | None = None
    ) -> None:
        self.client = client
        self.check = check
        """Called during every wait. It may raise, to stop the run."""
        self.device = device
        self.processes = processes
        """The workers, if they are this run's own."""
        self.capacity = SPARE_TASKS
        """How many tasks of one kind to keep in flight."""
        self._numbers = count()
        self._flying: set[Future[Any]] = set()

    @classmethod
    def local(cls, stack: ExitStack, processes: Processes, check: Callable[[], None]) -> Self:
        scheduler = stack.enter_context(loopback.start_scheduler())
        processes.connect(loopback.invitation(scheduler))
        client = stack.enter_context(contextlib.closing(Client(scheduler, set_as_default=False)))
        stack.callback(processes.close)  # First, or the scheduler would wait for their tasks.
        return cls(client, check, processes.device, processes)

    @classmethod
    def existing(
        cls, client: Client, models: Sequence[Model[ModelCard]], device: str, check: Callable[[], None]
    ) -> Self:
        """`auto` means the GPU only if every worker has one, since a result must not depend on who made it."""
        cluster = cls(client, check, device)
        probe = partial(remote.check_worker, version("geodet"), device, models[0].card)
        # A task, unlike `run`, waits for a first worker, and makes an autoscaler start one.
        if isinstance(first := cluster._outcome(cluster._submit(probe, 0)), Exception):
            raise DeviceError("cluster", f"cannot run geodet ({first})", "Install it on the scheduler and the workers")
        with _connected():
            cluster.device = "cpu" if "cpu" in (first, *client.run(probe).values()) else "cuda"
            for model in models:
                client.register_plugin(remote.ModelFiles(model, cluster.device))
        return cluster

    def folder(self, model: Model[ModelCard]) -> Path:
        """Where a worker finds a model. A relative path lies in the worker's own scratch space."""
        return model.folder if self.processes else Path(remote.folder_name(model))

    def map(self, calls: Iterable[Call], urgent: bool = False) -> Iterator[Any]:
        """Start on `calls` at once. Each gives its result, or the exception that it kept ending in."""
        upcoming = iter(calls)
        flying = deque[tuple[Call, Future[Any]]]()

        def top_up() -> bool:
            """Says whether calls may be left."""
            room = max(0, self.capacity - len(flying))
            batch = list(islice(upcoming, room))
            for call in batch:
                future = self._submit(call, URGENCY if urgent else 0)
                self._flying.add(future)
                flying.append((call, future))
            return len(batch) == room

        def results(more: bool) -> Iterator[Any]:
            while flying:
                call, future = flying.popleft()
                outcome = self._outcome(future)
                self._flying.remove(future)
                future.release()
                if isinstance(outcome, KilledWorker):
                    outcome = self._alone(call)
                if more and len(flying) < self.capacity * 3 / 4:
                    self._count_threads()
                    more = top_up()
                yield outcome

        if not urgent:
            self._count_threads()
        return results(top_up())

    def _count_threads(self) -> None:
        with _connected():
            self.capacity = SPARE_TASKS + TASKS_PER_THREAD * sum(self.client.nthreads().values())

    def _alone(self, call: Call) -> Any:
        """Dask blames all the tasks of a dead worker. Running one alone shows whether it is the cause."""
        for other in self._flying:
            self._error(other)
        return self._outcome(self._submit(call, 0))

    def _submit(self, call: Call, urgency: int) -> Future[Any]:
        priority = urgency - next(self._numbers)
        with _connected():
            return self.client.submit(call, key=f"geodet-{uuid.uuid4().hex}", priority=priority, retries=RETRIES)

    def _outcome(self, future: Future[Any]) -> Any:
        return self._error(future) or self._fetch(future)

    def _error(self, future: Future[Any]) -> BaseException | None:
        """Waits for a task to end. The timeouts here make cycles of garbage, so no result may be within their reach."""
        for _ in self._polls():
            with _connected(), contextlib.suppress(TimeoutError):
                error = future.exception(POLL_SECONDS)
                break
        if isinstance(error, GeodetError):
            raise error
        return error

    def _fetch(self, future: Future[Any]) -> Any:
        """It may be slow, or wait for a worker that has just died, but is never given up: a fetch that times out can
        leave the client unable to fetch anything again."""
        with _connected():
            gathering = self.client.gather(future, asynchronous=True)
            loop = self.client.loop.asyncio_loop  # type: ignore[union-attr]
            fetch = asyncio.run_coroutine_threadsafe(gathering, loop)
        for _ in self._polls():
            if concurrent.futures.wait([fetch], POLL_SECONDS).done or future.status in ("error", "cancelled"):
                break
        if future.status == "error":
            return self._error(future)
        with _connected():
            if future.cancelled():
                raise CancelledError
            return fetch.result()

    def _polls(self) -> Iterator[None]:
        """Before each step of a wait, sees whether the run was cancelled or a worker died."""
        deaths = Counter[int]()
        while True:
            self.check()
            if self.processes:
                self.processes.revive(deaths)
            yield


@contextlib.contextmanager
def _connected() -> Iterator[None]:
    try:
        yield
    except (OSError, CancelledError, ClosedClientError):
        fix = "Repeat the command when it is back, and the run will resume"
        raise DeviceError("cluster", "the connection to the scheduler was lost", fix) from None
