"""Makes a model folder of someone's ONNX detector: geodet's own export, or a YOLO in Ultralytics' layouts."""

import ast
import hashlib
import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from geodet.classes import spelling_key, stated_classes
from geodet.errors import InputError, OutputError, writing
from geodet.inference.calibration import IDENTITY
from geodet.inference.card import DETECTOR, Card, ImportedSpec
from geodet.inference.cpu import compile_graph
from geodet.inference.export import CARD_KEY
from geodet.inference.models import CARD, Model, write_card
from geodet.inference.yolo_graph import Layout, adapted, image_inputs, layout_of
from geodet.nets.spec import SsdSpec

log = logging.getLogger(__name__)
YOLO_THRESHOLD = 0.25
"""The score from which YOLOs are commonly taken to report."""
YOLO_SIDE = 640
YOLO_GREY = 114
OLDEST_OPSET = 11
RESOLUTION_RANGE = (0.01, 10)
_LARGEST_SHARE = 4
"""Boxes that reach no further than this are given as shares of the image."""
_FLOATS: dict[int, type] = {onnx.TensorProto.FLOAT: np.float32, onnx.TensorProto.FLOAT16: np.float16}
_SUPPORTED = "Import a YOLOv5, YOLOv8 or YOLO11 detector as Ultralytics exports it, or a file of `geodet export`"


@dataclass(frozen=True)
class ImportOptions:
    resolution_m: float | None = None
    """Metres per pixel that the detector was trained at. A geodet export says so itself."""
    classes: Sequence[str] | None = None
    """For a YOLO, in place of the names in its metadata."""
    severity: Sequence[str] | None = None


def import_model(path: Path, folder: Path, options: ImportOptions) -> Model:
    """Nothing is written until the graph has been run once."""
    if (folder / CARD).exists():
        raise OutputError(folder, "already holds a model", "Choose another --to, or delete the folder")
    least, most = RESOLUTION_RANGE
    if options.resolution_m is not None and not least <= options.resolution_m <= most:
        raise InputError("--resolution", f"must be from {least} to {most}", "Give metres per pixel, such as 0.5")
    graph = _load(path)
    metadata = {entry.key: entry.value for entry in graph.metadata_props}
    if CARD_KEY in metadata:
        facts = _facts_of_export(path, metadata[CARD_KEY], options)
    else:
        graph, facts = _from_yolo(path, graph, metadata, options)
    weights = graph.SerializeToString()
    facts |= {"name": folder.resolve().name, "weights_sha256": hashlib.sha256(weights).hexdigest()}
    card = Card.parse(facts, path)
    card.check(path)
    _try(path, weights, card)

    target = Model(folder, card).graph(DETECTOR)
    if target.exists() and target.samefile(path):
        raise OutputError(target, "would be overwritten", "Choose another --to")
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        target.write_bytes(weights)
        return write_card(folder, card)


def _load(path: Path) -> onnx.ModelProto:
    fix = "Export the model as ONNX again; a .pt file is not one"
    try:
        graph = onnx.load(path, "protobuf")
    except OSError as error:
        raise InputError(path, f"cannot be read ({error.strerror})", "Check the path") from None
    except onnx.checker.ValidationError:
        raise InputError(path, "lacks the file that holds its weights", "Keep its .data file beside it") from None
    except (DecodeError, ValueError):
        raise InputError(path, "is not a whole ONNX file", fix) from None
    if not graph.graph.output:
        raise InputError(path, "is not a whole ONNX file", fix)
    return graph


def _facts_of_export(path: Path, text: str, options: ImportOptions) -> dict[str, Any]:
    try:
        card = Card.parse(json.loads(text), path)
    except ValueError:
        raise InputError(path, "has a damaged card in its metadata", "Export it again") from None
    if options.classes:
        raise InputError("--classes", "is for a YOLO", "Rename this model's classes in its card.json")
    if card.view == "ground" and options.resolution_m:
        raise InputError(path, "is a model for ground-level photos", "Leave out --resolution")
    facts: dict[str, Any] = card.model_dump() | {"int8_ranges": {}}
    if options.resolution_m and options.resolution_m != card.resolution_m:
        log.warning("%s was trained at %g m per pixel, not %g m.", path, card.resolution_m, options.resolution_m)
        facts |= {"resolution_m": options.resolution_m, "accuracy": {}}
    if options.severity:
        facts["meanings"] = stated_classes(card.classes, options.severity).meanings
    if not card.imported:
        facts["network"] = ImportedSpec(side=card.network.padded(1) if isinstance(card.network, SsdSpec) else None)
    return facts


