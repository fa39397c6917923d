"""The columns of an overhead run's layers."""

from collections.abc import Mapping, Sequence

TIME = "datetime64[ms, UTC]"
_SEEN = {"area_m2": "float64", "scene": "string", "datetime": TIME, "model": "string"}
DETECTIONS = {"id": "string", "class": "string", "score": "float64", **_SEEN}
SUPERSEDED = {"why": "string", "superseded_by": "string", "superseded_by_id": "string", "damage_removed": "bool"}
"""What the layer `superseded` has beside the columns of a building."""
UNMATCHED = "unmatched"
"""The `found_in` of a detection that no known building accounts for."""
JOINED = "joined"
"""The `why` of a piece that stands as part of a larger outline."""


def probabilities(classes: Sequence[str]) -> list[str]:
    return [f"p_{name}" for name in classes]


def buildings(classes: Sequence[str]) -> dict[str, str]:
    """A footprint's own columns follow these."""
    graded = {"building_id": "string", "class": "string", "score": "float64"}
    chances = dict.fromkeys(probabilities(classes), "float64")
    found = {"found_in": "string", "evidence": "string", "detection_id": "string"}
    return graded | chances | found | _SEEN


def unmatched(classes: Sequence[str]) -> Mapping[str, str]:
    """Each is a detection, and has its `id`."""
    shared = {name: kind for name, kind in buildings(classes).items() if name not in ("evidence", "detection_id")}
    return {"id": "string"} | shared
