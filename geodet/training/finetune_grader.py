"""Fine-tunes a grader on a user's labels, and measures it before and after on places that it was not taught."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely

from geodet.boxes import area
from geodet.evaluation.grader import try_grader
from geodet.evaluation.grades import grade_accuracy
from geodet.inference.devices import choose_device
from geodet.inference.grader_card import CLOSE, GLANCE, GradeAccuracy, GraderCard, Weighing
from geodet.inference.models import DEFAULT, Model, find_grader, find_model
from geodet.labels.labelled import LabelledSet
from geodet.labels.names import as_counterparts
from geodet.training.from_recipe import finish_grader
from geodet.training.grader.recipe import Folder, GraderRecipe, NetworkRecipe
from geodet.training.grader.train import GraderTraining
from geodet.training.loop import Progress
from geodet.training.prepare import TRAIN, prepare
from geodet.training.recipe import Augmentation
from geodet.training.settings import TuningSettings
from geodet.training.tuning import comparable_classes, learnt_share, lineage, planned_steps, workspace
from geodet.training.verdict import Comparison, Scores

LEARNING_RATE = 3e-4
BACKBONE_RATE = 0.3
BATCH = 16
_FILLS_ITS_BOX = 0.99


def fine_tune_grader(
    settings: TuningSettings, progress: Progress | None = None
) -> tuple[Model[GraderCard], Comparison]:
    """The weighing is the starting grader's: one that was fitted to the held-out labels would flatter the result."""
    start = find_grader(settings.model)
    device = choose_device(settings.device)
    with workspace(settings.out) as work:
        taught, held, resolution_m = prepare(settings, start.card, work)
        assert resolution_m
        recipe = _recipe(settings, start, taught, resolution_m, work)
        training = GraderTraining(recipe, settings.out, device, settings.severity, learnt_share(start.card, taught))
        draft = training.run(progress)
        draft = replace(draft, card=draft.card.model_copy(update={"weighing": _weighing(start.card, taught.classes)}))
        measured = _measure(draft, held, settings.for_chips(resolution_m))
        started = _measure(start, as_counterparts(held, start.card.legend), settings.for_chips(resolution_m))
    comparable = comparable_classes(held.classes, start.card)
    before = Scores({name: started.per_class[own] for name, own in comparable.items() if own in started.per_class})
    planned = recipe.glance.steps + recipe.close.steps
    after = Scores(measured.per_class)
    comparison = Comparison(start.card.name, "F1", before, after, taught.counts, held.counts, training.steps, planned)
    facts = {"accuracy": {"val": measured}, "known_failures": [*draft.card.known_failures, *comparison.warnings]}
    return finish_grader(replace(draft, card=draft.card.model_copy(update=facts)), settings.out), comparison


def _recipe(
    settings: TuningSettings, start: Model[GraderCard], taught: LabelledSet, resolution_m: float, work: Path
) -> GraderRecipe:
    has_outlines = _has_outlines(taught)
    network = NetworkRecipe(
        name=GLANCE,
        augment=Augmentation(rotate="freely" if has_outlines else "quarters", zoom=(0.8, 1.25), colour=0.5, sensor=0.5),
        seed=settings.seed,
        steps=planned_steps(settings, taught),
        minutes=settings.minutes / 2,
        batch=BATCH,
        learning_rate=LEARNING_RATE,
        backbone_rate=BACKBONE_RATE,
        freeze_batch_norm=True,
    )
    return GraderRecipe(
        **lineage(settings, start, taught, work),
        data=[Folder(path=work / TRAIN, resolution_m=resolution_m, outlines=has_outlines)],
        glance=network,
        close=network.model_copy(update={"name": CLOSE}),
    )


def _has_outlines(labelled: LabelledSet) -> bool:
    """Labels that are only boxes must not teach the grader to draw boxes."""
    shares = [
        shapely.Polygon(outline).area / area(xyxy)
        for image in labelled.images
        for outline, xyxy in zip(image.outlines, image.xyxy, strict=True)
    ]
    return bool(np.median(shares) < _FILLS_ITS_BOX)


def _weighing(start: GraderCard, classes: list[str]) -> Weighing:
    """What was fitted for other classes would hold the new ones down, so they go by the networks alone."""
    old = start.weighing
    if set(classes) == set(start.classes):
        return old
    return Weighing(after=old.after, before=old.before, least_presence=old.least_presence)


def _measure(grader: Model[GraderCard], held: LabelledSet, settings: TuningSettings) -> GradeAccuracy:
    trials = try_grader(grader, find_model(DEFAULT["overhead"]), held.images, None, settings)
    return grade_accuracy(grader.card, trials)
