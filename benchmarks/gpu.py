"""The CUDA runtime against eager torch on one tile at a time. Needs no geospatial library."""

import numpy as np
from PIL import Image

from benchmarks.timing import seconds
from geodet.inference.devices import cuda_devices
from geodet.inference.models import find_model, shipped_names

FLOOR = 0.2


def _compare(model, tiles):
    import torch

    from geodet.inference.cuda import CudaRuntime
    from geodet.inference.weights import load_network

    network, runtime = load_network(model).cuda(), CudaRuntime(model)

    def eager():
        for tile in tiles:
            boxes, scores = network(torch.from_numpy(tile)[None].cuda())
            kept = scores.amax(-1) >= FLOOR
            boxes[kept].cpu(), scores[kept].cpu()

    slow, fast = (min(seconds(work) for _ in range(4)) for work in (eager, lambda: runtime(tiles, FLOOR)))
    return {"eager, tiles/s": len(tiles) / slow, "runtime, tiles/s": len(tiles) / fast, "ratio": slow / fast}


def measure(work, data, quick):
    if not cuda_devices():
        return {}
    scenes = [np.asarray(Image.open(path)) for path in sorted((data / "xbd/val").glob("*.tif"))[:16]]
    figures = {}
    for model in map(find_model, shipped_names()):
        side = model.card.input_size
        tiles = [scene[:side, :side].copy() for scene in scenes] * (1 if quick else 4)
        figures |= {f"{model.card.name} at {side} px: {label}": x for label, x in _compare(model, tiles).items()}
    return figures
