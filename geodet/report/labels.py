"""Places names on a map so that none covers another, at the width at which the map will be seen."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from geodet.boxes import Floats

_LETTER_PX = 7.4
"""The mean width of a letter in the widest of the usual fonts."""
_LINE_PX = 14
_LINE_LETTERS = 16
_MARK_PX = 20
_DOT_PX = 7
_POSITION_PX = 110
_LEADERS_PX = (14, 26, 40)
_AROUND = ((0, -1), (0, 1), (1, 0), (-1, 0), (1, -1), (-1, -1), (1, 1), (-1, 1))


@dataclass(frozen=True)
class Name:
    text: str
    at: tuple[float, float]
    """As shares of the map's width and height."""
    area: shapely.Geometry | None = None
    """In the same shares, what the label must lie on. Without one it names a dot, which it must not cover."""
    is_mark: bool = False
    """The letter of an inset."""


@dataclass(frozen=True)
class Label:
    name: Name
    lines: list[str]
    step: tuple[int, int]
    """Screen pixels from the name's place to the label's middle."""
    leader: tuple[int, int] | None
    """If a line leads to the label, the step to its end."""


def place_labels(names: Sequence[Name], width: float, height: float) -> list[Label]:
    """The earlier names have the first choice, and one with no room is left out."""
    size = np.array([width, height])
    scale_bar = [0, height - 24, width / 4 + 12, height]
    position = [width - _POSITION_PX, height - _LINE_PX, width, height]
    dots = [
        np.tile(name.at * size, 2) + np.multiply([-1, -1, 1, 1], _DOT_PX - 1) for name in names if name.area is None
    ]
    taken = np.array([scale_bar, position, *dots])
    zones = shapely.STRtree([name.area for name in names])
    labels = []
    for name in names:
        lines = textwrap.wrap(name.text, _LINE_LETTERS, max_lines=2, placeholder="…") or [""]
        reach = np.array([max(map(len, lines)) * _LETTER_PX + 4, len(lines) * _LINE_PX]) / 2
        if name.is_mark:
            reach = np.full(2, _MARK_PX / 2)
        at = name.at * size
        near = _choices(name, reach, size)
        for number, middle in enumerate([*near, *_choices_beside(name, reach, size, zones)]):
            box = np.concatenate([middle - reach, middle + reach])
            if not ((box[:2] < taken[:, 2:]) & (box[2:] > taken[:, :2])).all(axis=1).any():
                taken = np.vstack([taken, box])
                leader = None
                if name.is_mark:
                    leader = _whole(middle - at)
                elif number >= len(near):
                    leader = _whole(np.clip(at, box[:2], box[2:]) - at)
                labels.append(Label(name, lines, _whole(middle - at), leader))
                break
    return labels


def _whole(step: Floats) -> tuple[int, int]:
    return round(step[0]), round(step[1])


def _choices(name: Name, reach: Floats, size: Floats) -> Floats:
    """Where the label's middle may be, the best first. One that left its zone would name the neighbour."""
    at = name.at * size
    if name.area is None:
        return (at + np.array(_AROUND) * (reach + _DOT_PX)).clip(reach, size - reach)
    steps = np.vstack([(0, 0), np.array(_AROUND) * _LINE_PX, np.array(_AROUND) * reach * 2.1])
    middles = (at + steps).clip(reach, size - reach)
    is_on_area = shapely.intersects_xy(name.area, middles / size)
    is_on_area[0] = True
    return middles[is_on_area]


def _choices_beside(name: Name, reach: Floats, size: Floats, zones: shapely.STRtree) -> Floats:
    """For a name with no room on its zone: the places near by that lie on no zone at all."""
    if name.area is None:
        return np.empty((0, 2))
    steps = np.vstack([np.array(_AROUND) * (reach + length) for length in _LEADERS_PX])
    middles = (name.at * size + steps).clip(reach, size - reach)
    boxes = shapely.box(*((middles - reach) / size).T, *((middles + reach) / size).T)
    on_zones, _ = zones.query(boxes, "intersects")
    return np.delete(middles, on_zones, axis=0)
