"""Runs tasks on a Dask cluster, local or remote, and returns their results in order."""

import contextlib
import uuid
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any, Self

from distributed import Client, Future, KilledWorker
from distributed.client import ClosedClientError

from geodet.errors import DeviceError, GeodetError
from geodet.inference.models import Model
from geodet.pipeline import loopback, remote
from geodet.pipeline.processes import Processes

# How often a wait stops to see whether the run was cancelled or a worker died.
POLL_SECONDS = 0.2
# Enough for the largest result, some megabytes of thumbnails, on a poor link.
FETCH_SECONDS = 300
# Tasks in flight are these plus some per thread: workers stay busy while results are merged, and an autoscaler
# sees the demand.
SPARE_TASKS, TASKS_PER_THREAD = 32, 4
RETRIES = 2


@dataclass
class Cluster:
    client: Client
    check: Callable[[], None]
    """Called during every wait. It may raise, to stop the run."""
    device: str
    model: Path
    processes: Processes | None = None
    """The workers, if they are this run's own."""

    @classmethod
    def local(cls, stack: ExitStack, processes: Processes, check: Callable[[], None]) -> Self:
        scheduler = stack.enter_context(loopback.start_scheduler())
        processes.connect(scheduler.scheduler_address)
        client = stack.enter_context(contextlib.closing(Client(scheduler, set_as_default=False)))
        stack.callback(processes.close)  # First, or the scheduler would wait for their tasks.
        return cls(client, check, processes.device, processes.model, processes)

    @classmethod
    def existing(cls, client: Client, model: Model, device: str, check: Callable[[], None]) -> Self:
        """`auto` means the GPU only if every worker has one, since a result must not depend on who made it."""
        files = remote.ModelFiles(model)
        cluster = cls(client, check, device, Path(files.name))
        probe = partial(remote.check_worker, version("geodet"), device)
        # A task, unlike `run`, waits for a first worker, and makes an autoscaler start one.
        if isinstance(first := cluster._outcome(cluster._submit(probe, 0)), Exception):
            raise DeviceError("cluster", f"cannot run geodet ({first})", "Install it on the scheduler and the workers")
        with _connected():
            cluster.device = "cpu" if "cpu" in (first, *client.run(probe).values()) else "cuda"
            client.register_plugin(files)
        return cluster

    def map(self, calls: Iterable[Callable[[], Any]]) -> Iterator[Any]:
        """Start on `calls` at once. Each gives its result, or the exception that it kept ending in."""
        upcoming, flying = enumerate(calls), deque[tuple[int, Callable[[], Any], Future[Any]]]()

        def top_up() -> int:
            with _connected():
                limit = SPARE_TASKS + TASKS_PER_THREAD * sum(self.client.nthreads().values())
            flying.extend((n, call, self._submit(call, n)) for n, call in islice(upcoming, max(0, limit - len(flying))))
            return limit

        def results(limit: int) -> Iterator[Any]:
            while flying:
                number, call, future = flying.popleft()
                outcome = self._outcome(future)
                if isinstance(outcome, KilledWorker):
                    # Dask blames all the tasks of a dead worker. Running one alone shows whether it is the cause.
                    for _, _, other in flying:
                        self._outcome(other)
                    outcome = self._outcome(self._submit(call, number))
                if len(flying) < limit * 3 / 4:
                    limit = top_up()
                yield outcome

        return results(top_up())

    def _submit(self, call: Callable[[], Any], number: int) -> Future[Any]:
        with _connected():
            return self.client.submit(call, key=f"geodet-{uuid.uuid4().hex}", priority=-number, retries=RETRIES)

    def _outcome(self, future: Future[Any]) -> Any:
        deaths, patience = Counter[int](), POLL_SECONDS
        while True:
            self.check()
            if self.processes:
                self.processes.revive(deaths)
            with _connected(), contextlib.suppress(TimeoutError):
                error = future.exception(POLL_SECONDS)
                if isinstance(error, GeodetError):
                    raise error
                # Fetching may be slow, or may never end, if the worker that held the result has just died.
                patience = min(4 * patience, FETCH_SECONDS)
                return error or future.result(patience)


@contextlib.contextmanager
def _connected() -> Iterator[None]:
    try:
        yield
    except (OSError, CancelledError, ClosedClientError):
        fix = "Repeat the command when it is back, and the run will resume"
        raise DeviceError("cluster", "the connection to the scheduler was lost", fix) from None
