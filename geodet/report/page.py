"""Writes report.html: one file that needs no network, and stays small however large the run is."""

import base64
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from geodet.boxes import Pixels
from geodet.publish.discreet import Discreet
from geodet.publish.folder import FORMAT_VERSION
from geodet.publish.record import Run
from geodet.report.pictures import encode

MAX_ROWS = 100
"""The longest table or list. The report says where the rest is."""
_TEMPLATES = Environment(
    loader=PackageLoader("geodet.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def compile_templates() -> None:
    """Takes a tenth of a second, which a run can spend while it waits for its first tiles."""
    for name in _TEMPLATES.list_templates():
        _TEMPLATES.get_template(name)


def write_report(folder: Path, run: Run, template: str, **values: Any) -> None:
    """Fill a template that extends frame.html, which needs `counts` and `colours` by class. Every value is escaped."""
    common = {
        "run": run,
        "format_version": FORMAT_VERSION,
        "max_rows": MAX_ROWS,
        "data_url": _data_url,
        "discreet": Discreet([]).text,  # The card of a user's own model may name their folders.
    }
    (folder / "report.html").write_text(_TEMPLATES.get_template(template).render(common | values), "utf-8", "replace")


def _data_url(pixels: Pixels) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(encode(pixels, ".jpg")).decode()
