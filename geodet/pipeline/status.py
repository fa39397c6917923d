"""What a run tells its caller: progress while it works, and a summary at the end."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from geodet.errors import GeodetError

Progress = Callable[[str, int, int], None]
"""Called with the stage's name, the steps done, and the steps in that stage (0 if unknown)."""


class CancelledError(GeodetError):
    """The caller stopped the run. Finished work is kept for the next attempt."""


@dataclass(frozen=True)
class Summary:
    folder: Path
    """`<out>/<collection>/<run id>`."""
    status: Literal["complete", "partial"]
    counts: dict[str, int]
    """Buildings per class: the headline."""
    ungraded: dict[str, int]
    """The other rows of the layer `buildings`: `not_detected` and `not_assessed`."""
    unmatched: int
    """Detections that no known building accounts for. They are in no other count."""
    footprints: dict[str, int]
    """Footprints per class; empty if none were given."""
    assessed_km2: float
    device: str
    tiles: dict[str, int]
    """How many were `assessed`, `empty` and `failed`, and how many came `resumed` from an earlier run."""
    failures: list[str]
    """One message for each file that was not read in full."""
    skipped: list[str]
    """One message for each file that is not imagery to assess."""
    notes: list[str]
    """What was assumed about the imagery or is odd in the result, for the user to check."""
    seconds: dict[str, float]
    """Time per stage."""
    worker_seconds: dict[str, float]
    """Time spent to `read`, to `detect` and to `grade`, summed over the workers."""
    reused: bool = False
    """The run had been finished before, and nothing was done."""
