"""What the training loop needs of any recipe, and how a recipe's file is read."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field

from geodet.config import Settings, read_mapping
from geodet.errors import InputError


def read_recipe(path: Path) -> dict[str, Any]:
    """A recipe file's values. Its `extends` key names another, beside it, whose values it overrides."""
    values = read_mapping(path)
    seen = [path.resolve()]
    while "extends" in values:
        base = (seen[-1].parent / str(values.pop("extends"))).resolve()
        if base in seen:
            raise InputError(path, "extends itself", "Remove an `extends`")
        seen.append(base)
        values = read_mapping(base) | values
    return values


class Schedule(Settings):
    name: str
    seed: int = Field(0, ge=0)
    steps: int = Field(10_000, gt=0)
    minutes: float | None = Field(None, gt=0)
    """The schedule follows whichever of `steps` and `minutes` runs out first."""
    batch: int = Field(32, gt=0)
    optimiser: Literal["adamw", "muon", "sgd"] = "adamw"
    """AdamW and Muon follow a cosine. SGD has the SSD paper's momentum and its steps down at 2/3 and 5/6."""
    learning_rate: float = Field(2e-3, gt=0)
    backbone_rate: float = Field(1.0, ge=0)
    """The backbone's share of the learning rate."""
    weight_decay: float = Field(0.05, ge=0)
    freeze_batch_norm: bool = False
    compile: bool = False
    """Use torch.compile, which pays on a GPU after a few minutes."""

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.parse(read_recipe(path), path)
