"""The model card: all that geodet knows about a model besides its weights."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import Field, PositiveFloat, model_validator

from geodet.classes import Classes, Meaning
from geodet.config import Settings
from geodet.errors import ModelError
from geodet.inference.signature import Input, Side, Signature
from geodet.nets.spec import SSD_INPUT_SIZE, SsdSpec, YoloSpec

if TYPE_CHECKING:
    from torch import nn

View = Literal["overhead", "ground"]
DETECTOR = "detector"
"""The name of a detector's one network."""


class ModelCard(Settings):
    """What every kind of model has. A kind adds its own fields, and says how its networks are built and called."""

    GRAPH_FIELDS: ClassVar[frozenset[str]] = frozenset({"weights_sha256", "int8_ranges"})
    """The fields that a graph is made from. Once one changes, the graph is made again."""

    format_version: Literal[1, 2] = 2
    kind: str
    name: str
    description: str = ""
    classes: list[str] = Field(min_length=1)
    meanings: dict[str, Meaning] = Field(default_factory=dict)
    """Each class's severity, and whether it is damage. A card without them, as of version 1, goes by the names."""
    int8_ranges: dict[str, float] = Field(default_factory=dict)
    """The largest value of each activation, if the CPU runtime is to compute in 8 bits."""
    weights_sha256: str
    recipe: str
    training_data: str
    licence: str
    """An SPDX identifier, or `other`."""
    known_failures: list[str] = Field(default_factory=list)

    @model_validator(mode="before")
    @classmethod
    def _from_version_1(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        if values.get("format_version") == 1:
            values = values | {"format_version": 2}
        if not values.get("meanings") and isinstance(values.get("classes"), list):
            values = values | {"meanings": Classes.of(map(str, values["classes"])).meanings}
        return values

    @property
    def legend(self) -> Classes:
        """The classes with their meanings, order and colours."""
        return Classes({name: self.meanings[name] for name in self.classes})

    @property
    def imported(self) -> bool:
        """Whether the model is someone's ONNX graph, with no torch module behind it."""
        return False

    def signatures(self) -> dict[str, Signature]:
        """The model's networks by name. Each has a graph, `<name>.onnx`, in the model's folder."""
        raise NotImplementedError

    def build(self) -> "nn.Module":
        """The untrained torch module whose state the weights hold."""
        raise NotImplementedError

    def check(self, where: object) -> None:
        """Refuse fields that disagree. Users edit cards by hand, to rename a class or to move a threshold."""
        self._check_covers_classes("meanings", self.meanings, where)

    def _check_covers_classes(self, key: str, table: Collection[str], where: object) -> None:
        if sorted(table) != sorted(self.classes):
            cause = f"`{key}` is for {list(table)}, but `classes` are {self.classes}"
            raise ModelError(where, cause, "Name every class once in both")


class Accuracy(Settings):
    """AP at IoU 0.5 on one labelled set."""

    mAP: float
    object_AP: float
    """AP when classes are ignored: is the building (or the defect) found at all?"""
    per_class: dict[str, float]
    per_event: dict[str, float] = Field(default_factory=dict)


class ImportedSpec(Settings):
    """A network that `geodet import` took in, of which only the sizes that it accepts are known."""

    kind: Literal["imported"] = "imported"
    side: int | None = Field(None, gt=0)
    """The one side that it takes, if its size is fixed."""
    stride: int = Field(32, gt=0)
    fill: int = Field(0, ge=0, le=255)
    """The grey with which its images were padded in training."""

    def padded(self, side: int) -> int:
        return self.side or -(-side // self.stride) * self.stride


class Card(ModelCard):
    """A detector's card."""

    GRAPH_FIELDS = ModelCard.GRAPH_FIELDS | {"network", "mean", "std"}

    kind: Literal["detector"] = "detector"
    view: View
    network: Annotated[YoloSpec | SsdSpec | ImportedSpec, Field(discriminator="kind")]
    resolution_m: float | None = Field(gt=0)
    """Ground metres per input pixel; none for ground-level models."""
    input_size: int = Field(gt=0)
    """The longest side, in pixels, of an image that the model takes."""
    mean: tuple[float, float, float]
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat]
    """The normalisation that the network applies to 0-255 RGB."""
    calibration: dict[str, tuple[PositiveFloat, float]]
    """Per class, (a, b) in score = sigmoid(a * logit(raw score) + b)."""
    thresholds: dict[str, Annotated[float, Field(ge=0, le=1)]]
    """Per class, the lowest score reported by default."""
    accuracy: dict[str, Accuracy] = Field(default_factory=dict)
    """By labelled set: `val`, `test`, and `unseen` for an event absent from training."""

    @property
    def imported(self) -> bool:
        return isinstance(self.network, ImportedSpec)

    def signatures(self) -> dict[str, Signature]:
        """From `pixels` to `boxes` (batch, n, 4), not yet suppressed, and raw `scores` (batch, n, classes)."""
        if isinstance(self.network, SsdSpec):
            pixels = Input("uint8", (SSD_INPUT_SIZE, SSD_INPUT_SIZE, 3))
        else:
            stride = self.network.padded(1)
            pixels = Input("uint8", (Side("height", stride), Side("width", stride), 3))
        return {DETECTOR: Signature({"pixels": pixels}, ("boxes", "scores"))}

    def require_trainable(self) -> None:
        if self.imported:
            fix = "Train it with the program that made it, and import it again"
            raise ModelError(self.name, "was imported from ONNX, so geodet cannot train it", fix)

    def build(self) -> "nn.Module":
        self.require_trainable()
        assert not isinstance(self.network, ImportedSpec)
        from geodet.nets.build import build
        from geodet.nets.network import Normalise

        network = build(self.network, len(self.classes))
        network.normalise = Normalise(self.mean, self.std)
        return network

    def check(self, where: object) -> None:
        self._check_covers_classes("thresholds", self.thresholds, where)
        self._check_covers_classes("calibration", self.calibration, where)
        super().check(where)
        if (self.view == "ground") != (self.resolution_m is None):
            fix = "Give metres for overhead, and null for ground"
            raise ModelError(where, "`resolution_m` does not suit `view`", fix)
        if (most := self.network.padded(self.input_size)) < self.input_size:
            raise ModelError(where, "`input_size` is more than its network takes", f"Set it to {most}")
