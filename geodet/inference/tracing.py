"""Turns a torch module into an ONNX graph that reads its large tensors from the model's weights file."""

import json
import logging
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from geodet.inference.card import ModelCard
from geodet.inference.int8 import round_activations, weight_steps
from geodet.inference.models import Model
from geodet.inference.signature import Side, Signature
from geodet.inference.weights import fold_batch_norms, load_network

OPSET = 18
_EXAMPLE_LENGTH = 2
"""Of the batch while tracing. torch takes a length of 1 for a constant."""


def trace(model: Model[ModelCard], name: str) -> onnx.ModelProto:
    """The graph of one of the model's networks. Folding batch norms and rounding weights are steps within it."""
    signature = model.card.signatures()[name]
    network = load_network(model).get_submodule(signature.module)
    gains = fold_batch_norms(network)
    int8 = round_activations(network, model.card.int8_ranges, signature.module)
    graph = _export(network, signature)
    stored = _stored_tensors(model.weights, signature.module)
    state = network.state_dict()
    for tensor in graph.graph.initializer:
        # The exporter may have folded something more into a tensor, which then stays in the graph.
        if tensor.name in stored and not np.array_equal(numpy_helper.to_array(tensor), state[tensor.name]):
            del stored[tensor.name]
    _read_from_file(graph.graph, stored, gains, int8)
    return graph


def _export(network: nn.Module, signature: Signature) -> onnx.ModelProto:
    free: dict[Side, Any] = {}
    lengths: dict[Side, int] = {}
    examples = []
    shapes = []
    for given in signature.inputs.values():
        shape = (Side("batch"), *given.shape)
        for side in shape:
            if isinstance(side, Side) and side not in free:
                dimension = torch.export.Dim(side.name)
                # Unequal, or torch would take them for one length.
                lengths[side] = side.multiple_of * (_EXAMPLE_LENGTH + 2 * len(free))
                free[side] = dimension if side.multiple_of == 1 else side.multiple_of * dimension
        example = [lengths[side] if isinstance(side, Side) else side for side in shape]
        examples.append(torch.zeros(example, dtype=getattr(torch, given.dtype)))
        shapes.append({axis: free[side] for axis, side in enumerate(shape) if isinstance(side, Side)})
    with _quiet():
        program = torch.onnx.export(
            network.eval(),
            tuple(examples),
            input_names=list(signature.inputs),
            output_names=signature.outputs,
            dynamic_shapes=tuple(shapes),
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    graph: onnx.ModelProto = program.model_proto
    # The exporter's notes hold stack traces, with the paths of this machine.
    del graph.graph.value_info[:]
    for part in (graph.graph, *graph.graph.node, *graph.graph.input, *graph.graph.output, *graph.graph.initializer):
        del part.metadata_props[:]
    return graph


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns of its own deprecations, and of each torchvision operator that it does not find."""
    log = logging.getLogger("torch.onnx")
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        log.setLevel(level)


def _stored_tensors(weights: Path, module: str) -> dict[str, TensorProto]:
    """References to the half-precision tensors of a safetensors file, by their names within `module`."""
    with weights.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        data_offset = file.tell()
    prefix = f"{module}." if module else ""
    stored = {}
    for key, entry in header.items():
        if key.startswith(prefix) and entry.get("dtype") == "F16":
            start, end = entry["data_offsets"]
            tensor = TensorProto(name=f"{key}/stored", data_type=TensorProto.FLOAT16, dims=entry["shape"])
            tensor.data_location = TensorProto.EXTERNAL
            for field, value in ("location", weights.name), ("offset", data_offset + start), ("length", end - start):
                tensor.external_data.add(key=field, value=str(value))
            stored[key.removeprefix(prefix)] = tensor
    return stored


def _read_from_file(
    graph: onnx.GraphProto, stored: Mapping[str, TensorProto], gains: Mapping[str, Tensor], int8: bool
) -> None:
    """Replace each tensor that the file holds by the steps that compute it, which a runtime does once, at load."""
    conv_weights = {node.input[1] for node in graph.node if node.op_type == "Conv"}
    constants = []
    nodes = []
    for tensor in graph.initializer:
        name = tensor.name
        if name not in stored:
            constants.append(tensor)
            continue
        steps: list[tuple[str, list[str], dict[str, Any]]] = [("Cast", [], {"to": TensorProto.FLOAT})]
        constants.append(stored[name])
        if name in gains:
            constants.append(numpy_helper.from_array(gains[name].view(-1, 1, 1, 1).numpy(), f"{name}/gain"))
            steps.append(("Mul", [f"{name}/gain"], {}))
        if int8 and name in conv_weights:
            step = weight_steps(numpy_helper.to_array(tensor))
            constants.append(numpy_helper.from_array(step, f"{name}/step"))
            constants.append(numpy_helper.from_array(np.zeros(len(step), np.int8), f"{name}/zero"))
            for operator in "QuantizeLinear", "DequantizeLinear":
                steps.append((operator, [f"{name}/step", f"{name}/zero"], {"axis": 0}))
        value = stored[name].name
        for number, (operator, others, attributes) in enumerate(steps, 1):
            result = name if number == len(steps) else f"{name}/{operator}"
            nodes.append(helper.make_node(operator, [value, *others], [result], **attributes))
            value = result
    linked = helper.make_graph([*nodes, *graph.node], graph.name, graph.input, graph.output, constants)
    graph.CopyFrom(linked)
