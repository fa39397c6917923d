"""What a network takes and gives, by name, so that one exporter and one pair of runtimes serve every model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from numpy.typing import NDArray

Arrays = Mapping[str, NDArray[Any]]
"""A batch of a network's inputs, or of its outputs."""


@dataclass(frozen=True)
class Side:
    """A dimension whose length may change from call to call."""

    name: str
    multiple_of: int = 1


@dataclass(frozen=True)
class Input:
    dtype: Literal["uint8", "float32"]
    shape: tuple[int | Side, ...]
    """Of one example. The batch comes first, and has any length."""


@dataclass(frozen=True)
class Signature:
    inputs: Mapping[str, Input]
    """In the order in which the torch module takes them."""
    outputs: tuple[str, ...]
    """In the order in which it returns them. Each has the batch first."""
    module: str = ""
    """The path of that module within the model's, where a model has several networks."""
