"""Pretrains an SSD's encoder on any imagery, read as `geodet run` reads it."""

import logging
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from geodet.errors import InputError, OutputError
from geodet.evaluation.settings import EvaluationSettings
from geodet.hrefs import is_remote
from geodet.imagery.delivery import open_delivery
from geodet.imagery.grid import Tiling, plan_tasks
from geodet.imagery.placement import UnreferencedError
from geodet.imagery.read import read_task
from geodet.imagery.scene import Scene
from geodet.inference.devices import choose_device
from geodet.inference.models import find_model
from geodet.labels.chips import Chip, fingerprint, save_chips
from geodet.labels.labelled import unlabelled
from geodet.labels.sites import folder_sites
from geodet.nets.spec import SsdSpec
from geodet.training.loop import Progress
from geodet.training.recipe import Recipe
from geodet.training.train import ENCODER, pretrain

log = logging.getLogger(__name__)
TILE_PX = 1024
MAX_TILES = 1000
"""Training holds its images in memory, so a larger delivery is sampled: at most 3 GB."""


def default_recipe() -> Recipe:
    """For the network of the shipped `ssd-cae`."""
    card = find_model("ssd-cae").card
    sizes = {"input_size": card.input_size, "crop": card.input_size, "resolution_m": card.resolution_m}
    schedule = {"optimiser": "muon", "learning_rate": 1e-3, "steps": 600}
    return Recipe.parse(
        {"name": "autoencoder", "network": card.network, "data": {".": 1}} | sizes | schedule, "ssd-cae"
    )


def _chips(scenes: list[Scene], resolution_m: float, seed: int) -> Iterator[Chip]:
    tiling = Tiling(resolution_m, TILE_PX, 0)
    tasks = [task for scene in scenes for task in plan_tasks(scene, tiling, side=1)]
    for number in np.random.default_rng(seed).permutation(len(tasks)):
        for image in read_task(tasks[number]):
            if not image.empty:
                yield image.pixels, unlabelled(Path())


def _scenes(settings: EvaluationSettings, resolution_m: float, scratch: Path) -> list[Scene]:
    """What a run would take, and plain pictures too. No result goes missing with a bad file, so it is left out."""
    delivery = open_delivery(settings.inputs, settings.scene_options)
    plain = [error for error in delivery.failed if isinstance(error, UnreferencedError) and not is_remote(error.where)]
    if not plain:
        delivery.require_scenes()
    for error in delivery.failed:
        if error not in plain:
            log.warning("Left out %s", error)
    images = [unlabelled(Path(error.where)) for error in plain]
    sites = folder_sites(images, settings.scene_options, settings.resolution, resolution_m, scratch)
    return delivery.scenes + [site.scene for site in sites]


def pretrain_on(settings: EvaluationSettings, recipe: Recipe, progress: Progress | None) -> Path:
    """Returns the encoder's file."""
    if not isinstance(recipe.network, SsdSpec) or recipe.resolution_m is None:
        raise InputError(recipe.name, "is not a recipe for an overhead SSD", "Set `network: {kind: ssd}`")
    if (settings.out / ENCODER).exists():
        raise OutputError(settings.out, "already holds an encoder", "Choose another --out, or delete the folder")
    device = choose_device(settings.device)
    with tempfile.TemporaryDirectory() as scratch:
        scenes = _scenes(settings, recipe.resolution_m, Path(scratch))
        folder = Path(scratch, "chips")
        saved = save_chips(islice(_chips(scenes, recipe.resolution_m, recipe.seed), MAX_TILES), [], folder).images
        if not saved:
            raise InputError(scenes[0].location, "shows no ground", "Give imagery with valid pixels")
        recipe = recipe.model_copy(update={"data_resolution_m": None, "training_data": fingerprint(folder)})
        return pretrain(recipe, saved, settings.out, device, progress)
