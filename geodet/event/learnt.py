"""What learning reports. The HTTP routes name it at start-up, so it stands apart from the arithmetic."""

from pydantic import BaseModel, ConfigDict


class Learnt(BaseModel):
    """What came of learning, or of undoing it."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    applied: bool
    """Whether anything changed."""
    message: str
    reviews: int = 0
    before: float | None = None
    after: float | None = None
    """Mean F1 in cross-validation. Of several graders, that of the one with the most reviews."""
    changed: int = 0
    """The unreviewed buildings that have another class now."""
