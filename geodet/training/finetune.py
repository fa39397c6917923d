"""Fine-tunes a detector on a user's labels, and measures it before and after on places that it was not taught."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from geodet.evaluation.measure import detect_images
from geodet.evaluation.metrics import accuracy
from geodet.inference.devices import choose_device
from geodet.inference.models import Model, find_model
from geodet.labels.labelled import LabelledSet
from geodet.training.drafts import finish
from geodet.training.from_recipe import calibrated_on
from geodet.training.loop import Progress
from geodet.training.prepare import TRAIN, prepare
from geodet.training.recipe import Augmentation, Recipe
from geodet.training.settings import TuningSettings
from geodet.training.train import train_draft
from geodet.training.tuning import comparable_classes, learnt_share, lineage, planned_steps, workspace
from geodet.training.verdict import Comparison, Scores

# A few hundred labels should nudge the model, not replace what it knows. The head must move fast enough to learn
# new classes, and the backbone slowly.
LEARNING_RATE = 5e-4
BACKBONE_RATE = 0.2
BATCH = 8
CROP = 256


def fine_tune(settings: TuningSettings, progress: Progress | None = None) -> tuple[Model, Comparison]:
    start = find_model(settings.model, "overhead" if settings.labels else None)
    start.card.require_trainable()
    device = choose_device(settings.device)
    with workspace(settings.out) as work:
        taught, held, resolution_m = prepare(settings, start.card, work)
        recipe = _recipe(settings, start, taught, work)
        share = learnt_share(start.card, taught)
        draft = train_draft(recipe, settings.out, device, progress, settings.severity, share)
        model = calibrated_on(held, resolution_m, draft.model, recipe.miss_cost, device)
        before = _measure_start(start, held, settings.for_chips(resolution_m))
    measured = model.card.accuracy["val"]
    after = Scores(measured.per_class, measured.object_AP)
    comparison = Comparison(start.card.name, "AP", before, after, taught.counts, held.counts, draft.steps, recipe.steps)
    card = model.card.model_copy(update={"known_failures": [*model.card.known_failures, *comparison.warnings]})
    return finish(replace(model, card=card), settings.out), comparison


def _recipe(settings: TuningSettings, start: Model, taught: LabelledSet, work: Path) -> Recipe:
    is_overhead = start.card.view == "overhead"
    return Recipe(
        **lineage(settings, start, taught, work),
        data={work / TRAIN: 1},
        # Turning a box by any other angle would loosen it.
        augment=Augmentation(rotate="quarters" if is_overhead else "no", colour=0.5, sensor=0.5),
        seed=settings.seed,
        steps=planned_steps(settings, taught),
        minutes=settings.minutes,
        batch=BATCH if is_overhead else BATCH // 2,
        crop=CROP if is_overhead else start.card.input_size,
        learning_rate=LEARNING_RATE,
        backbone_rate=BACKBONE_RATE,
        miss_cost=2 if is_overhead else 1,  # As in the shipped recipes.
        freeze_batch_norm=True,  # Batches this small give noisy statistics.
    )


def _measure_start(start: Model, held: LabelledSet, settings: TuningSettings) -> Scores:
    comparable = comparable_classes(held.classes, start.card)
    no_class = len(held.classes)
    numbers = np.full(len(start.card.classes), no_class)
    for name, own in comparable.items():
        numbers[start.card.classes.index(own)] = held.classes.index(name)
    found = [replace(boxes, label=numbers[boxes.label]) for boxes, _ in detect_images(held.images, start, settings)]
    measured = accuracy(found, held)
    return Scores({name: ap for name, ap in measured.per_class.items() if name in comparable}, measured.object_AP)
