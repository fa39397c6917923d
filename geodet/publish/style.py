"""The colour of each class, and the templates of the report and the QGIS style."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

# Okabe and Ito's palette, with a darker red: the grades differ in lightness as well as in hue.
_KNOWN = {
    "undamaged": "#56b4e9",
    "damaged": "#f0c808",
    "destroyed": "#d7301f",
    "slight": "#56b4e9",
    "moderate": "#f0c808",
    "heavy": "#e66101",
    "severe": "#d7301f",
    "ungraded": "#cc79a7",
    "not_detected": "#d9d9d9",
    "not_assessed": "#636363",
    "crack": "#56b4e9",
    "spalling": "#f0c808",
    "debris": "#cc79a7",
    "collapse": "#d7301f",
}
_PALETTE = ("#56b4e9", "#f0c808", "#d7301f", "#cc79a7", "#009e73", "#0072b2", "#e69f00", "#000000")

_TEMPLATES = Environment(
    loader=PackageLoader("geodet.publish"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def colours(classes: Sequence[str]) -> dict[str, str]:
    """`#rrggbb` by class. A user's own classes take the colours that the known ones leave free."""
    taken = {_KNOWN.get(name) for name in classes}
    free = cycle([colour for colour in _PALETTE if colour not in taken])
    return {name: _KNOWN.get(name) or next(free) for name in classes}


def by_severity(classes: Sequence[str]) -> list[str]:
    """The least harmed first. A user's own classes come last, in the model's order."""
    order = list(_KNOWN)
    return sorted(classes, key=lambda name: order.index(name) if name in order else len(order))


def render(template: str, **values: Any) -> str:
    """Fill a file of `templates/`. Every value is escaped."""
    return _TEMPLATES.get_template(template).render(values)
