"""The CPU runtime: OpenVINO on the cached ONNX graph."""

import queue
import sys
from typing import Any

import numpy as np

from geodet.boxes import Boxes, Floats, Pixels
from geodet.inference.graph_cache import prepare
from geodet.inference.models import Model

# OpenVINO reports its own import over the network if it can import its telemetry package, and skips that if it cannot.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
import openvino  # noqa: E402


def _candidates(boxes: Floats, scores: Floats, floor: float) -> Boxes:
    rows = np.unique(np.flatnonzero(scores >= floor) // scores.shape[1])
    return Boxes(boxes[rows], scores[rows].max(1), scores[rows].argmax(1))


class CpuRuntime:
    batch_size = 1

    def __init__(self, model: Model, threads: int) -> None:
        self._graph = prepare(model)
        self._options = {
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_CPU_PINNING": False,  # Or every worker would take the first core.
            "INFERENCE_PRECISION_HINT": "f32",  # The default, bfloat16 on newer CPUs, moves boxes by pixels.
        }
        self._idle: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._idle.put(self._compile())

    def _compile(self) -> Any:
        return openvino.Core().compile_model(self._graph, "CPU", self._options).create_infer_request()

    def __call__(self, images: list[Pixels], floor: float) -> list[Boxes]:
        """Threads that call at once each get a compiled copy, since one copy would make them take turns."""
        try:
            request = self._idle.get_nowait()
        except queue.Empty:
            request = self._compile()
        found = []
        for image in images:
            outputs = request.infer([image[None]], share_inputs=True, share_outputs=True)
            found.append(_candidates(outputs["boxes"][0], outputs["scores"][0], floor))
        self._idle.put(request)
        return found
