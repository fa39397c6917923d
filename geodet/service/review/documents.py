"""What the review routes take and give."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat

Queue = Literal["sample", "doubtful", "conflicts"]
Moment = Literal["after", "before", "earlier"]
MOST_WIDTH_M = 2000
MOST_HANDED = 50
MOST_SKIPPED = 5000
MOST_SAMPLED = 100_000
ClientId = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{8,64}$")]
Position = Annotated[list[FiniteFloat], Field(min_length=2, max_length=3)]


class _Document(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True, validate_by_name=True, from_attributes=True)


class _Request(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True, extra="forbid")


class Signed(_Request):
    reviewer: str
    """The person's name."""


class _Answer(Signed):
    id: ClientId | None = None
    """Made up by the client. With it, a request that is sent again is not a second review."""
    answer: str = Field(alias="class")
    """A class, `not_a_building` or `cannot_tell`."""


class NewReview(_Answer):
    building_id: str
    queue: Queue | None = None
    """The building's own `queue`. None for one that was picked by hand."""


class DrawnPoint(BaseModel):
    type: Literal["Point"]
    coordinates: Position


class DrawnPolygon(BaseModel):
    type: Literal["Polygon"]
    coordinates: Annotated[list[Annotated[list[Position], Field(min_length=3, max_length=1000)]], Field(min_length=1)]


class MissedBuilding(_Answer):
    geometry: DrawnPolygon | DrawnPoint
    """GeoJSON, in longitude and latitude. A point stands for a square of 10 m."""


class SampleRequest(_Request):
    size: int = Field(ge=1, le=MOST_SAMPLED)
    """How many unanswered buildings the sample is to have."""
    seed: int | None = Field(None, ge=0, lt=2**63)
    """A new one begins another sample. With none, the latest sample goes on."""


class HandRequest(_Request):
    session: ClientId | None = None
    """Made up by the client. The buildings are held for it until it asks again, or for 90 seconds."""
    count: int = Field(10, ge=0, le=MOST_HANDED)
    skip: list[str] = Field([], max_length=MOST_SKIPPED)
    """Buildings to pass over."""
    share: bool = False
    """Take those that others hold too."""


class Receipt(_Document):
    id: str
    building_id: str
    answer: str = Field(alias="class")
    model_class: str | None
    reviewer: str
    reviewed_at: datetime


class Undone(_Document):
    id: str


class Grade(_Document):
    name: str = Field(alias="class")
    score: float | None
    model_class: str | None


class HoldingReview(_Document):
    id: str
    answer: str = Field(alias="class")
    reviewer: str
    reviewed_at: datetime


class Building(_Document):
    building_id: str
    queue: Queue | None
    """To be sent back with the answer."""
    grade: Grade | None
    """None while a random sample waits for its answer."""
    review: HoldingReview | None
    why: str | None
    """What makes it a conflict."""
    lon: float
    lat: float
    size_m: float
    rings_m: list[list[list[float]]]
    """Its outline, in metres east and north of `lon` and `lat`."""
    area_m2: float | None
    zone: str | None
    run_id: str | None
    scene: str | None
    captured: datetime | None


class Hand(_Document):
    buildings: list[Building]
    """In the queue's order."""


class Legend(_Document):
    name: str
    colour: str
    damage: bool | None


class Interval(_Document):
    """A total, and its 95% interval."""

    value: int
    low: int
    high: int


class Accuracy(_Document):
    precision: float | None
    recall: float | None


class Progress(_Document):
    done: int
    left: int


class Lesson(_Document):
    learnt_at: datetime
    reviews: int
    before: float
    after: float
    """Mean F1 in cross-validation."""


class Status(_Document):
    collection: str
    classes: list[Legend]
    """The grades, from the mildest."""
    answers: list[str]
    counts: dict[str, int]
    """The standing buildings by their final class."""
    estimates: dict[str, Interval] | None
    """None until a random sample is reviewed. Every count is then unvalidated."""
    sentence: str | None
    """What the estimates rest on and cover."""
    sampled: int
    """The reviews that they and `accuracy` rest on."""
    unvalidated: int
    """The buildings that no reviewed sample covers."""
    accuracy: dict[str, Accuracy] | None
    """The model's on this event, before any learning."""
    reviewed: int
    queues: dict[str, Progress]
    lessons: list[Lesson]
    """What has been learnt, for each grader."""
    problems: list[str]
    """What cannot be read, and so is missing from these figures."""


class ZoneEstimates(_Document):
    zones: dict[str, dict[str, Interval]]
    """Only the zones that have enough reviews."""
