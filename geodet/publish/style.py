"""The colour of each class."""

from collections.abc import Sequence

from geodet.classes import Classes


def colours(classes: Sequence[str]) -> dict[str, str]:
    return Classes.of(classes).colours
