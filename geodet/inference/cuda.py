"""The CUDA runtime: batches in half precision, channels last, through pinned memory and CUDA graphs."""

import threading
from collections import Counter

import numpy as np
import torch
from torch import Tensor

from geodet.boxes import Boxes, Pixels
from geodet.errors import DeviceError
from geodet.inference.models import Model
from geodet.inference.weights import fold_batch_norms, load_network

BATCH_PIXELS = 2**24
"""Sixteen 1024 px tiles, which keep a large GPU busy."""
RECORD_AFTER, MAX_GRAPHS = 3, 16
"""Recording a graph costs a few calls' time and holds memory, so only shapes that recur get one."""


class CudaRuntime:
    def __init__(self, model: Model) -> None:
        network = load_network(model)
        fold_batch_norms(network)
        self._network = network.to("cuda", memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.batch_size = min(64, max(1, BATCH_PIXELS // model.card.input_size**2))
        self._lock = threading.Lock()
        self._calls: Counter[torch.Size] = Counter()
        self._graphs: dict[torch.Size, tuple[torch.cuda.CUDAGraph, Tensor, Tensor]] = {}

    def _forward(self, pixels: Tensor) -> Tensor:
        """(batch, n, 6): box, best score and its class. Heads decode in float32, so boxes lose no precision."""
        with torch.autocast("cuda", torch.float16, cache_enabled=False):
            boxes, scores = self._network(pixels)
        return torch.cat([boxes, *scores.max(-1, keepdim=True)], -1)

    def _replay(self, pixels: Tensor) -> Tensor:
        shape = pixels.shape
        self._calls[shape] += 1
        if shape not in self._graphs:
            if self._calls[shape] < RECORD_AFTER or len(self._graphs) == MAX_GRAPHS:
                return self._forward(pixels.cuda(non_blocking=True))
            graph, source = torch.cuda.CUDAGraph(), pixels.cuda()
            self._forward(source)  # This thread's libraries must be set up before recording.
            pool = next((other.pool() for other, _, _ in self._graphs.values()), None)
            with torch.cuda.graph(graph, pool, capture_error_mode="thread_local"):
                result = self._forward(source)
            self._graphs[shape] = graph, source, result
        graph, source, result = self._graphs[shape]
        source.copy_(pixels, non_blocking=True)
        graph.replay()
        return result

    def _batch(self, images: list[Pixels], floor: float) -> list[Boxes]:
        pixels = torch.empty((len(images), *images[0].shape), dtype=torch.uint8, pin_memory=True)
        np.stack(images, out=pixels.numpy())
        with self._lock:
            result = self._replay(pixels)
            kept = result[..., 4] >= floor
            rows, ends = result[kept].cpu().numpy(), kept.sum(1).cumsum(0).tolist()
        return [Boxes(part[:, :4], part[:, 4], part[:, 5].astype(np.int64)) for part in np.split(rows, ends[:-1])]

    def __call__(self, images: list[Pixels], floor: float) -> list[Boxes]:
        found: list[Boxes] = []
        while batch := images[len(found) : len(found) + self.batch_size]:
            try:
                found += self._batch(batch, floor)
            except torch.OutOfMemoryError:
                if len(batch) == 1:
                    raise DeviceError("GPU", "has no memory for one tile", "Free it, or use --device cpu") from None
                with self._lock:
                    self.batch_size = len(batch) // 2
                    self._graphs.clear()
        return found
