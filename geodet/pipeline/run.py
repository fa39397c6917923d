"""The main job, from settings to a published run.

Imports take a third of a small run, so each waits until the workers have something to get on with.
"""

import threading
import time
from contextlib import ExitStack, closing
from functools import partial
from typing import TYPE_CHECKING

from geodet.errors import InputError
from geodet.inference.devices import choose_device
from geodet.inference.models import find_model
from geodet.pipeline.processes import Processes
from geodet.pipeline.status import CancelledError, Progress, Summary
from geodet.publish.folder import RunFolder
from geodet.settings import RunSettings

if TYPE_CHECKING:
    from distributed import Client

    from geodet.pipeline.cluster import Cluster
    from geodet.pipeline.plan import Plan


def execute(
    settings: RunSettings,
    *,
    progress: Progress | None = None,
    cancel: threading.Event | None = None,
    client: "Client | None" = None,
    untrusted: bool = False,
) -> Summary:
    """Make the run, or finish it. This blocks, and is safe in any thread.

    It uses `client`, or else `settings.scheduler`, or else workers of its own. `untrusted` inputs must be
    self-contained rasters.
    """
    watch = _Watch(progress, cancel)
    watch.report("Opening the inputs")
    model = find_model(settings.model, "overhead")
    with ExitStack() as stack:
        processes = None
        if not (client or settings.scheduler):
            processes = Processes(model.folder, choose_device(settings.device), settings.workers)
            stack.callback(processes.close)

        from geodet.pipeline.plan import make_plan

        plan = make_plan(settings, model, untrusted)

        from geodet.pipeline import remote
        from geodet.pipeline.cluster import Cluster

        if processes:
            cluster = Cluster.local(stack, processes, watch.check)
        else:
            client = client or stack.enter_context(closing(remote.connect(str(settings.scheduler), settings.tls)))
            watch.report("Waiting for a worker")
            cluster = Cluster.existing(client, model, settings.device, watch.check)
        return _finish(plan, cluster, watch)


def _finish(plan: "Plan", cluster: "Cluster", watch: "_Watch") -> Summary:
    from geodet.pipeline.checkpoint import open_checkpoint
    from geodet.pipeline.dispatch import Dispatcher
    from geodet.pipeline.summary import summarise

    settings, run_id = plan.settings, plan.run_id(cluster.device)
    folder = settings.out / settings.collection / run_id
    summary = partial(summarise, folder, plan, cluster.device)
    waiting = partial(watch.report, "Waiting for the same run in another process")
    with open_checkpoint(plan.checkpoint(cluster.device), waiting) as checkpoint:
        if (earlier := RunFolder(folder)).complete:
            checkpoint.discard()
            earlier.require_files()
            return summary(tiles={}, failures=[], seconds={}, worker_seconds={}, reused=True)
        dispatcher = Dispatcher(plan, cluster, checkpoint, watch.report)
        watch.lap("plan")

        from geodet.pipeline.output import Output
        from geodet.publish.tree import staging

        with staging(settings.out, settings.collection, run_id) as draft:
            output = Output(plan, draft)
            output.write_detections(dispatcher)
            if output.failures and not dispatcher.tiles["assessed"]:
                error = output.failures[-1]
                shared = "" if cluster.processes else ", and see that the workers can reach it by the same name"
                raise InputError(error.where, error.cause, error.fix + shared)
            watch.lap("detect and merge")
            watch.report("Writing")
            output.write_results(run_id, cluster.device, checkpoint)
        if not output.failures:
            checkpoint.discard()
    watch.lap("write")
    return summary(
        tiles=dict(dispatcher.tiles),
        failures=list(map(str, output.failures)),
        seconds=watch.seconds,
        worker_seconds={stage: round(seconds, 3) for stage, seconds in dispatcher.seconds.items()},
    )


class _Watch:
    """The caller's view of a run: its progress, its clock, and the means to stop it."""

    def __init__(self, progress: Progress | None, cancel: threading.Event | None) -> None:
        self._progress, self._cancel, self._start = progress, cancel, time.perf_counter()
        self.seconds: dict[str, float] = {}

    def check(self) -> None:
        if self._cancel and self._cancel.is_set():
            raise CancelledError("run", "was cancelled", "Repeat it to resume")

    def report(self, stage: str, done: int = 0, total: int = 0) -> None:
        if self._progress:
            self._progress(stage, done, total)
        self.check()

    def lap(self, stage: str) -> None:
        self.seconds[stage] = round(time.perf_counter() - self._start - sum(self.seconds.values()), 3)
