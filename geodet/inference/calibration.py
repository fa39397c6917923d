"""Platt scaling: score = sigmoid(a * logit(raw) + b), so that 0.8 means right about 8 times in 10."""

import numpy as np

from geodet.boxes import Floats

IDENTITY = (1.0, 0.0)
"""The line that leaves scores as they are."""
DEFAULT_THRESHOLD = 0.3
"""Of a class that was never calibrated."""


def logit(p: Floats) -> Floats:
    p = p.astype(np.float64).clip(1e-9, 1 - 1e-9)
    return np.log(p / (1 - p))


def sigmoid(x: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(x / 2)


def calibrated(raw: Floats, line: Floats) -> Floats:
    """`line` is (..., 2): a and b."""
    return sigmoid(line[..., 0] * logit(raw) + line[..., 1])


def uncalibrated(score: Floats, line: Floats) -> Floats:
    return sigmoid((logit(score) - line[..., 1]) / line[..., 0])


def log_softmax(logits: Floats) -> Floats:
    """Along the last axis."""
    return logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True)
