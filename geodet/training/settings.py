"""What a fine-tuning is asked to do."""

from pathlib import Path
from typing import Self

from pydantic import Field

from geodet.evaluation.settings import EvaluationSettings
from geodet.vectors.source import VectorSource


class TuningSettings(EvaluationSettings):
    """With `labels`, the inputs are the imagery that they were drawn on, and `aoi` is where every building is drawn."""

    labels: VectorSource | None = None
    class_field: str = "class"
    severity: list[str] | None = None
    """The classes, from the mildest to the worst."""
    minutes: float = Field(10, gt=0)
    steps: int | None = Field(None, gt=0)
    """None follows the number of labels."""
    seed: int = Field(0, ge=0)

    @property
    def source(self) -> VectorSource | Path:
        """Where the labels are."""
        return self.labels or Path(self.inputs[0])

    def for_chips(self, resolution_m: float | None) -> Self:
        """For the plain images that `prepare` writes, to which the imagery's corrections do not apply again."""
        return self.model_copy(update={"resolution": resolution_m, "crs": None, "bands": None})
