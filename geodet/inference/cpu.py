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


def _compiled(model: Model[ModelCard], name: str) -> bytes:
    """Only the shipped models are cached, so that the cache does not grow with every model that is trained."""
    graph = prepare(model)[name]
    if not model.shipped:
        return _exported(graph)
    openvino = import_openvino()
    core = openvino.Core()
    cpu = [core.get_property("CPU", key) for key in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")]
    origin = graph.read_bytes(), openvino.__version__, cpu, _options(1)
    path = cache_folder(model.card) / f"{name}.compiled"
    compiled = read_cached(path, origin)
    if compiled is None:
        compiled = _exported(graph)
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
        write_cached(path, compiled, origin)
    return compiled


def _exported(graph: Path) -> bytes:
    return bytes(compile_graph(graph, threads=1).export_model().getvalue())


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
        self._compiled = _compiled(model, name)
        self._idle.put(self._copy())

    def __call__(self, inputs: Arrays) -> Arrays:
        """Threads that call at once each get a compiled copy, since one copy would make them take turns."""
        try:
            request = self._idle.get_nowait()
        except queue.Empty:
            request = self._copy()
        results = request.infer(dict(inputs), share_inputs=True)
        outputs = {name: results[name] for name in self._outputs}
        self._idle.put(request)
        return outputs

    def _copy(self) -> Any:
        """This takes a tenth of the time of compiling again."""
        core = import_openvino().Core()
        return core.import_model(self._compiled, "CPU", _options(self._threads)).create_infer_request()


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
