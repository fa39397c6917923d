"""The YOLOs here are a few nodes in each layout, which find 32 px cells that are painted red or green."""

import sys

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from typer.testing import CliRunner

from geodet.cli.app import app
from geodet.errors import DeviceError, GeodetError, ModelError
from geodet.inference.detector import Detector
from geodet.inference.devices import choose_device
from geodet.inference.export import to_onnx
from geodet.inference.graphs import model_files
from geodet.inference.importing import ImportOptions, import_model
from geodet.inference.models import find_model
from tests.inference.drawn import town_pixels

CELL = 32
NAMES = {"names": "{0: 'gone', 1: 'fine'}", "imgsz": "[96, 96]", "stride": "32"}
HALF_METRE = ImportOptions(0.5)


def yolo(layout="v8", size=(96, 96), *, dynamic=False, half=False, batch=1, unit=1, gain=1, metadata=NAMES):
    rows, columns = (np.indices(np.array(size) // CELL).reshape(2, 1, 1, -1) + 0.5) * CELL
    sides = np.full_like(rows, 20)
    constants = {
        "centres": np.hstack([columns, rows, sides, sides]) / unit,
        "corners": np.hstack([columns - 10, rows - 10, columns + 10, rows + 10]),
        "objectness": np.full_like(rows, 0.5),
        "gain": np.array(gain),
    }
    tensors = [numpy_helper.from_array(value.astype(np.float32), name) for name, value in constants.items()]
    integers = {"flat": [1, 3, -1], "red_and_green": [0, 1], "k": [1]}
    tensors += [numpy_helper.from_array(np.array(value), name) for name, value in integers.items()]
    node = helper.make_node
    nodes = [
        node("Cast", ["images"], ["floats"], to=TensorProto.FLOAT),
        node("AveragePool", ["floats"], ["cells"], kernel_shape=[CELL] * 2, strides=[CELL] * 2),
        node("Reshape", ["cells", "flat"], ["bands"]),
        node("Gather", ["bands", "red_and_green"], ["paint"], axis=1),
        node("Mul", ["paint", "gain"], ["scores"]),
    ]
    if layout == "v8":
        nodes += [node("Concat", ["centres", "scores"], ["table"], axis=1)]
    elif layout == "v5":
        nodes += [node("Concat", ["centres", "objectness", "scores"], ["columns"], axis=1)]
    else:
        nodes += [
            node("TopK", ["scores", "k"], ["best", "number"], axis=1),
            node("Cast", ["number"], ["label"], to=TensorProto.FLOAT),
            node("Concat", ["corners", "best", "label"], ["columns"], axis=1),
        ]
    if layout != "v8":
        nodes += [node("Transpose", ["columns"], ["table"], perm=[0, 2, 1])]
    kind = TensorProto.FLOAT16 if half else TensorProto.FLOAT
    nodes += [node("Cast", ["table"], ["output0"], to=kind)]
    images = helper.make_tensor_value_info("images", kind, ["b", 3, "h", "w"] if dynamic else [batch, 3, *size])
    graph = helper.make_graph(nodes, "yolo", [images], [helper.make_tensor_value_info("output0", kind, None)], tensors)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 12)], ir_version=8)
    helper.set_model_props(model, metadata)
    return model


def imported(folder, graph, options=HALF_METRE):
    (folder / "a.onnx").write_bytes(graph if isinstance(graph, bytes) else graph.SerializeToString())
    return find_model(import_model(folder / "a.onnx", folder / "mine", options).folder)


@pytest.mark.parametrize(
    ("graph", "objectness"),
    [
        (yolo(), 1),
        (yolo(dynamic=True), 1),
        (yolo(half=True), 1),
        (yolo(size=(96, 160)), 1),
        (yolo("v5", metadata={"names": "['gone', 'fine']"}), 0.5),
        (yolo("end-to-end"), 1),
    ],
)
def test_every_layout_gives_the_painted_boxes(tmp_path, graph, objectness):
    image = np.zeros((93, 96, 3), np.uint8)
    image[:32, 64:, 0] = 255
    image[32:64, :32, 1] = 204
    (found,) = Detector(imported(tmp_path, graph)).detect([image])
    np.testing.assert_allclose(found.xyxy, [[70, 6, 90, 26], [6, 38, 26, 58]], atol=0.01)
    np.testing.assert_allclose(found.score, np.array([1, 0.8]) * objectness, atol=0.001)
    assert found.label.tolist() == [0, 1]


