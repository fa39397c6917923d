"""The rule table that turns the damage seen in a building's photos into an indicative level."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum


class Level(StrEnum):
    """There is no "safe": a photo shows only part of a building, and the model misses damage."""

    SEVERE = "severe"
    HEAVY = "heavy"
    MODERATE = "moderate"
    SLIGHT = "slight"
    UNGRADED = "ungraded"
    NOT_DETECTED = "not_detected"
    NOT_ASSESSED = "not_assessed"


@dataclass(frozen=True)
class Rule:
    level: Level
    words: str
    name: str = ""
    least: int = 1


# The first row that one photo or video meets decides. Counts are never added across files, because ten photos of
# one crack are still one crack.
RULES = (
    Rule(Level.SEVERE, "collapse", "collapse"),
    Rule(Level.HEAVY, "debris", "debris"),
    Rule(Level.MODERATE, "spalling", "spalling"),
    Rule(Level.MODERATE, "three or more cracks in one photo or video", "crack", 3),
    Rule(Level.SLIGHT, "one or two cracks", "crack"),
)
OTHER_CLASSES = Rule(Level.UNGRADED, "only classes that the rule table does not know")
NOTHING_SEEN = Rule(Level.NOT_DETECTED, "no damage detected, which does not mean that the building is safe")
NOTHING_READ = Rule(Level.NOT_ASSESSED, "none of its files could be read")


def grade(files: Sequence[Sequence[str]]) -> Rule:
    """The rule that applies to a building, given the class of each finding in each of its files."""
    for rule in RULES:
        if any(names.count(rule.name) >= rule.least for names in files):
            return rule
    if any(files):
        return OTHER_CLASSES
    return NOTHING_SEEN if files else NOTHING_READ
