"""Compares a fine-tuned model with the one that it started from, and says where it is no gain."""

from dataclasses import dataclass
from statistics import mean
from typing import Literal

LEAST_GAIN = 0.01
"""Of the mean over the classes. Less is within what another seed gives."""
NOTABLE_LOSS = 0.1
"""Of one class."""
UNFOUND = 0.02
FEWEST_STEPS = 100
"""Training that the clock stops sooner than this has hardly left its warm-up."""


@dataclass(frozen=True)
class Scores:
    per_class: dict[str, float]
    any_class: float | None = None
    """A detector's AP when classes are ignored."""

    @property
    def mean(self) -> float:
        return mean(self.per_class.values())


@dataclass(frozen=True)
class Comparison:
    """Both models on the same held-out labels."""

    start: str
    """The name of the starting model."""
    measure: Literal["AP", "F1"]
    before: Scores
    """Only of the classes that the starting model has under some name: its 0 on any other would pass for a gain."""
    after: Scores
    taught: dict[str, int]
    held_out: dict[str, int]
    """Labels per class."""
    steps: int
    planned_steps: int

    @property
    def comparable(self) -> bool:
        """Whether the two means are over the same classes."""
        return self.before.per_class.keys() == self.after.per_class.keys()

    @property
    def warnings(self) -> list[str]:
        by_class = [self._class_warning(name) for name in self.taught]
        return [warning for warning in (self._stopped_early(), self._no_gain(), *by_class) if warning]

    def _stopped_early(self) -> str | None:
        if self.steps >= min(self.planned_steps, FEWEST_STEPS):
            return None
        return f"Hardly trained: --minutes stopped it after {self.steps} of {self.planned_steps} steps."

    def _no_gain(self) -> str | None:
        """A model that has learnt a new class is a gain even if it holds level on the rest."""
        shared = self.before.per_class
        if shared:
            measure = f"mean {self.measure}" if self.comparable else f"mean {self.measure} of {', '.join(shared)}"
            before = self.before.mean
            after = mean(self.after.per_class[name] for name in shared)
        elif self.before.any_class is not None and self.after.any_class is not None:
            measure = "AP with classes ignored"
            before = self.before.any_class
            after = self.after.any_class
        else:
            return None
        figures = f"{self.start} on the held-out labels: {measure} {after:.3f} against {before:.3f}."
        if after < before - LEAST_GAIN:
            return f"Worse than {figures}"
        if self.comparable and after < before + LEAST_GAIN:
            return f"No better than {figures}"
        return None

    def _class_warning(self, name: str) -> str | None:
        if name not in self.after.per_class:
            return f"`{name}` is not measured: none of its {self.taught[name]} labels is held out."
        after = self.after.per_class[name]
        before = self.before.per_class.get(name, 0)
        labels = f"{self.taught[name]} labels taught, {self.held_out[name]} held out"
        if after < before - NOTABLE_LOSS or after < UNFOUND <= before:
            return f"Worse than {self.start} at `{name}`: {self.measure} {after:.3f} against {before:.3f} ({labels})."
        if after < UNFOUND:
            return f"Does not find `{name}`: {self.measure} {after:.3f} ({labels})."
        return None
