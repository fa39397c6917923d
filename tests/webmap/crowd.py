"""A small scene that holds very many painted buildings, and a detector of a few nodes that finds each of them."""

import numpy as np
import onnx
from onnx import numpy_helper

from geodet.inference.importing import ImportOptions, import_model
from tests.pipeline.painted import paint, save

CELL = 8  # Each building has a square of so many pixels to itself.
TILE = 512
GRAPH = f"""
<ir_version: 8, opset_import: ["": 12], metadata_props: ["names": "{{0: 'damaged'}}", "imgsz": "[{TILE}, {TILE}]"]>
redness (float[1, 3, {TILE}, {TILE}] images) => (float[1, 5, {(TILE // CELL) ** 2}] output0)
<int64[3] flat = {{1, 3, -1}}> {{
    brightest = MaxPool <kernel_shape = [{CELL}, {CELL}], strides = [{CELL}, {CELL}]> (images)
    cells = Reshape (brightest, flat)
    red, green, blue = Split <axis = 1> (cells)
    scores = Sub (red, green)
    output0 = Concat <axis = 1> (boxes, scores)
}}
"""


def crowd_model(folder):
    rows, columns = (np.indices((TILE // CELL,) * 2).reshape(2, 1, 1, -1) + 0.5) * CELL
    sides = np.full_like(rows, CELL - 2)
    boxes = np.hstack([columns, rows, sides, sides]).astype(np.float32)
    model = onnx.parser.parse_model(GRAPH)
    model.graph.initializer.append(numpy_helper.from_array(boxes, "boxes"))
    onnx.save(model, folder / "crowd.onnx")
    return import_model(folder / "crowd.onnx", folder / "crowd", ImportOptions(0.5)).folder


def crowd_scene(path, buildings, across=376):
    rows, columns = np.divmod(np.arange(buildings), across)
    corners = np.column_stack([columns, rows, columns, rows]) * CELL
    return save(path, paint(corners + np.array([2, 2, CELL - 2, CELL - 2]), across * CELL))