def _from_yolo(
    path: Path, graph: onnx.ModelProto, metadata: dict[str, str], options: ImportOptions
) -> tuple[onnx.ModelProto, dict[str, Any]]:
    if metadata.get("task", "detect") != "detect":
        raise InputError(path, f"is a model for `{metadata['task']}`, not for `detect`", _SUPPORTED)
    if any(opset.version < OLDEST_OPSET for opset in graph.opset_import if opset.domain in ("", "ai.onnx")):
        raise InputError(path, f"has an opset below {OLDEST_OPSET}", "Export it again with a newer one")
    fixed_size = _fixed_size(path, graph.graph)
    if options.resolution_m is None:
        raise InputError(path, "needs --resolution", "Give the metres per pixel that the network saw in training")
    classes = _class_names(path, metadata, options)
    spec = ImportedSpec(
        side=min(fixed_size) if fixed_size else None, stride=_largest(metadata, "stride", 32), fill=YOLO_GREY
    )
    side = spec.padded(_largest(metadata, "imgsz", YOLO_SIDE))
    layout = _layout(path, graph, fixed_size or (side, side), len(classes))
    failures = ["Its scores are not calibrated until `geodet evaluate --calibrate` has run."]
    if layout == Layout.CHOSEN:
        failures.append("Its graph keeps only its best boxes, commonly 300 a tile, so dense housing loses some.")
    facts = {
        "description": f"An imported {layout.value}.",
        "view": "overhead",
        "classes": classes,
        "meanings": stated_classes(classes, options.severity).meanings,
        "network": spec,
        "resolution_m": options.resolution_m,
        "input_size": side,
        "mean": (0, 0, 0),
        "std": (255, 255, 255),
        "calibration": dict.fromkeys(classes, IDENTITY),
        "thresholds": dict.fromkeys(classes, YOLO_THRESHOLD),
        "recipe": f"Imported from {path.name}.",
        "training_data": "Not stated.",
        "licence": "AGPL-3.0" if metadata.get("license", "").startswith("AGPL-3.0") else "other",
        "known_failures": failures,
    }
    return adapted(graph, layout, len(classes), fixed_size), facts


def _fixed_size(path: Path, graph: onnx.GraphProto) -> tuple[int, int] | None:
    """The height and width of its input, unless they are free."""
    inputs = [value.type.tensor_type for value in image_inputs(graph)]
    shape = [dimension.dim_value for dimension in inputs[0].shape.dim] if len(inputs) == 1 else []
    if len(shape) != 4 or shape[1] != 3 or inputs[0].elem_type not in _FLOATS:
        raise InputError(path, "does not take one (batch, 3, height, width) image of floats", _SUPPORTED)
    batch, _, height, width = shape
    if batch > 1:
        raise InputError(path, f"takes exactly {batch} images at a time", "Export it with batch=1 or dynamic=True")
    return (height, width) if height > 0 and width > 0 else None


def _literal(metadata: dict[str, str], key: str) -> Any:
    """Ultralytics writes each value as Python prints it."""
    try:
        return ast.literal_eval(metadata[key])
    except (KeyError, ValueError, SyntaxError, TypeError):
        return None


def _largest(metadata: dict[str, str], key: str, default: int) -> int:
    value = _literal(metadata, key)
    numbers = value if isinstance(value, list | tuple) else [value]
    return max((int(number) for number in numbers if isinstance(number, int | float) and number >= 1), default=default)


def _class_names(path: Path, metadata: dict[str, str], options: ImportOptions) -> list[str]:
    fix = "Give them with --classes, in the network's order"
    names = options.classes or _literal(metadata, "names")
    if isinstance(names, dict):
        by_number = {str(number): name for number, name in names.items()}
        names = [by_number.get(str(number), "") for number in range(len(names))]
    if not (names and isinstance(names, list | tuple)):
        raise InputError(path, "has no class names in its metadata", fix)
    names = [" ".join(str(name).split()) for name in names]
    if not all(names) or len(set(map(spelling_key, names))) < len(names):
        raise InputError(path, f"has blank or repeated class names ({', '.join(names)})", fix)
    return names


def _layout(path: Path, graph: onnx.ModelProto, size: tuple[int, int], classes: int) -> Layout:
    """The shapes that a graph states are often symbols, so they are taken from a run."""
    dtype = _FLOATS[image_inputs(graph.graph)[0].type.tensor_type.elem_type]
    first, *others = _run(path, graph.SerializeToString(), np.zeros((1, 3, *size), dtype))
    only_raw_maps_follow = all(output.ndim == 5 for output in others)  # As from early YOLOv5s.
    layout = layout_of(graph.graph, first.shape, classes) if only_raw_maps_follow else None
    if layout is None:
        shapes = " and ".join(str(output.shape) for output in (first, *others))
        raise InputError(path, f"gives {shapes}, which is not a YOLO's boxes for {classes} classes", _SUPPORTED)
    return layout


def _run(path: Path, graph: bytes, image: NDArray[Any]) -> list[NDArray[Any]]:
    try:
        return list(compile_graph(graph, threads=1).create_infer_request().infer([image]).values())
    except RuntimeError as error:
        cause = [line for line in str(error).splitlines() if line.strip()][-1]
        raise InputError(path, f"cannot be run ({cause.strip()})", _SUPPORTED) from None


def _try(path: Path, graph: bytes, card: Card) -> None:
    """Refuse a graph whose numbers mean something else than its shapes suggest."""
    side = card.network.padded(card.input_size)
    outputs = _run(path, graph, np.full((1, side, side, 3), YOLO_GREY, np.uint8))
    if [output.shape[2:] for output in outputs] != [(4,), (len(card.classes),)]:
        raise InputError(path, "does not give the boxes and scores that its card describes", "Export it again")
    boxes, scores = outputs
    if not ((scores >= 0) & (scores <= 1)).all():
        raise InputError(path, "gives scores that are not from 0 to 1", _SUPPORTED)
    reach = np.abs(boxes).max(initial=0)
    if 0 < reach < _LARGEST_SHARE:
        raise InputError(path, "gives boxes that are not in pixels", _SUPPORTED)
