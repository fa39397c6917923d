"""A small scene that holds very many painted buildings, and a detector of a few nodes that finds each of them."""

import numpy as np
import onnx
from onnx import numpy_helper

from geodet.inference.importing import ImportOptions, import_model
from tests.pipeline.painted import paint, save

CELL = 8  # Each building is one red pixel, in a square of this side that it has to itself.
SIDE = 6  # Of the box around it.
TILE = 512
GRAPH = f"""
<ir_version: 8, opset_import: ["": 12], metadata_props: ["names": "{{0: 'damaged'}}", "imgsz": "[{TILE}, {TILE}]"]>
marked (float[1, 3, {TILE}, {TILE}] images) => (float[1, 5, {(TILE // CELL) ** 2}] output0)
<int64[3] flat = {{1, 5, -1}}, int64[1] first = {{0}}, float bright = {{0.85}}> {{
    red = Gather <axis = 1> (images, first)
    is_marked = Greater (red, bright)
    marks = Cast <to = 1> (is_marked)
    in_cells = Conv <strides = [{CELL}, {CELL}]> (marks, mark_in_cell)
    table = Reshape (in_cells, flat)
    output0 = Add (table, cells)
}}
"""


def crowd_model(folder):
    """Its rows are x, y, width, height and score: the cell's corner, plus what the cell's mark adds."""
    ones = np.ones((CELL, CELL))
    down, across = np.indices((CELL, CELL)) + 0.5
    mark_in_cell = np.stack([across, down, SIDE * ones, SIDE * ones, 0.9 * ones])[:, None]
    tops, lefts = np.indices((TILE // CELL,) * 2).reshape(2, -1) * CELL
    cells = np.vstack([lefts, tops, np.zeros((3, len(tops)))])[None]
    model = onnx.parser.parse_model(GRAPH)
    for name, values in (("mark_in_cell", mark_in_cell), ("cells", cells)):
        model.graph.initializer.append(numpy_helper.from_array(values.astype(np.float32), name))
    onnx.save(model, folder / "crowd.onnx")
    return import_model(folder / "crowd.onnx", folder / "crowd", ImportOptions(0.5)).folder


def crowd_scene(path, buildings, across=376):
    rows, columns = np.divmod(np.arange(buildings), across)
    corners = np.column_stack([columns, rows, columns, rows]) * CELL
    return save(path, paint(corners + np.array([4, 4, 5, 5]), across * CELL))
