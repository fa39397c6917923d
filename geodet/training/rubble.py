"""Adds rubble and its look-alikes to training crops, since labelled rubble is scarce."""

from functools import partial

import cv2
import numpy as np

from geodet.boxes import area, intersection
from geodet.nets.network import IGNORED
from geodet.training.examples import Example
from geodet.training.masks import cover, greenness, smooth_noise

PASTE_MARGIN = 5
MAX_PASTED = 12
TIMBER = np.array([175, 160, 145], np.float32)


def paste(base: Example, donor: Example, label: int) -> Example:
    """Lay the donor's objects of one class, with a soft margin of their ground, where `base` has none."""
    free = ~(intersection(donor.xyxy[:, None], base.xyxy) > 0.1 * area(base.xyxy)).any(1)
    chosen = np.flatnonzero(free & (donor.labels == label))[:MAX_PASTED]
    weight = cv2.blur(cover(donor.hulls[chosen], base.pixels.shape, PASTE_MARGIN), (PASTE_MARGIN, PASTE_MARGIN))
    pixels = cv2.blendLinear(donor.pixels, base.pixels, weight, 1 - weight)
    hulls = np.concatenate([base.hulls, donor.hulls[chosen]])
    labels = np.r_[base.labels, donor.labels[chosen]]
    return Example(pixels, hulls, labels)  # type: ignore[arg-type]


def shatter(crop: Example, label: int, random: np.random.Generator) -> Example:
    """Break some buildings into shards, strew more around them, and give them `label`."""
    chosen = (crop.labels != IGNORED) & (random.random(len(crop.labels)) < random.uniform(0.3, 1))
    height, width = crop.pixels.shape[:2]
    noise = partial(smooth_noise, random, (height, width))

    # Shards are the roof's own pixels from nearby, mixed with bare timber and with the shadows between them.
    source = np.indices((height, width), np.float32)[::-1].transpose(1, 2, 0) + 5 * noise(4, 2)
    shards = cv2.remap(crop.pixels, source.astype(np.float32), None, cv2.INTER_LINEAR).astype(np.float32)
    shards += (TIMBER * random.uniform(0.6, 1.1) - shards) * random.uniform(0.15, 0.6)
    shards *= np.exp(random.uniform(0.12, 0.25) * (noise(2) + noise(5)))[..., None] + 0.04 * noise(3, 3)

    roofs = cover(crop.hulls[chosen], crop.pixels.shape, 1)
    strewn = cv2.GaussianBlur(roofs, (0, 0), random.uniform(5, 20)) * random.uniform(0.6, 2.5)
    density = np.maximum(roofs * random.uniform(0.75, 1.2), strewn.clip(0, 0.75))
    weight = (4 * (density - 0.5) + 0.8 * noise(2) + 0.7 * noise(9)).clip(0, 1) * (density > 0.03)
    weight *= 1 - cover(crop.hulls[~chosen], crop.pixels.shape, 1)
    change = (shards.clip(0, 255) - crop.pixels) * weight[..., None] * random.uniform(0.65, 1)
    pixels = (crop.pixels + cv2.GaussianBlur(change, (0, 0), random.uniform(0.5, 0.9))).clip(0, 255)
    return Example(pixels.astype(np.uint8), crop.hulls, np.where(chosen, label, crop.labels))


def wither(crop: Example, random: np.random.Generator) -> Example:
    """Turn patches of vegetation pale, grey and twiggy, like leafless trees, which can pass for rubble."""
    x = crop.pixels.astype(np.float32)
    noise = partial(smooth_noise, random, crop.pixels.shape)
    grey = x.mean(2)
    green = greenness(x, grey)
    patches = (2 * (noise(random.uniform(10, 40)) + random.uniform(-0.8, 0.8))).clip(0, 1)
    weight = (10 * green).clip(0, 1) * patches * (1 - cover(crop.hulls, x.shape, 3))
    twigs = np.exp(random.uniform(0.03, 0.12) * (noise(1.5) + noise(4)))
    bare = (grey * random.uniform(1, 1.8) + random.uniform(0, 50)) * twigs
    x += (bare[..., None] * random.uniform((1, 0.92, 0.88), (1.12, 1, 1.06)) - x) * weight[..., None]
    return Example(x.clip(0, 255).astype(np.uint8), crop.hulls, crop.labels)
