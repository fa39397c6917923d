"""The main job, from settings to a published run.

Imports take a third of a small run, so each waits until the workers have something to get on with.
"""

import threading
import time
from contextlib import ExitStack, closing
from functools import partial
from typing import TYPE_CHECKING

from geodet.inference.devices import choose_device, has_gpu
from geodet.inference.grader_card import GraderCard
from geodet.inference.models import Model, find_grader, find_model, shipped_names
from geodet.pipeline.hardware import device_for
from geodet.pipeline.local import LocalWorkers
from geodet.pipeline.status import CancelledError, Progress, Summary
from geodet.settings import NO_GRADER, RunSettings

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
    workers: LocalWorkers | None = None,
    untrusted: bool = False,
) -> Summary:
    """Make the run, or finish it. This blocks, and is safe in any thread.

    It uses `client`, or else `settings.scheduler`, or else this machine: with `workers`, which are left running, or
    with workers of its own. `untrusted` inputs must be self-contained rasters.
    """
    watch = _Watch(progress, cancel)
    watch.report("Opening the inputs")
    model = find_model(settings.model, "overhead")
    grader = choose_grader(settings, model)
    models = [model, grader] if grader else [model]
    with ExitStack() as stack:
        workers = workers or stack.enter_context(closing(LocalWorkers()))
        is_local = not (client or settings.scheduler)
        depends_on_size = is_local and settings.device == "auto" and not model.card.imported and has_gpu()
        if is_local and not depends_on_size:
            workers.start(models, choose_device(settings.device, model.card), settings.workers)

        from geodet.pipeline.kept_tones import KeptTones
        from geodet.pipeline.plan import make_plan

        tones = KeptTones(settings.out)
        plan = make_plan(settings, model, grader, untrusted, tones.known)
        stack.callback(tones.save)
        if depends_on_size:
            workers.start(models, device_for(plan), settings.workers)

        from geodet.pipeline import remote
        from geodet.pipeline.cluster import Cluster

        if is_local:
            cluster = workers.cluster(watch.check)
        else:
            client = client or stack.enter_context(closing(remote.connect(str(settings.scheduler), settings.tls)))
            watch.report("Waiting for a worker")
            cluster = Cluster.existing(client, models, settings.device, watch.check)
        return _finish(plan, cluster, watch)


def choose_grader(settings: RunSettings, detector: Model) -> Model[GraderCard] | None:
    """A user's own detector gets no grader unasked, so that it keeps its own classes and licence."""
    name = settings.grader
    if name is None and detector.shipped:
        name = next(iter(shipped_names("grader")), None)
    if name is None or name.lower() == NO_GRADER:
        return None
    return find_grader(name)


def _finish(plan: "Plan", cluster: "Cluster", watch: "_Watch") -> Summary:
    from geodet.harness import PUBLISHING, Destination
    from geodet.pipeline.detection import Detection
    from geodet.pipeline.dispatch import Dispatcher
    from geodet.pipeline.kept import KeptWork
    from geodet.pipeline.summary import input_hrefs, summarise
    from geodet.publish.folder import RunFolder
    from geodet.publish.renewal import renew

    trusted = not any(part.scene.storage.untrusted for part in plan.scenes)
    destination = Destination(plan.settings, plan.run_id(cluster.device), input_hrefs(plan), trusted)
    summary = partial(summarise, destination.folder, plan, cluster.device)
    waiting = partial(watch.report, "Waiting for the same run in another process")
    with destination.turn(waiting), ExitStack() as stack:
        if destination.reuse():
            renew(RunFolder(destination.folder))
            return summary(tiles={}, failures=[], seconds={}, worker_seconds={}, reused=True)
        kept = KeptWork(plan.settings.out, plan.method(cluster.device))
        stack.callback(kept.trim)
        dispatcher = Dispatcher(cluster, kept)
        detection = Detection(plan, dispatcher, watch.report)
        watch.lap("plan")

        from geodet.pipeline.drafts import write_drafts
        from geodet.pipeline.output import write_outputs
        from geodet.pipeline.pictures import Pictures
        from geodet.pipeline.settling import settle_run
        from geodet.pipeline.stages import scene_rows
        from geodet.pipeline.summary import describe, require_some_ground
        from geodet.report.page import compile_templates

        compile_templates()
        with destination.publishing() as folder:
            drafts = write_drafts(plan, scene_rows(plan, detection, dispatcher, watch.report), folder)
            failures = plan.delivery.failed + plan.before_delivery.failed + detection.failures + drafts.failures
            require_some_ground(drafts.ground, failures, own_workers=cluster.processes is not None)
            watch.lap("detect and grade" if plan.grader else "detect and merge")
            watch.report("Writing")
            run = describe(plan, destination.run_id, cluster.device, drafts.ground, failures, drafts.astray)
            settle_run(plan, drafts, run, folder)
            write_outputs(folder, run, Pictures(plan, detection), plan.zones, plan.distant, drafts.offset_m)
            watch.report(PUBLISHING)
    watch.lap("write")
    return summary(
        tiles=dict(detection.tiles),
        failures=list(map(str, failures)),
        seconds=watch.seconds,
        worker_seconds={stage: round(seconds, 3) for stage, seconds in dispatcher.seconds.items()},
    )


class _Watch:
    """The caller's view of a run: its progress, its clock, and the means to stop it."""

    def __init__(self, progress: Progress | None, cancel: threading.Event | None) -> None:
        self._progress = progress
        self._cancel = cancel
        self._start = time.perf_counter()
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
