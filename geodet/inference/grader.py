"""The one interface to a grader: pictures with buildings' outlines in, what a network makes of each out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from geodet.boxes import Floats, Integers, Pixels
from geodet.inference.chips import crop, draw, ground_side, trace
from geodet.inference.devices import open_network
from geodet.inference.grader_card import OUTPUTS, GraderCard
from geodet.inference.models import Model
from geodet.nets.spec import DESCRIPTOR, ChipSpec

BATCHES = {"cpu": (1, 2, 4, 8, 16, 24, 32), "cuda": (64, 128, 192, 256)}
"""A call is filled up to one of these numbers of chips, since each new shape costs the runtime a new plan.

A CPU's largest stays in its cache.
"""


class Subject(NamedTuple):
    """A building in a picture."""

    pixels: Pixels
    metres: Floats
    """The ground size of a pixel, across and down."""
    ring: Floats
    """Its footprint or box, (k, 2), in the picture's pixels."""


@dataclass(frozen=True)
class Seen:
    """A row for each subject. The fields are those that `ChipNetwork.forward` describes."""

    descriptor: Floats
    outline: Floats
    fit: Floats
    embedding: Floats
    presence: Floats
    logits: Floats
    origin: Integers
    scale: Floats
    """(n, 2) each: where a chip's corner lies in its picture, and the chip pixels to one of the picture's."""

    def ring(self, row: int) -> Floats | None:
        """The outline that the network drew, in the picture's pixels."""
        traced = trace(self.outline[row])
        return None if traced is None else traced / self.scale[row] + self.origin[row]


class Grader:
    """Threads may share one. `threads` is how many cores a single call uses on the CPU."""

    def __init__(self, model: Model[GraderCard], device: str = "cpu", threads: int = 1) -> None:
        self.card = model.card
        self._batches = BATCHES[device]
        self._networks = {name: open_network(model, name, device, threads) for name in model.card.networks}

    def see(self, network: str, subjects: Sequence[Subject], before: Floats | None = None) -> Seen:
        """There must be a subject. `before` holds the descriptor of each one's before chip, or zeros."""
        spec = self.card.networks[network]
        windows = _windows(spec, subjects)
        origin = windows[:, :2]
        scale = spec.side / (windows[:, 2:] - origin)
        if before is None:
            before = np.zeros((len(subjects), DESCRIPTOR))

        batches = []
        most = self._batches[-1]
        for start in range(0, len(subjects), most):
            rows = range(start, min(start + most, len(subjects)))
            inputs = self._blank(network, len(rows))
            for slot, row in enumerate(rows):
                subject = subjects[row]
                inputs["pixels"][slot] = crop(subject.pixels, windows[row].tolist(), spec.side)
                inputs["prompt"][slot] = draw((subject.ring - origin[row]) * scale[row], spec.side)
            inputs["before"][: len(rows)] = before[rows]
            batches.append(self._networks[network](inputs))
        outputs = {name: np.concatenate([batch[name] for batch in batches])[: len(subjects)] for name in OUTPUTS}
        return Seen(**outputs, origin=origin, scale=scale)

    def _blank(self, network: str, chips: int) -> dict[str, NDArray[Any]]:
        size = next(size for size in self._batches if size >= chips)
        inputs = self.card.signatures()[network].inputs
        return {name: np.zeros([size, *given.shape], given.dtype) for name, given in inputs.items()}  # type: ignore[list-item]


def _windows(spec: ChipSpec, subjects: Sequence[Subject]) -> Integers:
    """(n, 4): the whole pixels of its picture that each subject's chip shows."""
    points = np.concatenate([subject.ring for subject in subjects])
    starts = np.cumsum([0, *(len(subject.ring) for subject in subjects[:-1])])
    low = np.minimum.reduceat(points, starts)
    high = np.maximum.reduceat(points, starts)
    metres = np.array([subject.metres for subject in subjects])
    size = np.ceil(ground_side(spec, ((high - low) * metres).max(axis=1))[:, None] / metres)
    origin = np.round((low + high - size) / 2)
    return np.hstack([origin, origin + size]).astype(int)
