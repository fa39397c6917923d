"""Fills report.html: one file that needs no network, and stays small however large the event is."""

import base64
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from geodet.boxes import Pixels
from geodet.publish.discreet import Discreet
from geodet.publish.folder import FORMAT_VERSION
from geodet.publish.record import Run
from geodet.report.maps import TALLEST_PX
from geodet.report.pictures import encode
from geodet.report.ranking import UNSEEN
from geodet.report.sizes import MAX_ROWS

REPORT = "report.html"


def _data_url(pixels: Pixels) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(encode(pixels, ".jpg")).decode()


def _number(count: float) -> str:
    return f"{int(count):,}"


def _plural(count: int, one: str, several: str) -> str:
    return f"{count:,} {one if count == 1 else several}"


def _words(name: str) -> str:
    """Our own names are written as words, and a model's are left as they are."""
    return name.replace("_", " ") if name.startswith(("not_", "newly_")) else name


def _km2(area: float) -> str:
    return f"{area:,.3f}" if 0 < area < 0.1 else f"{area:,.2f}"


_TEMPLATES = Environment(
    loader=PackageLoader("geodet.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
)
_TEMPLATES.filters.update(number=_number, plural=_plural, words=_words, km2=_km2)
_TEMPLATES.globals.update(
    format_version=FORMAT_VERSION,
    max_rows=MAX_ROWS,
    tallest_px=TALLEST_PX,
    unseen_colour=UNSEEN,
    data_url=_data_url,
    discreet=Discreet([]).text,  # The card of a user's own model may name their folders.
)


def compile_templates() -> None:
    """Those of an overhead run. It takes a fifth of a second, which a run can spend waiting for its first tiles."""
    for name in "frame.html", "style.css", "parts.html", "run.html", "overhead.html":
        _TEMPLATES.get_template(name)


def render(template: str, title: str, **values: Any) -> str:
    """Fill a template that extends frame.html. Every value is escaped."""
    page = _TEMPLATES.get_template(template).render(values, title=title)
    return page.encode("utf-8", "replace").decode()  # A file's name may hold bytes that are no text.


def write_report(folder: Path, run: Run, template: str, **values: Any) -> None:
    """Fill a template that extends run.html, which needs `counts` and `colours` by class."""
    (folder / REPORT).write_text(render(template, f"Damage report: {run.title}", run=run, **values), "utf-8")
