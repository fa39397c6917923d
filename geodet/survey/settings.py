"""What a survey is asked to do: the one object behind the command and the service."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from geodet.config import Settings
from geodet.inference.models import DEFAULT


class SurveySettings(Settings):
    inputs: list[Path] = Field(min_length=1)
    """Photos, videos, and folders of them."""
    out: Path = Path("geodet-out")
    collection: str = "surveys"
    model: str = DEFAULT["ground"]
    min_score: float | None = Field(None, gt=0, le=1)
    """Replaces the model's own thresholds."""
    footprints: Path | None = None
    """Groups files by the nearest footprint, and not by folder."""
    building: str | None = Field(None, min_length=1)
    """Says that every input shows this one building."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