def with_masks():
    graph = yolo()
    graph.graph.output.append(helper.make_tensor_value_info("cells", TensorProto.FLOAT, None))
    return graph


@pytest.mark.parametrize(
    ("graph", "options", "message"),
    [
        (b"", HALF_METRE, "is not a whole ONNX file"),
        (b"PK\x03\x04 a zip, as torch saves", HALF_METRE, "is not a whole ONNX file"),
        (yolo().SerializeToString()[:300], HALF_METRE, "is not a whole ONNX file"),
        *((yolo(metadata=NAMES | {"task": task}), HALF_METRE, f"`{task}`") for task in ("segment", "pose", "obb")),
        (with_masks(), HALF_METRE, r"gives \(1, 6, 9\) and \(1, 3, 3, 3\)"),
        (yolo(), ImportOptions(0.5, classes=["one"]), "not a YOLO's boxes for 1 classes"),
        (yolo(metadata={}), HALF_METRE, "no class names"),
        (yolo(metadata={"names": "['a', 'A']"}), HALF_METRE, "repeated class names"),
        (yolo(batch=4), HALF_METRE, "batch=1"),
        (yolo(unit=96), HALF_METRE, "not in pixels"),
        (yolo(gain=-9), HALF_METRE, "not from 0 to 1"),
        (yolo(), ImportOptions(), "needs --resolution"),
        (yolo(), ImportOptions(50), "metres per pixel"),
        (yolo(), ImportOptions(0.5, severity=["fine", "goen"]), "`goen` is not a class"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_anything_else_is_refused_and_nothing_is_written(tmp_path, graph, options, message):
    with pytest.raises(GeodetError, match=message):
        imported(tmp_path, graph, options)
    assert not (tmp_path / "mine").exists()


def test_the_command_needs_no_torch_orders_the_classes_and_overwrites_no_model(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.chdir(tmp_path)
    onnx.save(yolo(metadata={}), "a.onnx")
    words = ["import", "a.onnx", "--resolution", "0.3", "--to", "mine", "--classes", "x, y", "--severity", "y,x"]
    assert CliRunner().invoke(app, words).exit_code == 0
    model = find_model("mine")
    assert (model.card.resolution_m, model.card.legend.worst_first) == (0.3, ["x"])
    assert sorted(model_files(model)) == ["card.json", "detector.onnx"]
    assert CliRunner().invoke(app, ["models", "mine", "--stac", "catalog"]).exit_code == 0
    assert "already holds a model" in str(CliRunner().invoke(app, words).exception)


def test_an_imported_model_runs_on_the_cpu_and_is_not_trained(tmp_path, monkeypatch):
    monkeypatch.setattr("geodet.inference.devices.cuda_devices", lambda: ["0"])
    card = imported(tmp_path, yolo()).card
    assert choose_device("auto", card) == "cpu"
    with pytest.raises(DeviceError, match="CPU only"):
        choose_device("cuda", card)
    with pytest.raises(ModelError, match="cannot train it"):
        card.build()


@pytest.mark.parametrize("name", ["la-yolov5", "ssd-cae"])
def test_geodets_own_export_comes_back_with_the_same_boxes(tmp_path, name):
    model = find_model(name)
    again = imported(tmp_path, to_onnx(model), ImportOptions())
    (expected,), (found,) = (Detector(each).detect([town_pixels(290, 280)], 0.05) for each in (model, again))
    assert len(expected)
    np.testing.assert_allclose(found.xyxy, expected.xyxy, atol=0.01)
    np.testing.assert_allclose(found.score, expected.score, atol=0.001)
    assert (again.card.thresholds, again.card.licence) == (model.card.thresholds, model.card.licence)
