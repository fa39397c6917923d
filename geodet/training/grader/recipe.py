"""A grader's recipe: its labelled folders, and how each of its two networks is trained."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from geodet.config import Settings
from geodet.inference.models import DEFAULT
from geodet.nets.spec import ChipSpec
from geodet.training.recipe import Augmentation
from geodet.training.schedule import Schedule


class Folder(Settings):
    """A COCO folder of buildings."""

    path: Path
    resolution_m: PositiveFloat
    share: PositiveFloat = 1
    before: Path | None = None
    """A COCO folder in which `X_before.tif` shows the ground of `X.tif`, on about the same grid, before the event."""
    outlines: bool = True
    """Whether every building is labelled. Otherwise only the classes are learnt."""
    held_out: Annotated[float, Field(ge=0, le=1)] = 0
    """The share of its images that is kept from training, for weighing the evidence. 1 keeps them all."""


class Kinds(Settings):
    """How often each kind of place is drawn. The fields are those of `buildings.Places`."""

    buildings: PositiveFloat = 0.62
    detected: PositiveFloat = 0.22
    mistaken: PositiveFloat = 0.10
    empty: PositiveFloat = 0.06


class NetworkRecipe(Schedule):
    network: ChipSpec | None = None
    """With `start_from`, it need only be given to change the chip."""
    pretrained: str | None = None
    """Backbone weights: a detector with the `residual` backbone, or the Hugging Face repository of a ResNet-18."""
    balance: float = Field(0.5, ge=0, le=1)
    """0 draws every building equally often; 1 every class of every event."""
    kinds: Kinds = Kinds()
    class_weight: PositiveFloat = 1
    """Of the loss on classes, beside those on presence, outlines and the teacher's features."""
    fine_favour: PositiveFloat = 1
    """Multiplies the shares of the folders of fine imagery."""
    augment: Augmentation = Augmentation()


class GraderRecipe(Settings):
    """Paths are relative to the working directory."""

    kind: Literal["grader"] = "grader"
    name: str
    description: str = ""
    training_data: str = "The user's own labels."
    licence: str = "other"
    known_failures: list[str] = Field(default_factory=list)

    start_from: str | None = None
    """A grader to fine-tune."""
    detector: str = DEFAULT["overhead"]
    """Its boxes, right and wrong, are among the prompts, and the evidence is weighed for it."""
    teacher: str | None = None
    """The Hugging Face repository of a DINOv2, whose features the networks learn to give."""
    data: list[Folder] = Field(min_length=1)
    glance: NetworkRecipe
    close: NetworkRecipe

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.start_from is None and not (self.glance.network and self.close.network):
            raise ValueError("give either `start_from`, or a `network` in both `glance` and `close`")
        if all(folder.held_out == 1 for folder in self.data):
            raise ValueError("every folder of `data` is held out")
        return self
