"""What an evaluation or a fine-tuning is asked to do."""

from pathlib import Path

from pydantic import Field

from geodet.imagery.scene import SceneOptions
from geodet.settings import RunSettings, UserPath


class EvaluationSettings(RunSettings):
    """Imagery is read as a run reads it, so a run's settings apply. The input is a labelled folder."""

    allow_coarse: bool = True
    """Someone could label the imagery, and the accuracy on it is measured."""
    resolution: float | None = Field(None, ge=0.001, le=10)
    """Metres per pixel of overhead images that have no georeference. None is the model's own."""

    @property
    def scene_options(self) -> SceneOptions:
        return SceneOptions(self.crs, self.bands, allow_coarse=self.allow_coarse)


class TuningSettings(EvaluationSettings):
    """With `labels`, the inputs are the imagery that they were drawn on, and `aoi` is where every building is drawn."""

    labels: UserPath | None = None
    class_field: str = "class"
    minutes: float = Field(10, gt=0)
    steps: int | None = Field(None, gt=0)
    """None follows the number of labels."""
    seed: int = Field(0, ge=0)

    @property
    def source(self) -> Path:
        """Where the labels are."""
        return self.labels or Path(self.inputs[0])
