"""Draws a small town with a tornado's track through it, as it would look from the air at 0.5 m."""

from functools import cache
from pathlib import Path

import cv2
import numpy as np
import rasterio
from numpy.typing import ArrayLike
from rasterio.transform import from_origin

from geodet.boxes import Floats, Pixels
from geodet.disk import replacing

SIZE_PX = 1024
RESOLUTION_M = 0.5
CRS = "EPSG:32625"
_TOP_LEFT = (500_000, 3_320_000)
"""In the open Atlantic, where nobody can take the town for a real place."""
_FINE = 4
"""Pixels per metre while drawing. Shrinking afterwards softens edges as a camera does."""
_SIDE_M = SIZE_PX * RESOLUTION_M
_BLOCK_M = (128, 84)
_LOT_M = 26
_STREET_ANGLE = np.radians(7)
_SUN = np.array([0.6, 0.8])
"""Towards the sun, in the picture's axes: x east, y south."""
_GRASS = (62, 82, 52)
_DRY = (112, 112, 80)
_EARTH = (124, 110, 92)
_ROAD = (128, 126, 122)
_SHADOW = (24, 30, 32)
_PAVING = (168, 164, 154)
_TIMBER = (176, 152, 118)
_TARPAULIN = (52, 104, 176)
_ROOFS = [(126, 124, 122), (96, 96, 100), (140, 122, 106), (158, 158, 156), (124, 96, 84), (186, 186, 182)]
_RUBBLE = [_TIMBER, _TIMBER, _SHADOW, _EARTH, (214, 210, 200), (150, 144, 136), (84, 76, 68)]
_SQUARE = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2


def write_town(path: Path) -> None:
    """Save the town as a GeoTIFF."""
    place = {"crs": CRS, "transform": from_origin(*_TOP_LEFT, RESOLUTION_M, RESOLUTION_M)}
    with (
        replacing(path) as draft,
        rasterio.open(draft, "w", "GTiff", SIZE_PX, SIZE_PX, 3, dtype="uint8", tiled=True, **place) as file,
    ):
        file.write(_drawn()[0].transpose(2, 0, 1))
        file.update_tags(TIFFTAG_IMAGEDESCRIPTION="A town drawn by geodet demo. It is not real imagery.")


def drawn_houses() -> tuple[Floats, list[str]]:
    """Each house's middle in `CRS`, and the class that it was drawn as."""
    middles, classes = zip(*_drawn()[1], strict=True)
    return np.add(_TOP_LEFT, np.multiply(middles, (1, -1))), list(classes)


@cache
def _drawn() -> tuple[Pixels, list[tuple[Floats, str]]]:
    town = _Town()
    return town.draw(), town.houses


def _turned(points: Floats, angle: float) -> Floats:
    return points @ np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])


def _harm(y: Floats | float) -> Floats:
    """1 on the tornado's track, which runs west to east, and 0 far from it."""
    return np.exp(-(((y - _SIDE_M / 2) / 75) ** 2))


def _grade(harm: Floats) -> str:
    if harm > 0.65:
        return "destroyed"
    return "damaged" if harm > 0.25 else "undamaged"


