"""What an evaluation is asked to do."""

from pydantic import Field

from geodet.imagery.scene import SceneOptions
from geodet.settings import RunSettings


class EvaluationSettings(RunSettings):
    """Imagery is read as a run reads it, so a run's settings apply. The input is a labelled folder."""

    allow_coarse: bool = True
    """Someone could label the imagery, and the accuracy on it is measured."""
    resolution: float | None = Field(None, ge=0.001, le=10)
    """Metres per pixel of overhead images that have no georeference. None is the model's own."""

    @property
    def scene_options(self) -> SceneOptions:
        return SceneOptions(self.crs, self.bands, allow_coarse=self.allow_coarse)
