"""Adds rubble and its look-alikes to training crops, since labelled rubble is scarce."""

from functools import partial
from typing import Any

import cv2
import numpy as np

from geodet.boxes import Floats, area, intersection
from geodet.nets.network import IGNORED
from geodet.training.examples import Example

PASTE_MARGIN = 5
MAX_PASTED = 12
TIMBER = np.array([175, 160, 145], np.float32)


def _cover(hulls: Floats, shape: tuple[int, ...], margin: int) -> Floats:
    """1 on the hulls and within `margin` pixels of them, else 0."""
    mask = np.zeros(shape[:2], np.uint8)
    for hull in hulls.round().astype(np.int32):
        cv2.fillPoly(mask, [hull], 1)
        cv2.polylines(mask, [hull], True, 1, 2 * margin)
    return mask.astype(np.float32)


def _noise(random: np.random.Generator, shape: tuple[int, ...], grain: float, channels: int = 1) -> Any:
    """Smooth, about normal, and changing over `grain` pixels."""
    coarse = random.standard_normal((int(shape[0] / grain) + 2, int(shape[1] / grain) + 2, channels), np.float32)
    return cv2.resize(coarse, shape[1::-1], interpolation=cv2.INTER_CUBIC)


def paste(base: Example, donor: Example, label: int) -> Example:
    """Lay the donor's objects of one class, with a soft margin of their ground, where `base` has none."""
    free = ~(intersection(donor.xyxy[:, None], base.xyxy) > 0.1 * area(base.xyxy)).any(1)
    chosen = np.flatnonzero(free & (donor.labels == label))[:MAX_PASTED]
    weight = cv2.blur(_cover(donor.hulls[chosen], base.pixels.shape, PASTE_MARGIN), (PASTE_MARGIN, PASTE_MARGIN))
    pixels = cv2.blendLinear(donor.pixels, base.pixels, weight, 1 - weight)
    hulls = np.concatenate([base.hulls, donor.hulls[chosen]])
    labels = np.r_[base.labels, donor.labels[chosen]]
    return Example(pixels, hulls, labels)  # type: ignore[arg-type]


def shatter(crop: Example, label: int, random: np.random.Generator) -> Example:
    """Break some buildings into shards, strew more around them, and give them `label`."""
    chosen = (crop.labels != IGNORED) & (random.random(len(crop.labels)) < random.uniform(0.3, 1))
    height, width = crop.pixels.shape[:2]
    noise = partial(_noise, random, (height, width))

    # Shards are the roof's own pixels from nearby, mixed with bare timber and with the shadows between them.
    source = np.indices((height, width), np.float32)[::-1].transpose(1, 2, 0) + 5 * noise(4, 2)
    shards = cv2.remap(crop.pixels, source.astype(np.float32), None, cv2.INTER_LINEAR).astype(np.float32)
    shards += (TIMBER * random.uniform(0.6, 1.1) - shards) * random.uniform(0.15, 0.6)
    shards *= np.exp(random.uniform(0.12, 0.25) * (noise(2) + noise(5)))[..., None] + 0.04 * noise(3, 3)

    roofs = _cover(crop.hulls[chosen], crop.pixels.shape, 1)
    strewn = cv2.GaussianBlur(roofs, (0, 0), random.uniform(5, 20)) * random.uniform(0.6, 2.5)
    density = np.maximum(roofs * random.uniform(0.75, 1.2), strewn.clip(0, 0.75))
    weight = (4 * (density - 0.5) + 0.8 * noise(2) + 0.7 * noise(9)).clip(0, 1) * (density > 0.03)
    weight *= 1 - _cover(crop.hulls[~chosen], crop.pixels.shape, 1)
    change = (shards.clip(0, 255) - crop.pixels) * weight[..., None] * random.uniform(0.65, 1)
    pixels = (crop.pixels + cv2.GaussianBlur(change, (0, 0), random.uniform(0.5, 0.9))).clip(0, 255)
    return Example(pixels.astype(np.uint8), crop.hulls, np.where(chosen, label, crop.labels))


def wither(crop: Example, random: np.random.Generator) -> Example:
    """Turn patches of vegetation pale, grey and twiggy, like leafless trees, which can pass for rubble."""
    x = crop.pixels.astype(np.float32)
    noise = partial(_noise, random, crop.pixels.shape)
    grey = x.mean(2)
    green = cv2.blur((2 * x[..., 1] - x[..., 0] - x[..., 2]) / (grey + 10), (5, 5))
    patches = (2 * (noise(random.uniform(10, 40)) + random.uniform(-0.8, 0.8))).clip(0, 1)
    weight = (10 * green).clip(0, 1) * patches * (1 - _cover(crop.hulls, x.shape, 3))
    twigs = np.exp(random.uniform(0.03, 0.12) * (noise(1.5) + noise(4)))
    bare = (grey * random.uniform(1, 1.8) + random.uniform(0, 50)) * twigs
    x += (bare[..., None] * random.uniform((1, 0.92, 0.88), (1.12, 1, 1.06)) - x) * weight[..., None]
    return Example(x.clip(0, 255).astype(np.uint8), crop.hulls, crop.labels)
