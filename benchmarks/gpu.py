"""A whole run on the GPU, and the CUDA runtime against eager torch, which needs no geospatial library."""

from importlib.util import find_spec

import numpy as np
from PIL import Image

from benchmarks.scenes import QUICK_SIZE, big_scene, run
from benchmarks.timing import seconds
from geodet.inference.devices import cuda_devices
from geodet.inference.models import find_model, shipped_names

FLOOR = 0.2


def _compare(model, tiles):
    import torch

    from geodet.inference.cuda import CudaRuntime
    from geodet.inference.weights import load_network

    network = load_network(model).cuda()
    runtime = CudaRuntime(model)

    def eager():
        for tile in tiles:
            boxes, scores = network(torch.from_numpy(tile)[None].cuda())
            kept = scores.amax(-1) >= FLOOR
            boxes[kept].cpu()
            scores[kept].cpu()

    slow = min(seconds(eager) for _ in range(4))
    fast = min(seconds(lambda: runtime(tiles, FLOOR)) for _ in range(4))
    return {"eager, tiles/s": len(tiles) / slow, "runtime, tiles/s": len(tiles) / fast, "ratio": slow / fast}


def _whole_run(scene):
    from benchmarks.networks import tile_grid

    cost = run(scene, "--device", "cuda", times=1)
    return {"a whole run with grading, tiles/s": len(tile_grid(scene)) / cost.seconds}


def measure(work, data, quick):
    if not cuda_devices():
        return {}
    scenes = [np.asarray(Image.open(path)) for path in sorted((data / "xbd/val").glob("*.tif"))[:16]]
    figures = {}
    for model in map(find_model, shipped_names()):
        side = model.card.input_size
        tiles = [scene[:side, :side].copy() for scene in scenes] * (1 if quick else 4)
        figures |= {f"{model.card.name} at {side} px: {label}": x for label, x in _compare(model, tiles).items()}
    if find_spec("rasterio"):
        figures |= _whole_run(big_scene(work, data, QUICK_SIZE if quick else 59000))
    return figures
