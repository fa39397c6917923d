"""Exports a model as ONNX."""

import io
import warnings

import torch

from geodet.inference.int8 import quantise
from geodet.inference.models import Model
from geodet.inference.weights import fold_batch_norms, load_network
from geodet.nets.spec import YoloSpec


def to_onnx(model: Model, int8: bool = False) -> bytes:
    """A graph from `pixels` (batch, h, w, 3; uint8) to `boxes` (batch, n, 4) and raw `scores` (batch, n, classes).

    Boxes are not yet suppressed. With `int8`, a model whose card has the ranges for it is quantised.
    """
    network, spec, graph = load_network(model), model.card.network, io.BytesIO()
    fold_batch_norms(network)
    if int8 and model.card.int8_ranges:
        quantise(network, model.card.int8_ranges)
    sides = {1: "height", 2: "width"} if isinstance(spec, YoloSpec) else {}
    outputs = {name: {0: "batch", 1: "n"} for name in ("boxes", "scores")}
    # The tracing exporter warns that it is the older one, but takes a fraction of the newer one's time.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network,
            (torch.zeros(1, spec.padded(64), spec.padded(96), 3, dtype=torch.uint8),),
            graph,  # type: ignore[arg-type]
            input_names=["pixels"],
            output_names=list(outputs),
            dynamic_axes={"pixels": {0: "batch", **sides}, **outputs},
            opset_version=17,
            dynamo=False,
        )
    return graph.getvalue()
