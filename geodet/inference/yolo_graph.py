"""Gives a YOLO's ONNX graph the input and the outputs of geodet's own detectors."""

from enum import Enum
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

_BOX = 4
_LAST_AXIS = 2
_PREFIX = "yolo/"


class Layout(Enum):
    """How the one output holds its boxes, which are in pixels."""

    COLUMNS = "YOLOv8 or YOLO11"
    """(batch, 4 + classes, n): centre, size, and a score for each class."""
    ROWS = "YOLOv5"
    """(batch, n, 5 + classes): centre, size, the chance of an object, and of each class given one."""
    CHOSEN = "end-to-end YOLO"
    """(batch, n, 6): corners, the best score and its class's number, for the boxes that the graph chose itself."""


def layout_of(graph: onnx.GraphProto, output_shape: tuple[int, ...], classes: int) -> Layout | None:
    operators = {node.op_type for node in graph.node}
    is_transformer = "GridSample" in operators  # RT-DETR's output looks like these, but counts in shares of the image.
    if len(output_shape) != 3 or is_transformer:
        return None
    _, rows, columns = output_shape
    if operators & {"NonMaxSuppression", "TopK"}:
        return Layout.CHOSEN if columns == _BOX + 2 else None
    if rows == _BOX + classes:
        return Layout.COLUMNS
    return Layout.ROWS if columns == _BOX + 1 + classes else None


class _Steps:
    """Nodes that are being added to a graph. Each method returns the name of its result."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []

    def add(self, operator: str, *inputs: str, name: str = "", **attributes: Any) -> str:
        name = name or f"geodet/{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def constant(self, value: Any, dtype: type = np.float32) -> str:
        return self.add("Constant", value=numpy_helper.from_array(np.array(value, dtype)))

    def columns(self, table: str, start: int, stop: int) -> str:
        bounds = [self.constant([number], np.int64) for number in (start, stop, _LAST_AXIS)]
        return self.add("Slice", table, *bounds)


def adapted(
    model: onnx.ModelProto, layout: Layout, classes: int, fixed_size: tuple[int, int] | None
) -> onnx.ModelProto:
    """From `pixels` to `boxes` and `scores`. A graph of a fixed height and width takes the largest square in them."""
    model = onnx.compose.add_prefix(model, _PREFIX)
    graph = model.graph
    source = image_inputs(graph)[0]
    steps = _Steps()
    _feed(steps, source, fixed_size)
    steps.nodes += graph.node
    _decode(steps, graph.output[0].name, layout, classes)

    sides = [min(fixed_size)] * 2 if fixed_size else ["height", "width"]
    pixels = helper.make_tensor_value_info("pixels", TensorProto.UINT8, [1 if fixed_size else "batch", *sides, 3])
    boxes = helper.make_tensor_value_info("boxes", TensorProto.FLOAT, ["batch", "n", _BOX])
    scores = helper.make_tensor_value_info("scores", TensorProto.FLOAT, ["batch", "n", classes])
    whole = helper.make_graph(steps.nodes, "detector", [pixels], [boxes, scores], graph.initializer)
    return helper.make_model(
        whole, opset_imports=model.opset_import, functions=model.functions, ir_version=model.ir_version
    )


def image_inputs(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    """Some exporters list the weights among the inputs too."""
    weights = {tensor.name for tensor in graph.initializer}
    return [value for value in graph.input if value.name not in weights]


def _feed(steps: _Steps, source: onnx.ValueInfoProto, fixed_size: tuple[int, int] | None) -> None:
    """A YOLO takes (batch, 3, height, width) RGB from 0 to 1."""
    planes = steps.add("Transpose", "pixels", perm=[0, 3, 1, 2])
    planes = steps.add("Div", steps.add("Cast", planes, to=TensorProto.FLOAT), steps.constant(255))
    if fixed_size and min(fixed_size) < max(fixed_size):
        at_ends = [0, 0, *(side - min(fixed_size) for side in fixed_size)]
        planes = steps.add("Pad", planes, steps.constant([0, 0, 0, 0, *at_ends], np.int64))
    steps.add("Cast", planes, to=source.type.tensor_type.elem_type, name=source.name)


def _decode(steps: _Steps, output: str, layout: Layout, classes: int) -> None:
    table = steps.add("Cast", output, to=TensorProto.FLOAT)
    if layout == Layout.COLUMNS:
        table = steps.add("Transpose", table, perm=[0, 2, 1])
    first_pair = steps.columns(table, 0, 2)
    second_pair = steps.columns(table, 2, _BOX)
    if layout == Layout.CHOSEN:
        corners = [first_pair, second_pair]
    else:
        half_size = steps.add("Div", second_pair, steps.constant(2))
        corners = [steps.add("Sub", first_pair, half_size), steps.add("Add", first_pair, half_size)]
    steps.add("Concat", *corners, axis=_LAST_AXIS, name="boxes")

    if layout == Layout.COLUMNS:
        steps.add("Identity", steps.columns(table, _BOX, _BOX + classes), name="scores")
        return
    if layout == Layout.ROWS:
        shares = steps.columns(table, _BOX + 1, _BOX + 1 + classes)
    else:
        is_class = steps.add("Equal", steps.columns(table, _BOX + 1, _BOX + 2), steps.constant(range(classes)))
        shares = steps.add("Cast", is_class, to=TensorProto.FLOAT)
    steps.add("Mul", steps.columns(table, _BOX, _BOX + 1), shares, name="scores")
