"""Decides, once per scene and from its ground alone, which values are shown as black and white.

Imagery whose ground has ordinary tones is left exactly as it is. Levels here are those of 8-bit imagery.
"""

from dataclasses import dataclass, replace

import numpy as np

from geodet.imagery.colour import PURE, Planes, stretch_bytes, to_rgb
from geodet.imagery.sample import DENSE_RINGS, RINGS, Sampler
from geodet.imagery.scene import Colour, Stretch
from geodet.imagery.uneven import is_green

PERCENTILES = (1, 99)
"""Of the ground: its shadows and its highlights."""
SHADOWS = 36
HIGHLIGHTS = 195
"""Where they lie in a typical training scene, and so where they are put."""
BRIGHTEST_MEDIAN = 95
"""A forest has no highlights, and is brightened only until its median is here."""
LEAST_GAIN = 1.1
DARK_BELOW = 110
"""Ground whose highlights are lower is dark."""
HAZY_ABOVE = 80
"""Ground whose shadows are higher is hazy."""
FAINT_BELOW = 70
"""Ground whose highlights are nearer to its shadows is both."""
PLAIN_MARGIN = 10
"""One patch settles the matter only if it keeps this far from those three limits."""
DISPLAY_HIGHLIGHTS = 170
"""Deeper imagery that was made for display reaches this in its own range. Raw radiance is darker."""
LEAST_LEVELS = 10
"""Ground that spans fewer cannot show damage. It is left dark or flat, and so is not assessed."""
NATURAL_TINT = 1.25
"""The bands of natural ground differ this much in range. Only what goes beyond it is evened out."""
FULL_SCALES = (1, 255, 1023, 2047, 4095, 10000, 16383, 65535)
ENOUGH_GROUND = 8000
"""Sampled values: two whole patches."""
CLOUD_DETAIL = 0.013
"""As a share of the range from shadows to highlights. With less, the scene is all cloud, which must stay smooth."""
INFRARED_SHARE = 0.12
"""Of the ground, that is as red as plants are in near-infrared false colour."""
GREEN_SHARE = 0.02
"""One patch is natural only if green outweighs those by this much: rubble alone looks the same in any colours."""
LEAST_AREA_M2 = 5000
"""A smaller picture may be filled by one red or blue roof."""

DARK = "the ground is dark, so it was brightened {:.1f} times"
HAZY = "the ground is hazy, faint or too bright, so its tones were corrected"
HOPELESS = "the ground is too dark or faint to be restored"
GREY = "the picture is grey, so expect much damage to be missed; use colour imagery if there is any"
FALSE_COLOUR = (
    "the colours look like near-infrared false colour, so expect much damage to be missed; use natural colour"
)


@dataclass(frozen=True)
class Tones:
    stretch: Stretch | None = None
    restoration: Stretch | None = None
    notes: tuple[str, ...] = ()

    def given_to(self, colour: Colour) -> Colour:
        return replace(colour, stretch=self.stretch, restoration=self.restoration)


KnownTones = dict[str, Tones]
"""Those of files that were read without fault and whose overviews agree, by a hash of all that they depend on."""


def find_tones(sampler: Sampler) -> Tones:
    """Takes no more patches than it needs: for most 8-bit imagery, one."""
    if sampler.is_empty:
        return Tones()
    is_bytes = sampler.is_bytes
    if is_bytes and (patch := sampler.glance()) and _is_plainly_ordinary(patch.ground):
        return Tones()
    for ring in RINGS:
        sampler.take(ring)
        if is_bytes and _seems_ordinary(sampler.ground()):
            return Tones()
    if not is_bytes:
        _search(sampler)  # Unlike 8-bit imagery, this cannot be shown without a stretch.
    elif not sampler.any_valid and sampler.is_quick_to_scan:
        sampler.scan()  # Whether a larger file is empty is left for the run to find.
    if not sampler.patches:
        return Tones(None if is_bytes else Stretch.up_to(1))

    ground = sampler.ground()
    if not ground.size or sampler.detail() < CLOUD_DETAIL * np.ptp(_ends(ground)):
        shown = np.concatenate([patch.shown for patch in sampler.patches], axis=1)
        return Tones(None if is_bytes else Stretch.up_to(_byte_scale(shown) or float(shown.max(initial=0)) or 1))
    tones = _from_bytes(ground) if is_bytes else _from_deep(ground)
    if HOPELESS in tones.notes:
        return tones
    in_bytes = to_rgb(ground[:, None], tones.stretch)
    restored = stretch_bytes(in_bytes, tones.restoration)
    return replace(tones, notes=tones.notes + _colour_notes(in_bytes[0].T, restored[0].T, sampler.area_m2))


def _search(sampler: Sampler) -> None:
    for ring in DENSE_RINGS:
        if sampler.ground().shape[1] < ENOUGH_GROUND:
            sampler.take(ring)
    if not sampler.patches:
        sampler.scan()