class _Town:
    """All positions are metres from the top left corner."""

    def __init__(self) -> None:
        self.random = np.random.default_rng(0)
        self.houses: list[tuple[Floats, str]] = []
        dryness = (0.4 + 0.16 * self.noise(40) + 0.12 * self.noise(8) + 0.07 * self.noise(2)).clip(0, 1)
        ground = np.add(_GRASS, dryness * np.subtract(_DRY, _GRASS))
        ground += (_EARTH - ground) * 0.7 * _harm(np.arange(SIZE_PX) * RESOLUTION_M)[:, None, None]
        self.pixels = cv2.resize(ground.astype(np.uint8), (round(_SIDE_M * _FINE),) * 2)

    def noise(self, grain_m: float) -> Floats:
        coarse = self.random.standard_normal((round(_SIDE_M / grain_m),) * 2)
        return np.asarray(cv2.resize(coarse, (SIZE_PX, SIZE_PX), interpolation=cv2.INTER_CUBIC), float)[..., None]

    def draw(self) -> Pixels:
        width, depth = _BLOCK_M
        for step in range(-1, 7):
            self.fill(_turned(_SQUARE * (3 * _SIDE_M, 8) + (0, step * depth), _STREET_ANGLE), _ROAD)
            self.fill(_turned(_SQUARE * (8, 3 * _SIDE_M) + (step * width, 0), _STREET_ANGLE), _ROAD)
        for column, row, lot, side in np.ndindex(5, 8, 4, 2):
            street = np.array([column * width + (lot + 1) * _LOT_M, (row - 1) * depth])
            self.plot(_turned(street, _STREET_ANGLE), _STREET_ANGLE + side * np.pi)
        small = cv2.GaussianBlur(cv2.resize(self.pixels, (SIZE_PX,) * 2, interpolation=cv2.INTER_AREA), (0, 0), 0.6)
        return (small * (1 + 0.03 * self.noise(0.8) + 0.02 * self.noise(3))).clip(0, 255).astype(np.uint8)

    def fill(self, corners: Floats, colour: ArrayLike, light: float = 1) -> None:
        shade = (np.asarray(colour) * light).tolist()
        cv2.fillConvexPoly(self.pixels, (corners * _FINE).round().astype(np.int32), shade)

    def plot(self, kerb: Floats, angle: float) -> None:
        """A drive, a house and its trees, reaching back from the street."""
        size = self.random.uniform((13, 9), (19, 13))
        centre = kerb + _turned(np.array([0, self.random.uniform(17, 21)]), angle)
        if not (np.abs(centre - _SIDE_M / 2) < _SIDE_M / 2 - 12).all():
            return
        self.fill(kerb + _turned(_SQUARE * (3.5, 12) + (size[0] / 3, 10), angle), _PAVING)
        harm = _harm(centre[1]) + self.random.normal(0, 0.06)
        roof = _ROOFS[self.random.integers(len(_ROOFS))]
        grade = _grade(harm)
        self.houses.append((centre, grade))
        if grade == "destroyed":
            self.fill(centre + _turned(_SQUARE * size, angle), _PAVING, 0.9)
            self.scatter(centre, size * 0.8, 90, _RUBBLE)
            self.scatter(centre, size * 0.3, 220, [*_RUBBLE, roof])
            return
        self.house(centre, size, angle, roof)
        if grade == "damaged":
            tear = centre + self.random.uniform(-0.2, 0.2, 2) * size
            self.fill(tear + _turned(_SQUARE * size * 0.45, angle), _TARPAULIN if harm < 0.35 else _TIMBER)
            self.scatter(tear, size * 0.17, 30, _RUBBLE)
            self.scatter(centre, size * 0.8, 30, _RUBBLE)
        for _ in range(self.random.integers(1, 4)):
            self.tree(centre + _turned(self.random.uniform((-13, 14), (13, 22)), angle))

    def house(self, centre: Floats, size: Floats, angle: float, colour: ArrayLike) -> None:
        """A hipped roof, each face lit by how it looks at the sun, over its shadow."""
        eaves = centre + _turned(_SQUARE * size, angle)
        ridge = centre + _turned(_SQUARE * (size[0] - size[1] * self.random.uniform(0.3, 1), 0), angle)
        for reach in (0.8, 1.6, 2.4):
            self.fill(eaves - _SUN * reach, _SHADOW)
        for first, second in ((0, 1), (1, 2), (2, 3), (3, 0)):
            facing = (eaves[first] + eaves[second]) / 2 - centre
            light = 1 + 0.24 * facing @ _SUN / np.hypot(*facing)
            self.fill(np.array([eaves[first], eaves[second], ridge[second], ridge[first]]), colour, light)

    def scatter(self, centre: Floats, spread: Floats, count: int, colours: list[tuple[int, int, int]]) -> None:
        for place in self.random.normal(centre, spread, (count, 2)):
            board = _turned(_SQUARE * self.random.uniform((0.5, 0.2), (3, 1.1)), self.random.uniform(0, np.pi))
            self.fill(place + board, colours[self.random.integers(len(colours))])

    def tree(self, centre: Floats) -> None:
        radius = self.random.uniform(2.5, 5.5)
        clumps = self.random.normal(0, radius * 0.4, (36, 2))
        lit = np.outer((1 + 0.5 * clumps @ _SUN / radius) * self.random.uniform(0.7, 1.3, len(clumps)), (46, 66, 40))
        for places, colours in ((clumps - _SUN * 3.5, np.tile(_SHADOW, (len(clumps), 1))), (clumps, lit)):
            for place, colour in zip(((centre + places) * _FINE).astype(int).tolist(), colours.tolist(), strict=True):
                cv2.circle(self.pixels, place, round(radius * 0.3 * _FINE), colour, cv2.FILLED)
