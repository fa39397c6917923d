"""Fine-tunes a model on a user's labels, and measures it before and after on places that it was not taught."""

import logging
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from geodet.errors import writing
from geodet.evaluation.measure import detect_images
from geodet.evaluation.metrics import accuracy
from geodet.inference.card import Accuracy
from geodet.inference.devices import choose_device
from geodet.inference.models import Model, find_model
from geodet.labels.chips import fingerprint
from geodet.labels.labelled import LabelledSet
from geodet.labels.names import counterpart
from geodet.training.from_recipe import calibrated_on
from geodet.training.loop import Progress
from geodet.training.prepare import TRAIN, prepare
from geodet.training.recipe import Augmentation, Recipe
from geodet.training.settings import TuningSettings
from geodet.training.train import finish, train_draft
from geodet.training.verdict import Comparison

log = logging.getLogger(__name__)

# A few hundred labels should nudge the model, not replace what it knows. The head must move fast enough to learn
# new classes, and the backbone slowly.
LEARNING_RATE = 5e-4
BACKBONE_RATE = 0.2
STEP_RANGE = (300, 5000)
"""There is one step for each label, within this range."""
BATCH = 8
CROP = 256
ENOUGH_LABELS = 30
"""Taught with fewer, a class is crowded out by the others, and the model forgets it."""
LEAST_LEARNT_SHARE = 0.25


def fine_tune(settings: TuningSettings, progress: Progress | None = None) -> tuple[Model, Comparison]:
    start = find_model(settings.model, "overhead" if settings.labels else None)
    start.card.require_trainable()
    device = choose_device(settings.device)
    with _workspace(settings.out) as work:
        taught, held = prepare(settings, start.card, work)
        recipe = _recipe(settings, start, taught, work)
        draft = train_draft(recipe, settings.out, device, progress, settings.severity, _learnt_share(start, taught))
        model = calibrated_on(held, start.card.resolution_m, draft.model, recipe.miss_cost, device)
        before = _measure_start(start, held, settings)
    after = model.card.accuracy["val"]
    comparison = Comparison(start.card.name, before, after, taught.counts, held.counts, draft.steps, recipe.steps)
    card = model.card.model_copy(update={"known_failures": [*model.card.known_failures, *comparison.warnings]})
    return finish(replace(model, card=card), settings.out), comparison


@contextmanager
def _workspace(out: Path) -> Iterator[Path]:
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


def _learnt_share(start: Model, taught: LabelledSet) -> float:
    """How far the weights may move, so that a class with too few labels keeps what the starting model knew of it.

    A model part of the way between the two keeps most of what each is good at (Wortsman et al. 2022, WiSE-FT).
    """
    labels: Counter[str | None] = Counter()
    for name, count in taught.counts.items():
        labels[counterpart(name, start.card.legend)] += count
    is_mostly_new = labels.pop(None, 0) > labels.total()
    scarce = {name: count for name, count in labels.items() if count < ENOUGH_LABELS}
    if is_mostly_new or not scarce:
        return 1
    share = max(LEAST_LEARNT_SHARE, min(scarce.values()) / ENOUGH_LABELS)
    log.warning(
        "Too few labels to teach (%s). To keep what %s knows of them, the model takes %.0f%% of what it learns; "
        "with %d of each class it takes all.",
        ", ".join(f"{count} {name}" for name, count in scarce.items()),
        start.card.name,
        100 * share,
        ENOUGH_LABELS,
    )
    return share


def _recipe(settings: TuningSettings, start: Model, taught: LabelledSet, work: Path) -> Recipe:
    card = start.card
    labels = sum(taught.counts.values())
    own = f"{labels} labels of {settings.source.name} (fingerprint {fingerprint(work / TRAIN)})."
    return Recipe(
        name=settings.out.resolve().name,
        description=f"{card.name}, fine-tuned.",
        training_data=f"{own} Before that: {card.training_data}",
        licence=card.licence,
        known_failures=card.known_failures,
        start_from=str(start.folder),
        data={work / TRAIN: 1},
        # Turning a box by any other angle would loosen it.
        augment=Augmentation(rotate="quarters" if card.view == "overhead" else "no", colour=0.5, sensor=0.5),
        seed=settings.seed,
        steps=settings.steps or int(np.clip(labels, *STEP_RANGE)),
        minutes=settings.minutes,
        batch=BATCH if card.view == "overhead" else BATCH // 2,
        crop=CROP if card.view == "overhead" else card.input_size,
        learning_rate=LEARNING_RATE,
        backbone_rate=BACKBONE_RATE,
        miss_cost=2 if card.view == "overhead" else 1,  # As in the shipped recipes.
        freeze_batch_norm=True,  # Batches this small give noisy statistics.
    )


def _measure_start(start: Model, held: LabelledSet, settings: TuningSettings) -> Accuracy:
    """The starting model on the held-out labels, for each class that one of its own stands for alone."""
    # The held-out images are plain ones, already at the model's resolution.
    plain = settings.model_copy(update={"resolution": start.card.resolution_m, "crs": None, "bands": None})
    counterparts = [counterpart(name, start.card.legend) for name in held.classes]
    no_class = len(held.classes)
    numbers = np.array(
        [counterparts.index(name) if counterparts.count(name) == 1 else no_class for name in start.card.classes]
    )
    found = [replace(boxes, label=numbers[boxes.label]) for boxes, _ in detect_images(held.images, start, plain)]
    measured = accuracy(found, held)
    shared = {name: value for name, value in measured.per_class.items() if held.classes.index(name) in numbers}
    return measured.model_copy(update={"per_class": shared})
