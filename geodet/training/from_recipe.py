"""Follows a recipe to a finished model: trains it, then calibrates and measures it on the recipe's held-out labels."""

import logging
import shutil
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from geodet.inference.grader_card import GraderCard
from geodet.inference.models import Model, find_model
from geodet.labels.labelled import LabelledSet
from geodet.training.drafts import finish, read_folder
from geodet.training.grader.buildings import is_held_out
from geodet.training.grader.recipe import GraderRecipe
from geodet.training.grader.train import WORK, GraderTraining
from geodet.training.loop import Progress
from geodet.training.recipe import Recipe
from geodet.training.train import train_draft

log = logging.getLogger(__name__)


def train(
    recipe: Recipe,
    out: Path,
    device: str = "cpu",
    progress: Progress | None = None,
    severity: Sequence[str] | None = None,
) -> Model:
    """Calibration reads imagery as runs do. A machine without the libraries for that leaves it to another."""
    draft = train_draft(recipe, out, device, progress, severity)
    if not draft.val:
        return finish(draft.model, out)
    assert recipe.val
    val_m = recipe.finer_m.get(recipe.val, recipe.data_resolution_m) or draft.model.card.resolution_m
    if _is_bare_machine():
        _leave_calibration(recipe.val, val_m, out, f"--miss-cost {recipe.miss_cost:g}")
        return finish(draft.model, out)
    return finish(calibrated_on(draft.val, val_m, draft.model, recipe.miss_cost, device), out)


def calibrated_on(val: LabelledSet, val_m: float | None, model: Model, miss_cost: float, device: str) -> Model:
    """The model with calibration, thresholds and accuracy from `val`, whose plain images have `val_m` per pixel."""
    from geodet.evaluation.measure import measure
    from geodet.evaluation.settings import EvaluationSettings
    from geodet.evaluation.thresholds import calibrate

    settings = EvaluationSettings.parse({"inputs": "val", "resolution": val_m, "device": device}, "the recipe")
    model = replace(model, card=calibrate(model, val, settings, miss_cost))
    accuracy = {"val": measure(val, model, settings).accuracy}
    return replace(model, card=model.card.model_copy(update={"accuracy": accuracy}))


def train_grader(
    recipe: GraderRecipe,
    out: Path,
    device: str = "cpu",
    progress: Progress | None = None,
    severity: Sequence[str] | None = None,
) -> Model[GraderCard]:
    draft = GraderTraining(recipe, out, device, severity).run(progress)
    if not _is_bare_machine():
        draft = _weighed(draft, recipe, device)
    elif held := next((folder for folder in recipe.data if folder.held_out == 1), None):
        before = f" --before {held.before}" if held.before else ""
        _leave_calibration(held.path, held.resolution_m, out, f"--detector {recipe.detector}{before}")
    return finish_grader(draft, out)


def finish_grader(draft: Model[GraderCard], out: Path) -> Model[GraderCard]:
    model = finish(draft, out)
    shutil.rmtree(out / WORK)
    return model


def _weighed(draft: Model[GraderCard], recipe: GraderRecipe, device: str) -> Model[GraderCard]:
    """The grader with its weighing and accuracy from the held-out images of all the recipe's folders."""
    from geodet.evaluation.grader import try_grader
    from geodet.evaluation.grades import grade_accuracy
    from geodet.evaluation.settings import EvaluationSettings
    from geodet.evaluation.weighing import fit_weighing

    classes = draft.card.classes
    detector = find_model(recipe.detector, "overhead")
    trials = []
    for folder in recipe.data:
        images = read_folder(folder.path, classes).images
        held = [image for number, image in enumerate(images) if is_held_out(number, folder)]
        if held:
            before = read_folder(folder.before, classes) if folder.before else None
            options = {"inputs": folder.path, "resolution": folder.resolution_m, "device": device}
            trials += try_grader(draft, detector, held, before, EvaluationSettings.parse(options, "the recipe"))
    if not any(len(trial.labels) for trial in trials):
        log.warning("No labels are held out, so the evidence is not weighed. Set `held_out` for a folder of `data`.")
        return draft
    card = fit_weighing(draft.card, trials)
    return replace(draft, card=card.model_copy(update={"accuracy": {"val": grade_accuracy(card, trials)}}))


def _is_bare_machine() -> bool:
    return not find_spec("rasterio")


def _leave_calibration(folder: Path, resolution_m: float | None, out: Path, options: str) -> None:
    resolution = f" --resolution {resolution_m:g}" if resolution_m else ""
    command = f"geodet evaluate {folder} --model {out} --calibrate {options} --record val{resolution}"
    log.warning("Not calibrated. Where all of geodet is installed, run: %s", command)
