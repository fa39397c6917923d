"""Makes a picture look as if another camera had taken it in other light."""

from functools import cache

import cv2
import numpy as np

from geodet.boxes import Floats, Pixels
from geodet.training.recipe import Augmentation

_LEVELS = np.linspace(0, 1, 256)[:, None]
_GREY = np.full((3, 3), 1 / 3)
_HUE_TURN = np.roll(np.eye(3), 1, 0) - np.roll(np.eye(3), -1, 0)


def vary(pixels: Pixels, augment: Augmentation, random: np.random.Generator) -> Pixels:
    if augment.sensor:
        pixels = _other_sensor(pixels, augment.sensor, random)
    if augment.colour:
        pixels = _other_light(pixels, augment.colour, random)
    return pixels


def _draw(random: np.random.Generator, spread: float, count: int = 1) -> Floats:
    """From -spread to spread, more often near 0."""
    return random.triangular(-spread, 0, spread, count)


@cache
def _noise(values: int) -> Floats:
    """Drawing new noise for each picture would cost more than all the rest, so each takes a stretch of this."""
    return np.random.default_rng(0).standard_normal(2 * values, np.float32)


def _other_sensor(pixels: Pixels, strength: float, random: np.random.Generator) -> Pixels:
    sharpening = max(_draw(random, 3 * strength).item(), -1)  # -1 is the blurred image; above 0 is an unsharp mask.
    blurred = cv2.GaussianBlur(pixels, (7, 7), 1.1 + _draw(random, 0.8).item())
    varied = cv2.addWeighted(pixels, 1 + sharpening, blurred, -sharpening, 0)
    if (grain := _draw(random, 10 * strength).item()) > 0:
        noise = _noise(pixels.size)[random.integers(pixels.size) :][: pixels.size].reshape(pixels.shape)
        varied = cv2.addWeighted(varied, 1, noise, grain, 0, dtype=cv2.CV_8U)
    return np.asarray(varied, np.uint8)


def _other_light(pixels: Pixels, strength: float, random: np.random.Generator) -> Pixels:
    hue = _draw(random, 0.25 * strength) * _HUE_TURN
    saturation = np.exp(_draw(random, 0.8 * strength))
    tinted = cv2.transform(pixels, _GREY + (np.eye(3) - _GREY + hue) * saturation)

    mean = sum(cv2.mean(pixels)) / 3 / 255
    contrast = np.exp(_draw(random, 0.7 * strength) + 0.1 * strength)
    gain = np.exp(_draw(random, 0.5 * strength) + 0.1 * strength + _draw(random, 0.12 * strength, 3))
    cast = _draw(random, 0.05 * strength, 3)
    gamma = np.exp(_draw(random, 0.4 * strength))
    curves = ((mean + (_LEVELS - mean) * contrast) * gain + cast).clip(0, 1) ** gamma
    return np.asarray(cv2.LUT(tinted, (255 * curves).round().astype(np.uint8)[None]), np.uint8)
