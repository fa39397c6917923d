"""What `geodet evaluate` reports about a grader."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from geodet.errors import InputError
from geodet.evaluation.grades import Trial, f1_scores, given_grades, try_images
from geodet.evaluation.settings import EvaluationSettings
from geodet.inference.detector import Detector
from geodet.inference.devices import choose_device
from geodet.inference.grader import Grader
from geodet.inference.grader_card import GradeAccuracy, GraderCard
from geodet.inference.models import Model
from geodet.labels.files import Files
from geodet.labels.folders import read_folder
from geodet.labels.labelled import LabelledImage, LabelledSet, unlabelled
from geodet.labels.names import as_counterparts, counterpart
from geodet.labels.twins import twin_of

log = logging.getLogger(__name__)
UNGRADED = "(ungraded)"


class GradeEvaluation(GradeAccuracy):
    format_version: int = 1
    buildings: int
    confusion: dict[str, dict[str, int]]
    """By label, then by the class given, or `(ungraded)`."""

    @property
    def accuracy(self) -> GradeAccuracy:
        """The part that a grader's card holds."""
        return GradeAccuracy(**self.model_dump(include=set(GradeAccuracy.model_fields)))


def read_graded(card: GraderCard, folder: Path) -> LabelledSet:
    """A labelled folder in the grader's classes. A name such as `minor-damage` counts as the class that it means."""
    labelled = read_folder(folder, card.classes)
    for name in labelled.classes[len(card.classes) :]:
        if not (own := counterpart(name, card.legend)):
            cause = f"has the class `{name}`, but {card.name} knows only {', '.join(card.classes)}"
            raise InputError(folder, cause, "Rename the class, or fine-tune the grader on it")
        log.warning("`%s` is scored as `%s`.", name, own)
    return as_counterparts(labelled, card.legend)


def read_before(folder: Path, truth: LabelledSet) -> LabelledSet:
    """The images of a folder from before the event. They need no labels."""
    before = LabelledSet([], [unlabelled(path) for path in Files(folder).images])
    if not any(twin_of(image, before) for image in truth.images):
        raise InputError(folder, "holds the twin of no labelled image", "Name the twin of X.tif X_before.tif")
    return before


def try_grader(
    grader: Model[GraderCard],
    detector: Model,
    images: list[LabelledImage],
    before: LabelledSet | None,
    settings: EvaluationSettings,
) -> list[Trial]:
    detecting = Detector(detector, choose_device(settings.device, detector.card))
    return try_images(images, before, detecting, Grader(grader, choose_device(settings.device)), settings)


def summarise_grades(card: GraderCard, trials: Sequence[Trial]) -> GradeEvaluation:
    table = np.zeros((len(card.classes), len(card.classes) + 1), int)
    truth = np.concatenate([trial.labels for trial in trials])
    given = given_grades(card, trials)
    np.add.at(table, (truth, given), 1)  # No grade is the last index.
    rows = (dict(zip([*card.classes, UNGRADED], row, strict=True)) for row in table.tolist())
    confusion = dict(zip(card.classes, rows, strict=True))
    return GradeEvaluation(**dict(f1_scores(truth, given, card.classes)), buildings=len(truth), confusion=confusion)
