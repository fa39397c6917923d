"""Writes a detector as one ONNX file for other programs. It needs no torch."""

import onnx
from onnx.external_data_helper import ExternalDataInfo, uses_external_data

from geodet.inference.card import DETECTOR
from geodet.inference.graphs import prepare
from geodet.inference.models import Model

CARD_KEY = "card"


def to_onnx(model: Model) -> onnx.ModelProto:
    """The model's graph with its weights inside, its card in the metadata, and no 8-bit rounding."""
    graph = onnx.load(prepare(model)[DETECTOR], load_external_data=False)
    _embed(graph.graph, model.weights.read_bytes())
    if model.card.int8_ranges:
        _remove_roundings(graph.graph)
    onnx.helper.set_model_props(graph, {CARD_KEY: model.card.model_dump_json()})
    return graph


def _embed(graph: onnx.GraphProto, weights: bytes) -> None:
    """ONNX's own loader refuses a file that has several hard links, as uv installs them."""
    for tensor in filter(uses_external_data, graph.initializer):
        place = ExternalDataInfo(tensor)
        start = place.offset or 0
        tensor.raw_data = weights[start : start + (place.length or 0)]
        tensor.ClearField("external_data")
        tensor.ClearField("data_location")


def _remove_roundings(graph: onnx.GraphProto) -> None:
    for node in graph.node:
        if node.op_type in ("QuantizeLinear", "DequantizeLinear"):
            node.CopyFrom(onnx.helper.make_node("Identity", node.input[:1], node.output))
    used = {name for node in graph.node for name in node.input}
    for tensor in [tensor for tensor in graph.initializer if tensor.name not in used]:
        graph.initializer.remove(tensor)
