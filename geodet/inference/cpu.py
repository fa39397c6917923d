"""The CPU runtime: OpenVINO on a model's ONNX graph."""

import importlib
import queue
import sys
import threading
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from geodet.boxes import Boxes, Floats, Pixels
from geodet.inference.card import DETECTOR, ModelCard
from geodet.inference.graphs import prepare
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
    """An OpenVINO request, which one thread at a time may use."""
    core = import_openvino().Core()
    source = core.read_model(graph) if isinstance(graph, bytes) else graph
    return core.compile_model(source, "CPU", _options(threads)).create_infer_request()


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
        request = compile_graph(prepare(model)[name], threads)
        self._compiled = request.get_compiled_model().export_model().getvalue()
        self._idle.put(request)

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
