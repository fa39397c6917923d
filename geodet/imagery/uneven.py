"""Restores ground that is smoky or dark only in places, after its scene's stretch has done what one stretch can.

Any square of ground that holds a house also holds a shadow and a highlight. Where a whole square lacks one or the other
but still has detail, the tones of its neighbourhood are stretched. All other pixels are left exactly as they are.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from affine import Affine
from numpy.typing import NDArray

from geodet.boxes import Integers, Pixels, corners
from geodet.imagery.colour import PURE, Mask

SAMPLE_M = 2.0
SQUARE = 57
"""In samples: wider than nearly any roof or yard."""
SQUARE_M = SQUARE * SAMPLE_M
CONTEXT = 3 * SQUARE
"""The side of the ground around a square that bears on its correction."""
PLUME_SQUARE = 29
"""Where there is a veil, its thickness is followed this closely."""
SMOOTHING = 15
VEILED = (85, 105)
"""The darkest level of a square at which its correction begins, and at which it is whole."""
OPAQUE = (190, 205)
"""Between these it fades again: such a veil is cloud, and leaves too little to restore."""
SHADED = (62, 50)
"""As `VEILED`, for its brightest level."""
DARKEST = 36
BRIGHTEST = 205
"""Where the two are put."""
AIRLIGHT = 235
"""The level of haze that hides everything. The gain that undoes a thinner haze follows from it."""
DARK_SMOKE = 1.5
"""Smoke can be darker than that, and then needs up to this many times the gain."""
MOST_GAIN = 5
DETAIL = 11
"""A spot of 4 m has detail if, once restored, it stands out by this much from the 18 m around it."""
DETAILED_SHARE = (0.17, 0.25)
"""The share of such spots at which a correction begins, and is whole. Cloud, fields and waves have fewer."""
BLOCK = 256
"""A correction is applied in squares of this many pixels, since it leaves most of a picture alone."""


@dataclass(frozen=True)
class Correction:
    """Restored = pixel * gain + offset. Both are given for each sample, and the offset for each band."""

    gain: NDArray[np.float32]
    offset: NDArray[np.float32]
    transform: Affine
    """From samples to the scene's CRS."""

    def apply(self, pixels: Pixels, valid: Mask | None, transform: Affine) -> None:
        """Changes the pixels in place. `transform` leads from them to the scene's CRS."""
        to_samples = ~self.transform @ transform
        for left, top in self._touched_blocks(pixels, to_samples).tolist():
            block = np.s_[top : top + BLOCK, left : left + BLOCK]
            shown = None if valid is None else valid[block]
            pixels[block] = self._apply_to_block(pixels[block], shown, to_samples @ Affine.translation(left, top))

    def _touched_blocks(self, pixels: Pixels, to_samples: Affine) -> Integers:
        """The left and top of each block that lies on or next to a sample that is changed."""
        touched = (self.gain != 1) | (cv2.inRange(self.offset, (0, 0, 0), (0, 0, 0)) == 0)
        sums = cv2.integral(touched.view(np.uint8))
        origins = np.mgrid[: pixels.shape[1] : BLOCK, : pixels.shape[0] : BLOCK].reshape(2, -1).T
        in_pixels = corners(np.hstack([origins, origins + BLOCK]))
        x, y = to_samples @ (in_pixels[..., 0], in_pixels[..., 1])  # type: ignore[operator]
        in_samples = np.dstack([x, y])
        last = np.array(touched.shape[::-1]) - 1
        left, top = (in_samples.min(axis=1) - 1).clip(0, last).astype(int).T
        right, bottom = (in_samples.max(axis=1) + 1).clip(0, last).astype(int).T + 1
        return origins[sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left] > 0]

    def _apply_to_block(self, pixels: Pixels, valid: Mask | None, to_samples: Affine) -> NDArray[Any]:
        to_centres = Affine.translation(0.5, 0.5)
        matrix = np.reshape((~to_centres @ to_samples @ to_centres)[:6], (2, 3))
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        gain, offset = (
            cv2.warpAffine(field, matrix, pixels.shape[1::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE)
            for field in (self.gain, self.offset)
        )
        gained = cv2.multiply(pixels, cv2.merge([gain] * 3), dtype=cv2.CV_32F)
        restored = np.maximum(cv2.add(gained, offset, dtype=cv2.CV_8U), np.minimum(pixels, PURE + 1))
        # Pure white means blown out, and pure black means fill.
        kept = pixels >= 255 - PURE
        if valid is not None and not valid.all():
            kept |= ~valid[..., None]
        np.copyto(restored, pixels, where=kept)
        return restored


def may_be_uneven(pixels: Pixels, valid: Mask | None, metres: float) -> bool:
    """A quick test, which also holds for a picture that shows only part of a square."""
    samples, shown = _sample(pixels, valid, metres)
    return bool(_suspect(samples, shown, cv2.BORDER_REPLICATE).any())


def find_correction(pixels: Pixels, valid: Mask | None, transform: Affine, metres: float) -> Correction | None:
    """`metres` is the ground size of a pixel."""
    samples, shown = _sample(pixels, valid, metres)
    suspect = _suspect(samples, shown, cv2.BORDER_CONSTANT)
    if not suspect.any():
        return None
    gain = np.ones(shown.shape, np.float32)
    offset = np.zeros(samples.shape, np.float32)
    for window, patch in _patches(suspect):
        if found := _gain_and_offset(samples[window], shown[window]):
            cv2.copyTo(found[0], patch, gain[window])
            cv2.copyTo(found[1], patch, offset[window])
    if (gain == 1).all() and not offset.any():
        return None
    to_pixels = Affine.scale(pixels.shape[1] / shown.shape[1], pixels.shape[0] / shown.shape[0])
    return Correction(gain, offset, transform @ to_pixels)


def _patches(suspect: Mask) -> Iterator[tuple[tuple[slice, slice], NDArray[np.uint8]]]:
    """The window around each stretch of suspect ground, with that stretch's mask in it."""
    stretches = cv2.dilate(suspect.view(np.uint8), square(CONTEXT))
    for contour in cv2.findContours(stretches, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        left, top, width, height = cv2.boundingRect(contour)
        patch = np.zeros((height, width), np.uint8)
        cv2.fillPoly(patch, [contour], 1, offset=(-left, -top))
        yield np.s_[top : top + height, left : left + width], patch


def _gain_and_offset(samples: Pixels, shown: Mask) -> tuple[NDArray[np.float32], NDArray[np.float32]] | None:
    grey = cv2.cvtColor(samples, cv2.COLOR_RGB2GRAY)
    floors = _floor(samples, shown, PLUME_SQUARE)
    floor = cv2.cvtColor(floors, cv2.COLOR_RGB2GRAY)
    ceiling = np.maximum(255 - _floor(255 - grey, shown, SQUARE), floor + 1)
    veiled = _ramp(_floor(grey, shown, SQUARE), VEILED) * (1 - _ramp(floor, OPAQUE))
    veiled *= cv2.blur((~is_green(floors)).astype(np.float32), (SMOOTHING, SMOOTHING))
    shaded = _ramp(ceiling, SHADED)

    haze_gain = (AIRLIGHT - DARKEST) / np.maximum(AIRLIGHT - floor, 1)
    veil_gain = np.minimum((BRIGHTEST - DARKEST) / (ceiling - floor), DARK_SMOKE * haze_gain).clip(1, MOST_GAIN)
    shade_gain = (BRIGHTEST / ceiling).clip(1, MOST_GAIN)
    likely_gain = np.where(shaded > 0, shade_gain, np.minimum(veil_gain, haze_gain))
    built_up = _ramp(_detailed_share(grey, shown, likely_gain), DETAILED_SHARE) * shown
    veiled *= built_up
    shaded *= built_up
    if not (veiled.any() or shaded.any()):
        return None

    gain = 1 + veiled * (veil_gain - 1) + shaded * (shade_gain - 1)
    offset = cv2.merge([veiled * (DARKEST - band * veil_gain) for band in cv2.split(floors)])
    return gain, offset


def is_green(colours: NDArray[Any]) -> Mask:
    """No haze or smoke is. Forest, grass and water are faint by nature, and look like rubble once stretched."""
    red, green, blue = np.moveaxis(colours, -1, 0)
    return np.asarray((green > 1.05 * red) & (green > 1.2 * blue))


def _detailed_share(grey: NDArray[Any], shown: Mask, gain: NDArray[np.float32]) -> NDArray[np.float32]:
    """Only ground that needs a gain counts, so that a bright shore says nothing for the dark water beside it."""
    levels = grey.astype(np.float32)
    standing_out = np.abs(cv2.blur(levels, (2, 2)) - cv2.blur(levels, (9, 9)))
    counted = cv2.erode((shown & (gain > 1.2)).view(np.uint8), square(9)) > 0
    detailed = counted & (standing_out * gain > DETAIL)
    return np.divide(_mean_nearby(detailed), np.maximum(_mean_nearby(counted), 0.25), dtype=np.float32)


def _sample(pixels: Pixels, valid: Mask | None, metres: float) -> tuple[Pixels, Mask]:
    size = [max(1, round(side * metres / SAMPLE_M)) for side in pixels.shape[1::-1]]
    samples = np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_LINEAR), np.uint8)
    if valid is None:
        return samples, np.ones(samples.shape[:2], bool)
    sampled = cv2.resize(valid.view(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT)
    return samples, cv2.erode(sampled, square(5)) > 0  # JPEG smears a gap's edge.


def _suspect(samples: Pixels, shown: Mask, border: int) -> Mask:
    """The centres of the squares that lack a shadow or a highlight."""
    grey = cv2.cvtColor(samples, cv2.COLOR_RGB2GRAY)
    hidden = ~shown
    centres = np.zeros(shown.shape, bool)
    for alike in grey > VEILED[0], grey < SHADED[0]:
        centres |= cv2.erode((alike | hidden).view(np.uint8), square(SQUARE), borderType=border, borderValue=0) > 0
    return centres & shown


def _floor(samples: NDArray[Any], shown: Mask, side: int) -> NDArray[np.float32]:
    """The darkest level of the brightest square that covers each sample. Unlike a blur, this keeps a plume's edge."""
    mask = shown.view(np.uint8)
    filled = cv2.copyTo(samples, mask, np.full_like(samples, 255))
    darkest = cv2.erode(filled, square(side), borderType=cv2.BORDER_CONSTANT, borderValue=0)
    opened = cv2.dilate(cv2.copyTo(darkest, mask, np.zeros_like(darkest)), square(side))
    # The darkest samples themselves have left small pits, which would brighten every shadow.
    level = cv2.morphologyEx(opened, cv2.MORPH_CLOSE, square(SMOOTHING)).astype(np.float32)
    return np.minimum(level, cv2.blur(level, (SMOOTHING, SMOOTHING)), dtype=np.float32)


def _mean_nearby(mask: Mask) -> NDArray[np.float32]:
    return np.asarray(cv2.blur(mask.astype(np.float32), (SQUARE, SQUARE)))


def _ramp(values: NDArray[Any], ends: tuple[float, float]) -> NDArray[np.float32]:
    """0 up to the first end, and 1 from the second."""
    return np.clip((values - ends[0]) / (ends[1] - ends[0]), 0, 1, dtype=np.float32)


def square(side: int) -> NDArray[np.uint8]:
    return np.ones((side, side), np.uint8)
