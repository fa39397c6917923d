"""The one interface to a grader: pictures with buildings' outlines in, what a network makes of each out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from geodet.boxes import Floats, Pixels
from geodet.inference.chips import cut, draw, ground_side, trace
from geodet.inference.devices import open_network
from geodet.inference.grader_card import OUTPUTS, GraderCard
from geodet.inference.models import Model
from geodet.nets.spec import DESCRIPTOR

BATCHES = {"cpu": 16, "cuda": 256}
"""Chips a call. A CPU's stay in its cache. Every call is filled up to this, since a new shape costs a new plan."""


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
    origin: Floats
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
        self._batch = BATCHES[device]
        self._networks = {name: open_network(model, name, device, threads) for name in model.card.networks}

    def see(self, network: str, subjects: Sequence[Subject], before: Floats | None = None) -> Seen:
        """There must be a subject. `before` holds the descriptor of each one's before chip, or zeros."""
        spec = self.card.networks[network]
        low, high = _bounds(subjects)
        metres = np.array([subject.metres for subject in subjects])
        middle = (low + high) / 2
        scale = metres * spec.side / ground_side(spec, ((high - low) * metres).max(1))[:, None]
        origin = middle - spec.side / 2 / scale

        inputs = {
            name: np.zeros((self._batch, *given.shape), given.dtype)  # type: ignore[arg-type]
            for name, given in self.card.signatures()[network].inputs.items()
        }
        if before is None:
            before = np.zeros((len(subjects), DESCRIPTOR))
        batches = []
        for start in range(0, len(subjects), self._batch):
            rows = range(start, min(start + self._batch, len(subjects)))
            for slot, row in enumerate(rows):
                subject = subjects[row]
                inputs["pixels"][slot] = cut(subject.pixels, np.diag(scale[row]), middle[row], spec.side)
                inputs["prompt"][slot] = draw((subject.ring - origin[row]) * scale[row], spec.side)
            inputs["before"][: len(rows)] = before[rows]
            batches.append(self._networks[network](inputs))
        outputs = {name: np.concatenate([batch[name] for batch in batches])[: len(subjects)] for name in OUTPUTS}
        return Seen(**outputs, origin=origin, scale=scale)


def _bounds(subjects: Sequence[Subject]) -> tuple[Floats, Floats]:
    points = np.concatenate([subject.ring for subject in subjects])
    starts = np.cumsum([0, *(len(subject.ring) for subject in subjects[:-1])])
    return np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts)
