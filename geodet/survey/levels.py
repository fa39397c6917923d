"""The rule table that turns the damage seen in a building's photos into an indicative level."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Protocol


class Level(StrEnum):
    """There is no "safe": a photo shows only part of a building, and the model misses damage."""

    SEVERE = "severe"
    HEAVY = "heavy"
    MODERATE = "moderate"
    SLIGHT = "slight"
    UNGRADED = "ungraded"
    NOT_DETECTED = "not_detected"
    NOT_ASSESSED = "not_assessed"


WORST_FIRST = [level.value for level in Level]
SURE_COLLAPSE = 0.55
"""The score from which one box is enough. Chosen on the validation photos, where it loses no true `severe`."""


class Scored(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def score(self) -> float: ...


@dataclass(frozen=True)
class Rule:
    level: Level
    words: str
    needs: Mapping[str, int] = field(default_factory=dict)
    """How many findings of each class one file must show."""
    least_score: float = 0

    def is_met_by(self, findings: Sequence[Scored]) -> bool:
        counts = Counter(finding.name for finding in findings if finding.score >= self.least_score)
        return all(counts[name] >= least for name, least in self.needs.items())


# The first row that one photo or video meets decides. Counts are never added across files, because ten photos of
# one crack are still one crack.
RULES = (
    Rule(Level.SEVERE, "collapse", {"collapse": 1}, SURE_COLLAPSE),
    Rule(Level.SEVERE, "collapse with debris", {"collapse": 1, "debris": 1}),
    Rule(Level.SEVERE, "collapse in two places", {"collapse": 2}),
    Rule(Level.HEAVY, "debris", {"debris": 1}),
    Rule(Level.HEAVY, "one doubtful collapse: look at the picture", {"collapse": 1}),
    Rule(Level.MODERATE, "spalling", {"spalling": 1}),
    Rule(Level.MODERATE, "three or more cracks in one photo or video", {"crack": 3}),
    Rule(Level.SLIGHT, "one or two cracks", {"crack": 1}),
)
OTHER_CLASSES = Rule(Level.UNGRADED, "only classes that the rule table does not know")
NOTHING_SEEN = Rule(Level.NOT_DETECTED, "no damage detected, which does not mean that the building is safe")
NOTHING_READ = Rule(Level.NOT_ASSESSED, "none of its files could be read")


def find_rule(files: Sequence[Sequence[Scored]]) -> Rule:
    """The rule that applies to a building, given the findings in each of its files."""
    for rule in RULES:
        if any(rule.is_met_by(findings) for findings in files):
            return rule
    if any(files):
        return OTHER_CLASSES
    return NOTHING_SEEN if files else NOTHING_READ
