"""Finds a model by name or path."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

from geodet.errors import ModelError
from geodet.inference.card import Card, View

CARD, WEIGHTS = "card.json", "weights.safetensors"
DEFAULT: dict[View, str] = {"overhead": "swift", "ground": "la-yolov5-ground"}
_COMMAND: dict[View, str] = {"overhead": "geodet run", "ground": "geodet survey"}
_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel holds the models inside the package, and a checkout beside it.
SHIPPED = _PACKAGE / "models" if (_PACKAGE / "models").is_dir() else _PACKAGE.parent / "models"


@dataclass(frozen=True)
class Model:
    folder: Path
    card: Card

    @property
    def weights(self) -> Path:
        return self.folder / WEIGHTS

    @property
    def fingerprint(self) -> str:
        """Changes whenever the model could give other detections."""
        prose = {"description", "recipe", "training_data", "licence", "accuracy", "known_failures", "meanings"}
        return hashlib.sha256(self.card.model_dump_json(exclude=prose).encode()).hexdigest()[:16]


def shipped_names() -> list[str]:
    return sorted(card.parent.name for card in SHIPPED.glob(f"*/{CARD}"))


def find_model(name: str | Path, view: View | None = None) -> Model:
    """Open a shipped model or a model folder, refusing one that is not made for `view`."""
    folder = SHIPPED / name if name in shipped_names() else Path(name).expanduser().resolve()
    if not ((folder / CARD).is_file() and (folder / WEIGHTS).is_file()):
        fix = f"Name one of {', '.join(shipped_names())}, or a folder that holds {CARD} and {WEIGHTS}"
        raise ModelError(name, "no such model", fix)
    try:
        model = Model(folder, card := _read_card(folder / CARD))
        digest = hashlib.sha256(model.weights.read_bytes()).hexdigest()
    except OSError as error:
        raise ModelError(error.filename, f"cannot be read ({error.strerror})", "Check its permissions") from None
    except ValueError as error:
        raise ModelError(folder / CARD, f"is not valid JSON ({error})", "Copy the model folder again") from None
    if digest != card.weights_sha256:
        raise ModelError(model.weights, "does not match the hash in its card", "Copy the model folder again")
    if view and card.view != view:
        raise ModelError(name, f"is a model for {card.view} imagery", f"Use it with `{_COMMAND[card.view]}`")
    return model


def _read_card(path: Path) -> Card:
    """Users edit cards by hand, to rename a class or to move a threshold."""
    card = Card.parse(json.loads(path.read_bytes()), path)
    for key, table in ("thresholds", card.thresholds), ("calibration", card.calibration), ("meanings", card.meanings):
        if sorted(table) != sorted(card.classes):
            cause = f"`{key}` is for {list(table)}, but `classes` are {card.classes}"
            raise ModelError(path, cause, "Name every class once in each")
    if (card.view == "ground") != (card.resolution_m is None):
        raise ModelError(path, "`resolution_m` does not suit `view`", "Give metres for overhead, and null for ground")
    if (most := card.network.padded(card.input_size)) < card.input_size:
        raise ModelError(path, "`input_size` is more than its network takes", f"Set it to {most}")
    return card


def write_card(folder: Path, card: Card) -> Model:
    draft = folder / f"{CARD}.part"
    draft.write_text(card.model_dump_json(indent=2) + "\n", encoding="utf-8")
    draft.replace(folder / CARD)
    return Model(folder.resolve(), card)
