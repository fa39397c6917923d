"""Finds a model of any kind by name or path, and writes its card."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, cast

from typing_extensions import TypeVar

from geodet.disk import write_whole
from geodet.errors import ModelError
from geodet.inference.card import DETECTOR, Card, ModelCard, View
from geodet.inference.grader_card import GraderCard

CARD = "card.json"
WEIGHTS = "weights.safetensors"
KINDS: dict[str, type[ModelCard]] = {"detector": Card, "grader": GraderCard}
"""The type of card for each value of `kind`. A card without one is a detector's."""
DEFAULT: dict[View, str] = {"overhead": "swift", "ground": "la-yolov5-ground"}
_COMMAND: dict[View, str] = {"overhead": "geodet run", "ground": "geodet survey"}
_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel holds the models inside the package, and a checkout beside it.
SHIPPED = _PACKAGE / "models" if (_PACKAGE / "models").is_dir() else _PACKAGE.parent / "models"
_PROSE = {"description", "recipe", "training_data", "licence", "accuracy", "known_failures"}

CardType = TypeVar("CardType", bound=ModelCard, default=Card, covariant=True)


@dataclass(frozen=True)
class Model(Generic[CardType]):
    """A model folder with its card. Without a type argument, it is a detector."""

    folder: Path
    card: CardType

    @property
    def weights(self) -> Path:
        """An imported model's weights are inside its graph."""
        return self.graph(DETECTOR) if self.card.imported else self.folder / WEIGHTS

    def graph(self, network: str) -> Path:
        """Where the folder keeps a network's graph. `graphs.prepare` finds one that can be trusted."""
        return self.folder / f"{network}.onnx"

    @property
    def shipped(self) -> bool:
        return self.folder.parent == SHIPPED

    @property
    def fingerprint(self) -> str:
        """Changes whenever the model could give other results."""
        return hashlib.sha256(self.card.model_dump_json(exclude=_PROSE).encode()).hexdigest()[:16]


def shipped_names(kind: str | None = "detector") -> list[str]:
    """With no `kind`, the models of every kind."""
    cards = sorted(SHIPPED.glob(f"*/{CARD}"), key=lambda card: card.parent.name)
    return [card.parent.name for card in cards if kind in (None, _kind(json.loads(card.read_bytes())))]


def find_model(name: str | Path, view: View | None = None) -> Model:
    """Open a shipped detector or a detector's folder, refusing one that is not made for `view`."""
    model = open_model(name, Card)
    if view and model.card.view != view:
        fix = f"Use it with `{_COMMAND[model.card.view]}`"
        raise ModelError(name, f"is a model for {model.card.view} imagery", fix)
    return model


def find_grader(name: str | Path) -> Model[GraderCard]:
    return open_model(name, GraderCard)


def open_model(name: str | Path, card_type: type[CardType]) -> Model[CardType]:
    """Open a shipped model or a model folder of one kind, or with `ModelCard`, of any."""
    wanted = next((kind for kind, known in KINDS.items() if known is card_type), None)
    folder = SHIPPED / name if name in shipped_names(None) else Path(name).expanduser().resolve()
    if not (folder / CARD).is_file():
        fix = f"Name one of {', '.join(shipped_names(wanted))}, or a folder that holds {CARD}"
        if folder.suffix.lower() == ".onnx":
            fix = "Make a model folder of it with `geodet import`"
        raise ModelError(name, "no such model", fix)
    try:
        model = Model(folder, _read_card(folder / CARD))
        digest = hashlib.sha256(model.weights.read_bytes()).hexdigest()
    except OSError as error:
        fix = "Copy the whole model folder, and check its permissions"
        raise ModelError(error.filename, f"cannot be read ({error.strerror})", fix) from None
    if digest != model.card.weights_sha256:
        raise ModelError(model.weights, "does not match the hash in its card", "Copy the model folder again")
    if not isinstance(model.card, card_type):
        fix = f"Name a {wanted}, such as {', '.join(shipped_names(wanted))}"
        raise ModelError(name, f"is a {model.card.kind}", fix)
    return cast(Model[CardType], model)


def _kind(values: dict[str, Any]) -> str:
    return str(values.get("kind", "detector"))


def _read_card(path: Path) -> ModelCard:
    try:
        values = json.loads(path.read_bytes())
    except ValueError as error:
        raise ModelError(path, f"is not valid JSON ({error})", "Copy the model folder again") from None
    if not isinstance(values, dict) or _kind(values) not in KINDS:
        raise ModelError(path, "is no card that this geodet knows", "Copy the model folder again, or upgrade geodet")
    card = KINDS[_kind(values)].parse(values, path)
    card.check(path)
    return card


def write_card(folder: Path, card: CardType) -> Model[CardType]:  # type: ignore[misc]
    write_whole(folder / CARD, f"{card.model_dump_json(indent=2)}\n".encode())
    return Model(folder.resolve(), card)
