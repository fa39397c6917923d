"""Where each run's imagery is. Only the server needs to know, so this is kept beside the catalog and not in it."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, get_args

from geodet.disk import write_whole
from geodet.hrefs import is_remote, redact

STATE_FOLDER = ".geodet"
Role = Literal["after", "before"]


def write_whereabouts(out: Path, run_id: str, hrefs: Mapping[Role, Mapping[str, str]], trusted: bool = False) -> None:
    """`hrefs` holds each scene's path or URL by its name. They are `trusted` if the catalog's owner named them."""
    record = {role: {name: _lasting(href, out) for name, href in scenes.items()} for role, scenes in hrefs.items()}
    path = _path(out, run_id)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, json.dumps({**record, "trusted": trusted}).encode())


def forget_whereabouts(out: Path, run_id: str) -> None:
    _path(out, run_id).unlink(missing_ok=True)


def read_whereabouts(out: Path, run_id: str, role: Role) -> dict[str, str]:
    return {name: _whole(href, out) for name, href in _record(out, run_id).get(role, {}).items()}


def trusted_imagery(out: Path, run_id: str) -> set[str]:
    """The run's paths and URLs that may lead to other files, as a VRT or a sidecar does.

    A record that does not say who named them has none. Nor is an upload ever one, whoever ran it.
    """
    record = _record(out, run_id)
    if record.get("trusted") is not True:
        return set()
    hrefs = [href for role in get_args(Role) for href in record.get(role, {}).values()]
    return {_whole(href, out) for href in hrefs if STATE_FOLDER not in Path(href).parts}


def _record(out: Path, run_id: str) -> dict[str, Any]:
    try:
        return dict(json.loads(_path(out, run_id).read_bytes()))
    except (OSError, ValueError):
        return {}


def _whole(href: str, out: Path) -> str:
    return href if is_remote(href) else str(out.absolute() / href)


def _path(out: Path, run_id: str) -> Path:
    """The id comes from an Item, which anyone may have written."""
    return out / STATE_FOLDER / "imagery" / f"{Path(run_id).name}.json"


def _lasting(href: str, out: Path) -> str:
    """A URL loses its credentials. A file inside the catalog, such as an upload, moves with it."""
    if is_remote(href):
        return redact(href)
    path = Path(href).absolute()
    return str(path.relative_to(out.absolute()) if path.is_relative_to(out.absolute()) else path)
