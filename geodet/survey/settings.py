"""What a survey is asked to do: the one object behind the command and the service."""

from typing import Annotated, Any

from pydantic import Field

from geodet.inference.models import DEFAULT
from geodet.settings import Collection, Href, JobSettings, OneOrMany, UserPath


class SurveySettings(JobSettings):
    """With `footprints`, files are grouped by the nearest, and not by folder."""

    inputs: Annotated[list[UserPath], OneOrMany] = Field(min_length=1)
    """Photos, videos, and folders of them."""
    collection: Collection = "surveys"
    model: Href = DEFAULT["ground"]
    min_score: float | None = Field(None, gt=0, le=1)
    building: str | None = Field(None, min_length=1)
    """Says that every input shows this one building: a name, or a `building_id` of the catalog."""
    outline: dict[str, Any] | None = None
    """That building's outline as GeoJSON, which spares the search for its id."""
