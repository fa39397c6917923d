"""The model card: all that geodet knows about a model besides its weights."""

from typing import Annotated, Any, Literal

from pydantic import Field, PositiveFloat, model_validator

from geodet.classes import Classes, Meaning
from geodet.config import Settings
from geodet.nets.spec import NetworkSpec

View = Literal["overhead", "ground"]


class Accuracy(Settings):
    """AP at IoU 0.5 on one labelled set."""

    mAP: float
    object_AP: float
    """AP when classes are ignored: is the building (or the defect) found at all?"""
    per_class: dict[str, float]
    per_event: dict[str, float] = Field(default_factory=dict)


class Card(Settings):
    format_version: Literal[1, 2] = 2
    name: str
    description: str = ""
    view: View
    classes: list[str] = Field(min_length=1)
    meanings: dict[str, Meaning] = Field(default_factory=dict)
    """Each class's severity, and whether it is damage. A card without them, as of version 1, goes by the names."""
    network: NetworkSpec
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
    int8_ranges: dict[str, float] = Field(default_factory=dict)
    """The largest value of each activation, if the CPU runtime is to compute in 8 bits."""
    weights_sha256: str
    recipe: str
    training_data: str
    licence: str
    """An SPDX identifier, or `other`."""
    accuracy: dict[str, Accuracy] = Field(default_factory=dict)
    """By labelled set: `val`, `test`, and `unseen` for an event absent from training."""
    known_failures: list[str] = Field(default_factory=list)

    @model_validator(mode="before")
    @classmethod
    def _meanings_from_names(cls, values: Any) -> Any:
        if isinstance(values, dict) and not values.get("meanings") and isinstance(values.get("classes"), list):
            return values | {"meanings": Classes.of(map(str, values["classes"])).meanings}
        return values

    @property
    def legend(self) -> Classes:
        """The classes with their meanings, order and colours."""
        return Classes({name: self.meanings[name] for name in self.classes})
