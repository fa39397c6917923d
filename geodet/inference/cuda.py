"""The CUDA runtime: batches in half precision, channels last, through pinned memory and CUDA graphs."""

import threading
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from geodet.boxes import Boxes, Pixels
from geodet.errors import DeviceError
from geodet.inference.card import DETECTOR, ModelCard
from geodet.inference.models import Model
from geodet.inference.signature import Arrays
from geodet.inference.weights import fold_batch_norms, load_network

BATCH_PIXELS = 2**24
"""Sixteen 1024 px tiles, which keep a large GPU busy."""
MAX_TILES = 64
MAX_BATCH = 256
RECORD_AFTER = 3
"""Recording a CUDA graph costs a few calls' time and holds memory, so only shapes that recur get one."""
MAX_RECORDINGS = 16

Result = TypeVar("Result")
Examples = Sequence[NDArray[Any]] | NDArray[Any]
Shapes = tuple[torch.Size, ...]


class _Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    outputs: list[Tensor]


class CudaNetwork:
    """One network of a model. It takes any number of examples, and halves its batch when memory runs out."""

    def __init__(self, model: Model[ModelCard], name: str, batch_size: int = MAX_BATCH) -> None:
        self._signature = model.card.signatures()[name]
        network = load_network(model).get_submodule(self._signature.module)
        fold_batch_norms(network)
        self._network = network.to("cuda", memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.batch_size = batch_size
        self._lock = threading.Lock()
        self._calls: Counter[Shapes] = Counter()
        self._recordings: dict[Shapes, _Recording] = {}

    def __call__(self, inputs: Arrays) -> Arrays:
        batches = self.in_batches(inputs, lambda outputs: [output.float().cpu().numpy() for output in outputs])
        parts = zip(*batches, strict=True)
        return {name: np.concatenate(part) for name, part in zip(self._signature.outputs, parts, strict=True)}

    def in_batches(self, inputs: Mapping[str, Examples], fetch: Callable[[list[Tensor]], Result]) -> list[Result]:
        """`fetch` copies what is wanted of each batch's outputs off the GPU, where the next batch overwrites them."""
        columns = [inputs[name] for name in self._signature.inputs]
        results = []
        done = 0
        while size := min(self.batch_size, len(columns[0]) - done):
            batch = [_pinned(column[done : done + size]) for column in columns]
            with self._lock:
                try:
                    results.append(fetch(self._replay(batch)))
                    done += size
                except torch.OutOfMemoryError:
                    if size == 1:
                        fix = "Free it, or use --device cpu"
                        raise DeviceError("GPU", "has no memory for one image", fix) from None
                    self.batch_size = size // 2
                    self._recordings.clear()
        return results

    def _forward(self, inputs: list[Tensor]) -> list[Tensor]:
        with torch.autocast("cuda", torch.float16, cache_enabled=False):
            outputs = self._network(*inputs)
        return [outputs] if isinstance(outputs, Tensor) else list(outputs)

    def _replay(self, batch: list[Tensor]) -> list[Tensor]:
        shapes = tuple(tensor.shape for tensor in batch)
        self._calls[shapes] += 1
        if shapes not in self._recordings:
            if self._calls[shapes] < RECORD_AFTER or len(self._recordings) == MAX_RECORDINGS:
                return self._forward([tensor.cuda(non_blocking=True) for tensor in batch])
            self._recordings[shapes] = self._record([tensor.cuda() for tensor in batch])
        recording = self._recordings[shapes]
        for target, tensor in zip(recording.inputs, batch, strict=True):
            target.copy_(tensor, non_blocking=True)
        recording.graph.replay()
        return recording.outputs

    def _record(self, inputs: list[Tensor]) -> _Recording:
        self._forward(inputs)  # This thread's libraries must be set up before recording.
        graph = torch.cuda.CUDAGraph()
        pool = next((other.graph.pool() for other in self._recordings.values()), None)
        with torch.cuda.graph(graph, pool, capture_error_mode="thread_local"):
            outputs = self._forward(inputs)
        return _Recording(graph, inputs, outputs)


def _pinned(examples: Examples) -> Tensor:
    first = examples[0]
    tensor = torch.empty((len(examples), *first.shape), dtype=getattr(torch, first.dtype.name), pin_memory=True)
    np.stack(list(examples), out=tensor.numpy())
    return tensor


class CudaRuntime:
    """A detector's network. Heads decode in float32, so boxes lose no precision, and only candidates leave the GPU."""

    def __init__(self, model: Model) -> None:
        tiles = min(MAX_TILES, max(1, BATCH_PIXELS // model.card.input_size**2))
        self._network = CudaNetwork(model, DETECTOR, tiles)

    @property
    def batch_size(self) -> int:
        return self._network.batch_size

    def __call__(self, images: list[Pixels], floor: float) -> list[Boxes]:
        batches = self._network.in_batches({"pixels": images}, lambda outputs: _candidates(outputs, floor))
        return [boxes for batch in batches for boxes in batch]


def _candidates(outputs: list[Tensor], floor: float) -> list[Boxes]:
    boxes, scores = outputs
    best = torch.cat([boxes, *scores.max(-1, keepdim=True)], -1)
    kept = best[..., 4] >= floor
    rows = best[kept].cpu().numpy()
    ends = kept.sum(1).cumsum(0).tolist()
    return [Boxes(part[:, :4], part[:, 4], part[:, 5].astype(np.int64)) for part in np.split(rows, ends[:-1])]
