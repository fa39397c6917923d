"""Where each run's imagery is. Only the server needs to know, so this is kept beside the catalog and not in it."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from geodet.hrefs import is_remote, redact

STATE_FOLDER = ".geodet"
Role = Literal["after", "before"]


def write_whereabouts(out: Path, run_id: str, hrefs: Mapping[Role, Mapping[str, str]]) -> None:
    """`hrefs` holds each scene's path or URL by its name."""
    record = {role: {name: _lasting(href, out) for name, href in scenes.items()} for role, scenes in hrefs.items()}
    path = _path(out, run_id)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(f".{os.getpid()}.part")
    draft.write_text(json.dumps(record))
    draft.replace(path)


def read_whereabouts(out: Path, run_id: str, role: Role) -> dict[str, str]:
    try:
        hrefs = json.loads(_path(out, run_id).read_bytes())[role]
    except (OSError, ValueError):
        return {}
    return {name: href if is_remote(href) else str(out.absolute() / href) for name, href in hrefs.items()}


def _path(out: Path, run_id: str) -> Path:
    """The id comes from an Item, which anyone may have written."""
    return out / STATE_FOLDER / "imagery" / f"{Path(run_id).name}.json"


def _lasting(href: str, out: Path) -> str:
    """A URL loses its credentials. A file inside the catalog, such as an upload, moves with it."""
    if is_remote(href):
        return redact(href)
    path = Path(href).absolute()
    return str(path.relative_to(out.absolute()) if path.is_relative_to(out.absolute()) else path)