def _is_plainly_ordinary(ground: Planes) -> bool:
    if ground.shape[1] < ENOUGH_GROUND / 8:
        return False
    looks_natural = _infrared_share(ground) < -GREEN_SHARE
    return looks_natural and _is_ordinary(*_ends(ground), PLAIN_MARGIN)


def _seems_ordinary(ground: Planes) -> bool:
    if ground.shape[1] < ENOUGH_GROUND:
        return False
    return _is_ordinary(*_ends(ground)) and not _is_grey(ground) and _infrared_share(ground) < GREEN_SHARE


def _is_ordinary(shadows: float, highlights: float, margin: float = 0) -> bool:
    dark = highlights < DARK_BELOW + margin
    hazy = shadows > HAZY_ABOVE - margin
    faint = highlights - shadows < FAINT_BELOW + margin
    return not (dark or hazy or faint)


def _ends(ground: Planes) -> tuple[float, float]:
    shadows, highlights = np.percentile(ground.mean(axis=0), PERCENTILES)
    return float(shadows), float(highlights)


def _from_bytes(ground: Planes) -> Tones:
    shadows, highlights = _ends(ground)
    if _is_ordinary(shadows, highlights):
        return Tones()
    if highlights - shadows < LEAST_LEVELS:
        return Tones(notes=(HOPELESS,))
    fill = PURE + 0.5
    gain = HIGHLIGHTS / highlights
    only_needs_light = gain > 1 and shadows * gain <= HAZY_ABOVE - PLAIN_MARGIN
    if not (only_needs_light or is_green(np.median(ground, axis=1))):
        return Tones(restoration=_fit(ground, fill), notes=(HAZY,))
    gain = min(gain, BRIGHTEST_MEDIAN / max(float(np.median(ground)), 1))  # A gain alone keeps its colours.
    if gain < LEAST_GAIN:
        return Tones()
    return Tones(restoration=Stretch.up_to(255 / gain, fill), notes=(DARK.format(gain),))


def _from_deep(ground: Planes) -> Tones:
    if full_scale := _byte_scale(ground):
        return replace(_from_bytes(ground / (full_scale / 255)), stretch=Stretch.up_to(full_scale))
    full_scale = next((scale for scale in FULL_SCALES if scale >= ground.max()), np.inf)
    shadows, highlights = (255 * end / full_scale for end in _ends(ground))
    made_for_display = ground.min() >= 0 and highlights >= DISPLAY_HIGHLIGHTS and _is_ordinary(shadows, highlights)
    return Tones(Stretch.up_to(full_scale) if made_for_display else _fit(ground, fill=0))


def _byte_scale(values: Planes) -> float | None:
    """The value that stands for 255, if these are 8-bit values times a constant."""
    levels = np.unique(values).astype(float)
    if not 1 < len(levels) <= 256 or levels[0] < 0:
        return None
    full_scale = 255 * float(np.median(np.diff(levels)))
    return full_scale if levels[-1] <= full_scale * 1.01 else None


def _fit(ground: Planes, fill: float) -> Stretch:
    """Each band has its own black, which takes out the tint of haze and smoke."""
    shadows, highlights = np.percentile(ground, PERCENTILES, axis=1)
    spreads = highlights - shadows
    usual = float(spreads.mean()) or 1
    tints = (spreads / usual).clip(0.1)
    unnatural = tints / tints.clip(1 / NATURAL_TINT, NATURAL_TINT)
    ranges = usual * unnatural * 255 / (HIGHLIGHTS - SHADOWS)
    black = shadows - ranges * SHADOWS / 255
    return Stretch(tuple(black.tolist()), tuple((black + ranges).tolist()), fill)


def _colour_notes(ground: Planes, restored: Planes, area_m2: float) -> tuple[str, ...]:
    """Dark ground seems grey before it is restored, and ground of one colour after."""
    if _is_grey(ground) and _is_grey(restored):
        return (GREY,)
    is_false_colour = area_m2 > LEAST_AREA_M2 and _infrared_share(restored) > INFRARED_SHARE
    return (FALSE_COLOUR,) if is_false_colour else ()


def _is_grey(ground: Planes) -> bool:
    """JPEG may leave a level or two between the bands of a grey picture."""
    return bool(np.mean(np.ptp(ground, axis=0) <= 2) > 0.98)


def _infrared_share(ground: Planes) -> float:
    """The share that is coloured as in near-infrared false colour, less the green that such a picture lacks."""
    red, green, blue = ground.astype(np.float32)
    plants = (red > 1.2 * green + 8) & (blue > 0.95 * green)  # Red soil and roof tiles lack the blue.
    concrete = (red < 0.75 * np.minimum(green, blue)) & (blue > 150)
    natural_plants = (green > 1.05 * red + 1) & (green > 1.1 * blue)
    return float(np.mean(plants | concrete) - 2 * np.mean(natural_plants))
