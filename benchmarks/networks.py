"""What the default networks alone take on a scene, warmed up and on every core: the floor of a run's time."""

import statistics
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import geodet
from benchmarks.timing import seconds
from geodet.cores import cpu_cores
from geodet.detect.tiles import OVERLAP_M
from geodet.imagery.delivery import open_delivery
from geodet.imagery.grid import Tiling, plan_grid
from geodet.imagery.scene import SceneOptions
from geodet.inference.card import DETECTOR
from geodet.inference.cpu import CpuNetwork
from geodet.inference.grader import BATCHES
from geodet.inference.grader_card import CLOSE, GLANCE
from geodet.inference.models import DEFAULT, find_grader, find_model, shipped_names
from geodet.nets.spec import EMBEDDING
from geodet.publish.embeddings import read_embeddings


def tile_grid(scene):
    card = find_model(DEFAULT["overhead"]).card
    (opened,) = open_delivery([str(scene)], SceneOptions()).scenes
    return plan_grid(opened, Tiling(card.resolution_m, card.input_size, OVERLAP_M))


def detector_alone(scene):
    model = find_model(DEFAULT["overhead"])
    grid = tile_grid(scene)
    padded = model.card.network.padded
    pixels = np.ones((1, padded(grid.y.side), padded(grid.x.side), 3), np.uint8)
    return _calls(CpuNetwork(model, DETECTOR, 1), {"pixels": pixels}, len(grid))


def grader_alone(scene):
    """It leaves out the few candidates that the grader drops, and so errs towards too little."""
    with tempfile.TemporaryDirectory() as out:
        buildings = geodet.run(scene, out=out, device="cpu")
        embeddings, _ = read_embeddings(Path(buildings.attrs["folder"]), buildings["building_id"], buildings["scene"])
    chips = {GLANCE: len(embeddings), CLOSE: embeddings[:, EMBEDDING:].any(axis=1).sum()}
    model = find_grader(shipped_names("grader")[0])
    batch = BATCHES["cpu"][-1]
    total = 0
    for name, signature in model.card.signatures().items():
        inputs = {key: np.ones((batch, *given.shape), given.dtype) for key, given in signature.inputs.items()}
        total += _calls(CpuNetwork(model, name, 1), inputs, chips[name] // batch)
    return total


def _calls(network, inputs, count):
    with ThreadPoolExecutor(cpu_cores()) as pool:

        def call(times):
            list(pool.map(network, [inputs] * times))

        call(2 * cpu_cores())
        return statistics.median(seconds(lambda: call(count)) for _ in range(3))
