"""The CPU runtime: OpenVINO on a model's ONNX graph."""

import importlib
import queue
import sys
import threading
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from geodet.boxes import Boxes, Floats, Pixels
from geodet.disk import read_cached, write_cached
from geodet.inference.card import DETECTOR, ModelCard
from geodet.inference.graphs import cache_folder, prepare
from geodet.inference.models import Model
from geodet.inference.signature import Arrays

_TELEMETRY = "openvino_telemetry"
_importing = threading.Lock()


def import_openvino() -> ModuleType:
    """OpenVINO reports its own import over the network, unless its telemetry package is hidden meanwhile."""
    with _importing:
        telemetry = sys.modules.get(_TELEMETRY)
        sys.modules[_TELEMETRY] = None  # type: ignore[assignment]
        try:
            return importlib.import_module("openvino")
        finally:
            del sys.modules[_TELEMETRY]
            if telemetry:
                sys.modules[_TELEMETRY] = telemetry


def compile_graph(graph: Path | bytes, threads: int) -> Any:
    core = import_openvino().Core()
    source = core.read_model(graph) if isinstance(graph, bytes) else graph
    return core.compile_model(source, "CPU", _options(threads))


def _load(model: Model[ModelCard], name: str, threads: int) -> tuple[bytes, Any]:
    """A compiled network, and a request for it. Only the shipped models are cached, so the cache stays small."""
    graph = prepare(model)[name]
    path = cache_folder(model.card) / f"{name}.compiled"
    origin = graph.read_bytes(), import_openvino().__version__, _options(1)
    if cached := read_cached(path, origin):
        with suppress(RuntimeError):  # It was compiled for another kind of CPU, as in a shared home folder.
            return cached, _request(cached, threads)
    compiled = compile_graph(graph, threads=1).export_model().getvalue()
    if model.shipped:
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
        write_cached(path, compiled, origin)
    return compiled, _request(compiled, threads)


def _request(compiled: bytes, threads: int) -> Any:
    """This takes a tenth of the time of compiling again."""
    return import_openvino().Core().import_model(compiled, "CPU", _options(threads)).create_infer_request()


def _options(threads: int) -> dict[str, object]:
    return {
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_CPU_PINNING": False,  # Or every worker would take the first core.
        "INFERENCE_PRECISION_HINT": "f32",  # The default, bfloat16 on newer CPUs, moves boxes by pixels.
    }


class CpuNetwork:
    """One network of a model. `threads` is how many cores a single call uses."""

    def __init__(self, model: Model[ModelCard], name: str, threads: int) -> None:
        self._outputs = model.card.signatures()[name].outputs
        self._threads = threads
        self._idle: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._compiled, request = _load(model, name, threads)
        self._idle.put(request)

    def __call__(self, inputs: Arrays) -> Arrays:
        """Threads that call at once each get a compiled copy, since one copy would make them take turns."""
        try:
            request = self._idle.get_nowait()
        except queue.Empty:
            request = _request(self._compiled, self._threads)
        results = request.infer(dict(inputs), share_inputs=True)
        outputs = {name: results[name] for name in self._outputs}
        self._idle.put(request)
        return outputs


class CpuRuntime:
    """A detector's network, on one image at a time."""

    batch_size = 1

    def __init__(self, model: Model, threads: int) -> None:
        self._network = CpuNetwork(model, DETECTOR, threads)

    def __call__(self, images: list[Pixels], floor: float) -> list[Boxes]:
        outputs = (self._network({"pixels": image[None]}) for image in images)
        return [_candidates(output["boxes"][0], output["scores"][0], floor) for output in outputs]


def _candidates(boxes: Floats, scores: Floats, floor: float) -> Boxes:
    rows = np.unique(np.flatnonzero(scores >= floor) // scores.shape[1])
    return Boxes(boxes[rows], scores[rows].max(1), scores[rows].argmax(1))
