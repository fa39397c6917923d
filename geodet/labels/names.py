"""Class names as people type them: `Destroyed ` and `destroyed` are one class."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from geodet.classes import Classes, known_meaning, spelling_key
from geodet.labels.labelled import LabelledSet


def unite(parts: Sequence[LabelledSet], known: Sequence[str]) -> LabelledSet:
    """One set, whose classes are the `known` ones, in their spelling and order, then any others that have labels."""
    spelling = {spelling_key(name): name for name in known}
    for part in parts:
        for name in (part.classes[n] for image in part.images for n in np.unique(image.label)):
            spelling.setdefault(spelling_key(name), " ".join(name.split()))
    index = {name: n for n, name in enumerate(spelling)}
    images = []
    for part in parts:
        renumbered = np.array([index.get(spelling_key(name), -1) for name in part.classes], np.int64)
        images += [replace(image, label=renumbered[image.label]) for image in part.images]
    return LabelledSet(list(spelling.values()), images)


def own_classes(labelled: LabelledSet) -> LabelledSet:
    """Without the classes that have no labels."""
    return unite([labelled], [name for name, count in labelled.counts.items() if count])


def counterpart(name: str, model: Classes) -> str | None:
    """The model's class that is nearest in meaning: `undamaged` for `no-damage`, and `damaged` for `minor-damage`.

    Intact, partly damaged and destroyed are never taken for one another.
    """
    if name in model.names:
        return name
    severity = known_meaning(name).severity
    if severity is None:
        return None
    distances = {
        other: abs(meaning.severity - severity)
        for other, meaning in model.meanings.items()
        if meaning.severity is not None and _band(meaning.severity) == _band(severity)
    }
    return min(distances, key=distances.__getitem__, default=None)


def as_counterparts(labelled: LabelledSet, model: Classes) -> LabelledSet:
    """Numbered as the model's classes are. Those that it has nothing like come after."""
    renamed = [counterpart(name, model) or name for name in labelled.classes]
    return unite([LabelledSet(renamed, labelled.images)], model.names)


def _band(severity: float) -> float:
    return severity if severity in (0, 1) else 0.5
