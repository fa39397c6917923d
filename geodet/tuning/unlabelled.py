"""Pretrains an SSD's encoder on any imagery, read as `geodet run` reads it."""

import tempfile
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from geodet.errors import InputError
from geodet.imagery.grid import Tiling, plan_tasks
from geodet.imagery.inputs import find_sources
from geodet.imagery.read import read_task
from geodet.imagery.scene import Scene
from geodet.inference.models import find_model
from geodet.training.coco import LabelledImage, stack
from geodet.training.loop import Progress
from geodet.training.recipe import Recipe
from geodet.training.train import pretrain
from geodet.tuning.chips import Chip, save_chips
from geodet.tuning.settings import EvaluationSettings
from geodet.tuning.sites import folder_sites

TILE_PX, MAX_TILES = 1024, 1000
"""Training holds its images in memory, so a larger delivery is sampled: at most 3 GB."""


def default_recipe() -> Recipe:
    """For the network of the shipped `ssd-cae`."""
    card = find_model("ssd-cae").card
    sizes = {"input_size": card.input_size, "crop": card.input_size, "resolution_m": card.resolution_m}
    schedule = {"optimiser": "muon", "learning_rate": 1e-3, "steps": 600}
    return Recipe.parse(
        {"name": "autoencoder", "network": card.network, "data": {".": 1}} | sizes | schedule, "ssd-cae"
    )


def _unlabelled(path: str) -> LabelledImage:
    return LabelledImage(Path(path), stack([]), np.empty(0, np.int64), stack([]), "")


def _chips(scenes: list[Scene], resolution_m: float, seed: int) -> Iterator[Chip]:
    tiling = Tiling(resolution_m, TILE_PX, 0)
    tasks = [task for scene in scenes for task in plan_tasks(scene, tiling, side=1)]
    for number in np.random.default_rng(seed).permutation(len(tasks)):
        for image in read_task(tasks[number]):
            if not image.empty:
                yield image.pixels, _unlabelled("")


def pretrain_on(inputs: Sequence[str], recipe: Recipe, out: Path, device: str, progress: Progress | None) -> Path:
    """Returns the encoder's file. Images with no georeference are taken to have the recipe's data resolution."""
    if recipe.resolution_m is None:
        raise InputError(recipe.name, "is a recipe for ground-level photos", "Give one for overhead imagery")
    images = []
    for source in find_sources(inputs, False):
        if isinstance(source, InputError):
            raise source
        images.append(_unlabelled(source.href))
    settings = EvaluationSettings(inputs=list(inputs), resolution=recipe.data_resolution_m or recipe.resolution_m)
    with tempfile.TemporaryDirectory() as scratch:
        scenes = [site.scene for site in folder_sites(images, settings, recipe.resolution_m, Path(scratch))]
        chips = islice(_chips(scenes, recipe.resolution_m, recipe.seed), MAX_TILES)
        saved = save_chips(chips, [], Path(scratch, "chips")).images
        if not saved:
            raise InputError(inputs[0], "shows no ground", "Give imagery with valid pixels")
        return pretrain(recipe.model_copy(update={"data_resolution_m": None}), saved, out, device, progress)
