"""Describes models as a static STAC catalog with the Machine Learning Model (mlm) extension."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pystac
import shapely

from geodet.inference.card import Card, ModelCard
from geodet.inference.grader_card import GraderCard
from geodet.inference.models import CARD, Model
from geodet.lonlat import WORLD
from geodet.nets.spec import MASK_STRIDE, SsdSpec, YoloSpec
from geodet.publish.stac import multihash

_EXTENSIONS = ("mlm/v1.5.2", "file/v2.1.0")
_DETECTING = ["object-detection"]
_GRADING = ["classification", "segmentation"]
_COPIED = {"format_version", "kind", "view", "thresholds", "recipe", "training_data", "accuracy", "known_failures"}
# The extension's way to say that a model is tied to no place or time.
_ALWAYS = {"start_datetime": "1900-01-01T00:00:00Z", "end_datetime": "9999-12-31T23:59:59Z"}


def write_catalog(models: Sequence[Model[ModelCard]], folder: Path) -> None:
    """The files depend only on the cards and on where the models lie from `folder`."""
    catalog = pystac.Catalog("geodet-models", "geodet's models, generated from their cards")
    catalog.add_items([_item(model, folder / model.card.name) for model in models])
    catalog.normalize_and_save(str(folder), pystac.CatalogType.SELF_CONTAINED)


def _item(model: Model[ModelCard], home: Path) -> pystac.Item:
    card = model.card
    properties = {
        **_ALWAYS,
        "title": card.name,
        "description": card.description or card.name,
        "license": card.licence,
        "mlm:name": card.name,
        "mlm:framework": "ONNX" if card.imported else "PyTorch",
        **(_of_detector(card) if isinstance(card, Card) else {}),
        **(_of_grader(card) if isinstance(card, GraderCard) else {}),
        **{f"geodet:{key}": value for key, value in card.model_dump(mode="json").items() if key in _COPIED},
    }
    extensions = [f"https://stac-extensions.github.io/{name}/schema.json" for name in _EXTENSIONS]
    world = shapely.geometry.mapping(shapely.box(*WORLD))
    item = pystac.Item(card.name, world, list(WORLD), None, properties, stac_extensions=extensions)
    weights = {
        "mlm:artifact_type": "onnx.save" if card.imported else "safetensors.torch.save_file",
        "file:size": model.weights.stat().st_size,
        "file:checksum": multihash(card.weights_sha256),
    }
    for name, path, media_type, roles, fields in (
        ("weights", model.weights, "application/octet-stream", ["mlm:model", "mlm:weights"], weights),
        ("card", model.folder / CARD, "application/json", ["metadata"], {}),
    ):
        href = Path(os.path.relpath(path, home)).as_posix()
        item.add_asset(name, pystac.Asset(href, media_type=media_type, roles=roles, extra_fields=fields))
    return item


def _architecture(card: Card) -> str:
    if isinstance(card.network, YoloSpec):
        return f"YOLO ({card.network.backbone})"
    return "SSD" if isinstance(card.network, SsdSpec) else "unknown"


def _of_detector(card: Card) -> dict[str, Any]:
    """The inputs and outputs are those of `geodet export`."""
    side = card.input_size if isinstance(card.network, SsdSpec) else -1
    pixels = {"shape": [-1, side, side, 3], "dim_order": ["batch", "height", "width", "channel"], "data_type": "uint8"}

    def output(name: str, description: str, width: int, dimension: str) -> dict[str, Any]:
        result = {"shape": [-1, -1, width], "dim_order": ["batch", "detection", dimension], "data_type": "float32"}
        return {"name": name, "description": description, "tasks": _DETECTING, "result": result}

    classes = _classes(card)
    return {
        **({"gsd": card.resolution_m} if card.resolution_m else {}),
        "mlm:architecture": _architecture(card),
        "mlm:tasks": _DETECTING,
        "mlm:hyperparameters": card.network.model_dump(),
        "mlm:input": [{"name": "pixels", "description": "RGB, 0 to 255.", "bands": [], "input": pixels}],
        "mlm:output": [
            output("boxes", "Left, top, right and bottom in pixels, before suppression.", 4, "side"),
            output("scores", "Before calibration.", len(classes), "class") | {"classification:classes": classes},
        ],
    }


def _of_grader(card: GraderCard) -> dict[str, Any]:
    """Each network's chip, class logits and outline. The card's weighing combines them."""
    inputs = []
    outputs = []
    for name, spec in card.networks.items():
        shape = [-1, spec.side, spec.side, 3]
        pixels = {"shape": shape, "dim_order": ["batch", "height", "width", "channel"], "data_type": "uint8"}
        inputs.append({"name": f"{name} pixels", "description": "RGB, 0 to 255.", "bands": [], "input": pixels})
        logits = {"shape": [-1, len(card.classes)], "dim_order": ["batch", "class"], "data_type": "float32"}
        classes = {"classification:classes": _classes(card)}
        outputs.append({"name": f"{name} logits", "tasks": ["classification"], "result": logits, **classes})
        cells = spec.side // MASK_STRIDE
        outline = {"shape": [-1, cells, cells], "dim_order": ["batch", "height", "width"], "data_type": "float32"}
        outputs.append({"name": f"{name} outline", "tasks": ["segmentation"], "result": outline})
    return {
        "mlm:architecture": f"Chip networks ({card.glance.backbone}, {card.close.backbone})",
        "mlm:tasks": _GRADING,
        "mlm:hyperparameters": {name: spec.model_dump() for name, spec in card.networks.items()},
        "mlm:input": inputs,
        "mlm:output": outputs,
    }


def _classes(card: ModelCard) -> list[dict[str, Any]]:
    """The extension allows only plain letters, digits, `-` and `_` in a name."""
    return [
        {"value": n, "name": re.sub(r"[^0-9A-Za-z_-]", "_", name), "description": name}
        for n, name in enumerate(card.classes)
    ]
