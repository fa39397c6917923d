"""Cuts a training chip from a place: turned, zoomed, and prompted as roughly as a footprint or a detector would."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from geodet.boxes import Floats, Pixels, corners
from geodet.inference.chips import MOST_SKIPPED, draw, ground_side
from geodet.nets.spec import ChipSpec
from geodet.training.examples import warp
from geodet.training.grader.buildings import NO_BUILDING, Place
from geodet.training.recipe import Augmentation

BOX_SHARE = 0.35
"""Of the buildings that no detector's box prompts, the share that is prompted by a made-up box."""
SHIFT_M = 1.2
"""How far a footprint usually lies from its building, once its neighbourhood's offset is taken off."""
COARSE_M = 0.5
COARSENED_SHARE = 0.2
"""Fine imagery is sometimes shown as a satellite would see it, so that sharpness says nothing of the class."""


@dataclass(frozen=True)
class Chip:
    pixels: Pixels
    prompt: Floats
    outline: Floats
    """The prompt and the true outline, in the chip's pixels."""
    hulls: Floats
    """Those of the buildings in view, the nearest to that outline first."""

    def masks(self, place: Place) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
        side = len(self.pixels)
        prompt = draw(self.prompt, side)
        return prompt, np.zeros_like(prompt) if place.label == NO_BUILDING else draw(self.outline, side)


def turn(place: Place, augment: Augmentation, random: np.random.Generator) -> Floats:
    """A 2 x 2 rotation, mirrored or not. A detector's box turns by right angles only, or it would not stay one."""
    free = augment.rotate == "freely" and place.box is None and place.exact and random.random() < 0.5
    quarters = random.uniform(0, 4) if free else random.integers(4)
    angle = 0 if augment.rotate == "no" else np.pi / 2 * quarters
    mirror = random.choice([-1, 1]) if augment.mirror else 1
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * [mirror, 1]


def cut(place: Place, spec: ChipSpec, turning: Floats, augment: Augmentation, random: np.random.Generator) -> Chip:
    outline = place.outline @ turning.T
    prompt = _rough(outline, place, random) if place.box is None else place.box @ turning.T
    zoom = np.exp(random.uniform(*np.log(augment.zoom)))
    border = cv2.BORDER_REFLECT if random.random() < 0.5 else cv2.BORDER_CONSTANT
    chip = _cut(place, spec, turning, prompt, zoom, border)
    if place.picture.resolution_m < COARSE_M / 2 and random.random() < COARSENED_SHARE:
        coarse = cv2.resize(chip.pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        return replace(chip, pixels=np.asarray(cv2.resize(coarse, None, fx=2, fy=2), np.uint8))
    return chip


def plain(place: Place, spec: ChipSpec) -> Chip:
    """The chip as a run would cut it."""
    prompt = place.outline if place.box is None else place.box
    return _cut(place, spec, np.eye(2), prompt, 1, cv2.BORDER_CONSTANT)


def _rough(outline: Floats, place: Place, random: np.random.Generator) -> Floats:
    """The outline, or the box around it, a little off in place and size."""
    low = outline.min(0)
    high = outline.max(0)
    middle = (low + high) / 2
    shift = random.standard_t(4, 2) * SHIFT_M / place.picture.resolution_m
    if random.random() < BOX_SHARE:
        box = corners(np.hstack([low, high]))
        return (box - middle) * np.exp(random.normal(0, 0.14, 2)) + middle + shift
    return (outline - middle) * np.exp(random.normal(0, 0.05)) + middle + shift


def _cut(place: Place, spec: ChipSpec, turning: Floats, prompt: Floats, zoom: float, border: int) -> Chip:
    """`prompt` is in the turned picture's pixels. `zoom` is how much finer the picture is taken to be than it is."""
    picture = place.picture
    middle = (prompt.min(0) + prompt.max(0)) / 2
    long_side_m = np.ptp(prompt, axis=0).max() * picture.resolution_m * zoom
    scale = spec.side / float(ground_side(spec, long_side_m)) * picture.resolution_m * zoom
    pixels = _warp_smoothly(picture.pixels, turning * scale, middle @ turning, spec.side, border)

    def in_chip(turned: Floats) -> Floats:
        return (turned - middle) * scale + spec.side / 2

    outline = in_chip(place.outline @ turning.T)
    hulls = in_chip(picture.hulls @ turning.T)
    away = np.abs(hulls.mean(axis=1) - outline.mean(axis=0)).max(axis=1)
    return Chip(pixels, in_chip(prompt), outline, hulls[away.argsort()[: (away < spec.side).sum()]])


def _warp_smoothly(pixels: Pixels, linear: Floats, centre: Floats, side: int, border: int) -> Pixels:
    """A square chip as `warp` gives it, but with no aliasing where the picture is much finer than the chip."""
    step = 1 / math.hypot(*linear[0])
    if step < MOST_SKIPPED:
        return warp(pixels, linear, centre, (side, side), border)
    factor = max(2, int(step))
    reach = side / 2 * np.abs(np.linalg.inv(linear)).sum(1) + 2 * factor
    start = (centre - reach).clip(0).astype(int)
    stop = (centre + reach).clip(0).astype(int)
    part = pixels[start[1] : stop[1], start[0] : stop[0]]
    if min(part.shape[:2]) < factor:
        return np.zeros((side, side, 3), np.uint8)
    reduced = cv2.resize(part, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
    return warp(np.asarray(reduced, np.uint8), linear * factor, (centre - start) / factor, (side, side), border)


def without_surroundings(chip: Chip, random: np.random.Generator) -> Chip:
    """Black beyond some sides of the building, as at a scene's edge."""
    side = len(chip.pixels)
    reach = random.uniform(-0.05, 0.1, 4) * side + side * (random.random(4) < 0.3)
    left, top = (chip.outline.min(0) - reach[:2]).clip(0, side // 2).astype(int)
    right, bottom = (chip.outline.max(0) + reach[2:]).clip(side // 2, side).astype(int)
    pixels = np.zeros_like(chip.pixels)
    pixels[top:bottom, left:right] = chip.pixels[top:bottom, left:right]
    return replace(chip, pixels=pixels)


def swept_away(chip: Chip, ground: Chip) -> Chip:
    """The chip with other ground in place of its building."""
    side = len(chip.pixels)
    mask = np.zeros((side, side), np.uint8)
    ring = chip.outline.round().astype(np.int32)
    cv2.fillPoly(mask, [ring], 1)
    cv2.polylines(mask, [ring], True, 1, side // 6)
    weight = cv2.blur(mask.astype(np.float32), (5, 5))
    return replace(chip, pixels=np.asarray(cv2.blendLinear(ground.pixels, chip.pixels, weight, 1 - weight), np.uint8))
