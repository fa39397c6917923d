"""What the fine-tuning of a detector and of a grader share."""

import logging
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from geodet.errors import writing
from geodet.inference.card import ModelCard
from geodet.inference.models import Model
from geodet.labels.chips import fingerprint
from geodet.labels.labelled import LabelledSet
from geodet.labels.names import counterpart
from geodet.training.prepare import TRAIN
from geodet.training.settings import TuningSettings

log = logging.getLogger(__name__)
STEP_RANGE = (300, 5000)
"""There is one step for each label, within this range."""
ENOUGH_LABELS = 30
"""Taught with fewer, a class is crowded out by the others, and the model forgets it."""
LEAST_LEARNT_SHARE = 0.25


@contextmanager
def workspace(out: Path) -> Iterator[Path]:
    """Always the same path, because a checkpoint resumes only under the same recipe."""
    work = out.absolute() / ".labelled"
    shutil.rmtree(work, ignore_errors=True)
    with writing(out):
        work.mkdir(parents=True)
    try:
        yield work
    finally:
        shutil.rmtree(work)
        with suppress(OSError):  # Only if it is empty.
            out.rmdir()


def learnt_share(start: ModelCard, taught: LabelledSet) -> float:
    """How far the weights may move, so that a class with too few labels keeps what the starting model knew of it.

    A model part of the way between the two keeps most of what each is good at (Wortsman et al. 2022, WiSE-FT).
    """
    labels: Counter[str | None] = Counter()
    for name, count in taught.counts.items():
        labels[counterpart(name, start.legend)] += count
    is_mostly_new = labels.pop(None, 0) > labels.total()
    scarce = {name: count for name, count in labels.items() if count < ENOUGH_LABELS}
    if is_mostly_new or not scarce:
        return 1
    share = max(LEAST_LEARNT_SHARE, min(scarce.values()) / ENOUGH_LABELS)
    log.warning(
        "Too few labels to teach (%s). To keep what %s knows of them, the model takes %.0f%% of what it learns; "
        "with %d of each class it takes all.",
        ", ".join(f"{count} {name}" for name, count in scarce.items()),
        start.name,
        100 * share,
        ENOUGH_LABELS,
    )
    return share


def planned_steps(settings: TuningSettings, taught: LabelledSet) -> int:
    return settings.steps or int(np.clip(sum(taught.counts.values()), *STEP_RANGE))


def lineage(settings: TuningSettings, start: Model[ModelCard], taught: LabelledSet, work: Path) -> dict[str, Any]:
    """The keys of a recipe that say where the new model comes from."""
    card = start.card
    own = f"{sum(taught.counts.values())} labels of {settings.source.name} (fingerprint {fingerprint(work / TRAIN)})."
    return {
        "name": settings.out.resolve().name,
        "description": f"{card.name}, fine-tuned.",
        "training_data": f"{own} Before that: {card.training_data}",
        "licence": card.licence,
        "known_failures": card.known_failures,
        "start_from": str(start.folder),
    }


def comparable_classes(classes: list[str], start: ModelCard) -> dict[str, str]:
    """The classes that one of the starting model's stands for alone, each with that one."""
    counterparts = {name: counterpart(name, start.legend) for name in classes}
    uses = Counter(counterparts.values())
    return {name: own for name, own in counterparts.items() if own and uses[own] == 1}
