"""Follows a recipe to a finished model: trains it, then calibrates and measures it on the recipe's `val`."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from geodet.inference.models import Model
from geodet.labels.labelled import LabelledSet
from geodet.training.drafts import finish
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
    if not find_spec("rasterio"):
        options = f"--model {out} --calibrate --miss-cost {recipe.miss_cost:g} --record val"
        options += f" --resolution {val_m:g}" if val_m else ""
        log.warning("Not calibrated. Where all of geodet is installed, run: geodet evaluate %s %s", recipe.val, options)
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
