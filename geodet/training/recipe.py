"""A recipe: everything that decides how a model is trained. `workflows/` holds the shipped ones."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from geodet.config import Settings
from geodet.inference.card import View
from geodet.nets.spec import InnerShare, NetworkSpec
from geodet.training.schedule import Schedule


class Augmentation(Settings):
    mirror: bool = True
    rotate: Literal["no", "quarters", "freely"] = "freely"
    zoom: tuple[float, float] = (0.75, 1.33)
    stretch: float = Field(0.1, ge=0)
    """How unequal the zoom of the two axes may be."""
    colour: float = Field(1.0, ge=0)
    """The strength of changes in brightness, contrast, gamma, hue, saturation and colour cast."""
    sensor: float = Field(1.0, ge=0)
    """The strength of blur, sharpening and noise."""
    mosaic: float = Field(0.0, ge=0, le=1)
    """The share of crops that are made of four."""
    paste: float = Field(0.0, ge=0, le=1)
    """The share of crops onto which another's objects of the last class (rubble) are pasted."""
    shatter: float = Field(0.0, ge=0, le=1)
    """The share of crops in which buildings are broken into drawn rubble."""
    wither: float = Field(0.0, ge=0, le=1)
    """The share of crops in which trees lose their leaves."""
    flood: float = Field(0.0, ge=0, le=1)
    """The share of crops onto which water is drawn. Buildings of the mildest class that stand in it get the next."""


class Recipe(Schedule):
    """Paths are relative to the working directory."""

    description: str = ""
    training_data: str = "The user's own labels."
    licence: str = "other"
    known_failures: list[str] = Field(default_factory=list)

    view: View = "overhead"
    network: NetworkSpec | None = None
    """Taken from `start_from` if there is one."""
    start_from: str | None = None
    """A model to fine-tune. Its view, resolution, input size and 8-bit arithmetic are kept."""
    inner_share: InnerShare | None = None
    """Narrows the network of `start_from`, which should then be the `teacher` too."""
    pretrained: str | None = None
    """Backbone weights: a safetensors file, such as `geodet pretrain` writes, or a Hugging Face repository."""
    teacher: str | None = None
    """A model whose boxes, classes and backbone features are imitated. Both must have the `points` head."""
    resolution_m: float | None = Field(0.5, gt=0)
    input_size: int = Field(1024, ge=32)
    int8: bool = False

    data: dict[Path, float] = Field(min_length=1)
    """COCO folders, each with its share of the crops."""
    data_resolution_m: float | None = Field(None, gt=0)
    """Metres per pixel in those folders, if it is not `resolution_m`."""
    finer_m: dict[Path, Annotated[float, Field(gt=0)]] = Field(default_factory=dict)
    """The folders whose metres per pixel differ from `data_resolution_m`, with their own."""
    val: Path | None = None
    """A COCO folder on which scores are calibrated and thresholds chosen."""
    miss_cost: float = Field(1.0, gt=0)
    """How many false detections are as bad as one miss, when thresholds are chosen."""
    balance: float = Field(0.5, ge=0, le=1)
    """0 centres crops on every object equally often; 1 on every class of every event equally often."""
    augment: Augmentation = Augmentation()
    crop: int = Field(384, ge=32)
    favour: dict[str, Annotated[float, Field(gt=0)]] = Field(default_factory=dict)
    """After training, the odds of these classes are multiplied by this much, so that doubtful cases fall to them."""
    outline_weight: float = Field(0.0, ge=0)
    """The weight of an auxiliary loss on where each class's outlines lie."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.network is None) == (self.start_from is None):
            raise ValueError("give either `network` or `start_from`")
        if self.network and self.crop != self.network.padded(self.crop):
            raise ValueError(f"this network needs another `crop`, such as {self.network.padded(self.crop)}")
        if self.network and self.network.padded(self.input_size) < self.input_size:
            raise ValueError(f"this network needs an `input_size` of {self.network.padded(self.input_size)}")
        if self.network and (self.view == "ground") != (self.resolution_m is None):
            raise ValueError("`resolution_m` must be null if `view` is ground, and only then")
        if self.int8 and self.network and getattr(self.network, "backbone", "") != "residual":
            raise ValueError("`int8` needs the `residual` backbone")
        if min(self.data.values()) <= 0 or min(self.augment.zoom) <= 0:
            raise ValueError("the shares in `data` and the ends of `zoom` must be above 0")
        return self
