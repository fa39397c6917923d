"""Draws floods onto training crops, since the labelled ones show few colours of water."""

from functools import partial

import cv2
import numpy as np

from geodet.boxes import Floats
from geodet.training.examples import Example
from geodet.training.masks import cover, greenness, smooth_noise

WATERS = np.array([(168, 146, 112), (140, 134, 104), (100, 110, 80), (48, 62, 56)], np.float32)
"""Mud, silt, green and peat. A flood is a blend of them, and never as grey as a car park."""
YARD_PX = 6
FLOODED_SHARE = 0.35
"""A building is flooded if water is seen on this much of the ground within `YARD_PX` of it."""


def flood(crop: Example, intact: int, flooded: int, random: np.random.Generator) -> Example:
    """Put the low ground under water. Roofs and most trees stand clear of it, and shadows fall on it."""
    pixels = crop.pixels.astype(np.float32)
    noise = partial(smooth_noise, random, pixels.shape)
    depth = noise(random.uniform(50, 120)) + 0.12 * noise(8) + random.uniform(-0.6, 1.8)
    low_ground = (6 * depth).clip(0, 1)

    grey = pixels.mean(axis=2)
    usual = np.median(grey) + 1
    colour = random.dirichlet(np.full(len(WATERS), 0.4)).astype(np.float32) @ WATERS * random.uniform(0.8, 1.1)
    shade = (grey / (0.6 * usual)).clip(0.55, 1)
    water = colour * (shade * (1 + 0.025 * noise(30) + 0.012 * noise(2)))[..., None]

    roofs = cover(crop.hulls, pixels.shape, 1)
    standing = np.maximum(roofs, _trees(pixels, grey, usual, random))
    weight = cv2.blur(low_ground * (1 - standing) * (grey > 0), (3, 3)) * random.uniform(0.82, 1)
    pixels += (water - pixels) * weight[..., None]
    is_wet = np.array([_wet_share(hull, weight, roofs) > FLOODED_SHARE for hull in crop.hulls], bool)
    labels = np.where(is_wet & (crop.labels == intact), flooded, crop.labels)
    return Example(pixels.clip(0, 255).astype(np.uint8), crop.hulls, labels)


def _trees(pixels: Floats, grey: Floats, usual: float, random: np.random.Generator) -> Floats:
    """Crowns are green, and darker and rougher than grass."""
    green = greenness(pixels, grey)
    level = cv2.blur(grey, (7, 7))
    roughness = cv2.blur(np.abs(grey - level), (7, 7)) / (level + 10)
    is_crown = (green > 0.06) & (level < usual * random.uniform(0.8, 1.3)) & (roughness > random.uniform(0.03, 0.07))
    return np.asarray(cv2.medianBlur(is_crown.view(np.uint8), 5), np.float32)


def _wet_share(hull: Floats, water: Floats, roofs: Floats) -> float:
    """Between close-set roofs too little ground is seen to tell, so a tenth of them counts as dry ground."""
    left, top = (hull.min(axis=0) - YARD_PX).clip(0).astype(int)
    right, bottom = (hull.max(axis=0) + YARD_PX).clip(0).astype(int)
    yard = np.s_[top:bottom, left:right]
    return float(water[yard].sum() / ((1 - 0.9 * roofs[yard]).sum() + 1))
