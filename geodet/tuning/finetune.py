"""Fine-tunes a model on a user's labels, and measures it before and after on places that it was not taught."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from geodet.errors import writing
from geodet.inference.card import Accuracy
from geodet.inference.devices import choose_device
from geodet.inference.models import Model, find_model
from geodet.training.coco import LabelledSet
from geodet.training.loop import Progress
from geodet.training.recipe import Augmentation, Recipe
from geodet.training.train import finish, train_draft
from geodet.tuning.chips import fingerprint
from geodet.tuning.measure import measure
from geodet.tuning.names import unite
from geodet.tuning.prepare import TRAIN, VAL, prepare
from geodet.tuning.settings import TuningSettings

# A few hundred labels should nudge the model, not replace what it knows. The head must move fast enough to learn
# new classes, and the backbone slowly. There is one step for each label, within this range.
LEARNING_RATE, BACKBONE_RATE, STEP_RANGE = 5e-4, 0.2, (300, 5000)
BATCH, CROP = 8, 256


@dataclass(frozen=True)
class Tuned:
    model: Model
    taught: dict[str, int]
    held_out: dict[str, int]
    """Labels per class."""
    before: Accuracy
    after: Accuracy
    warning: str | None
    """Says so if the new model is the worse one."""


def fine_tune(settings: TuningSettings, progress: Progress | None = None) -> Tuned:
    start, device = find_model(settings.model, "overhead" if settings.labels else None), choose_device(settings.device)
    with _workspace(settings.out) as work:
        taught, held = prepare(settings, start.card, work)
        before = _measure(start, held, settings)
        model = train_draft(_recipe(settings, start, taught, work), settings.out, device, progress)
        after = _measure(model, held, settings)
    warning = None
    if after.mAP < before.mAP:
        warning = f"Worse than {start.card.name} on the held-out labels: mAP {after.mAP:.3f} against {before.mAP:.3f}."
    facts = {"accuracy": {"val": after}, "known_failures": [*model.card.known_failures, *filter(None, [warning])]}
    model = finish(replace(model, card=model.card.model_copy(update=facts)), settings.out)
    return Tuned(model, taught.counts, held.counts, before, after, warning)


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


def _recipe(settings: TuningSettings, start: Model, taught: LabelledSet, work: Path) -> Recipe:
    card, labels = start.card, sum(taught.counts.values())
    own = f"{labels} labels of {settings.source.name} (fingerprint {fingerprint(work / TRAIN)})."
    return Recipe(
        name=settings.out.resolve().name,
        description=f"{card.name}, fine-tuned.",
        training_data=f"{own} Before that: {card.training_data}",
        licence=card.licence,
        known_failures=card.known_failures,
        start_from=str(start.folder),
        data={work / TRAIN: 1},
        val=work / VAL,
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


def _measure(model: Model, held: LabelledSet, settings: TuningSettings) -> Accuracy:
    """The held-out images are plain ones, already at the model's resolution."""
    plain = settings.model_copy(update={"resolution": model.card.resolution_m, "crs": None, "bands": None})
    return measure(unite([held], model.card.classes), model, plain).accuracy
