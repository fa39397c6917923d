"""Whether a run is large enough to gain from a GPU, which takes much longer to start than a CPU."""

import logging
from typing import TYPE_CHECKING

from geodet.cores import cpu_cores
from geodet.inference.devices import choose_device
from geodet.inference.models import DEFAULT

if TYPE_CHECKING:
    from geodet.pipeline.plan import Plan

log = logging.getLogger(__name__)

GPU_START_S = 20
"""Trying the GPU, and then importing torch and loading the models in each worker. It is an estimate."""
CORE_SECONDS_PER_MEGAPIXEL = 0.1
"""For the default detector and the grader, on built-up ground."""
SLOWER_MODELS = 4
"""Other detectors take up to ten times as long as the default one, and grading no longer."""


def device_for(plan: "Plan") -> str:
    """What `auto` means on a machine with a GPU. It goes by the whole run, and not by what is left to do, since the
    result must be that of a fresh run."""
    tasks = [task for part in (*plan.before, *plan.scenes) for task in part.tasks]
    megapixels = sum(len(task.numbers) * task.grid.x.side * task.grid.y.side for task in tasks) / 1e6
    core_seconds = megapixels * CORE_SECONDS_PER_MEGAPIXEL
    if plan.model.card.name != DEFAULT["overhead"]:
        core_seconds *= SLOWER_MODELS
    if core_seconds / min(plan.settings.workers or cpu_cores(), cpu_cores()) > GPU_START_S:
        return choose_device("auto", plan.model.card)
    log.warning("This run is too small to gain from the GPU, so it uses the CPU. --device cuda insists on the GPU.")
    return "cpu"
