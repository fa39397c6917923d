"""The recipe of one chip network."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, PositiveFloat

from geodet.config import Settings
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
    """Whether every building is labelled, with its true outline. Otherwise only the classes are learnt."""
    held_out: Annotated[float, Field(ge=0, le=1)] = 0
    """The share of its images that is kept from training, to fit the weights of the evidence on."""


class LookRecipe(Schedule):
    network: ChipSpec
    pretrained: str | None = None
    """Backbone weights: a detector with the `residual` backbone, or the Hugging Face repository of a ResNet-18."""
    teacher: str | None = None
    """The Hugging Face repository of a DINOv2, whose features the network learns to give."""
    balance: float = Field(0.5, ge=0, le=1)
    """0 draws every building equally often; 1 every class of every event."""
    augment: Augmentation = Augmentation()
