"""Reads the run folders of a static catalog."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from geodet.errors import InputError, NotFoundError

if TYPE_CHECKING:
    from geodet.publish.layer import Layer

FORMAT_VERSION = 1
ITEM, GEOPACKAGE = "item.json", "detections.gpkg"


def collection_name(name: str) -> str:
    """Pass a name that is safe as a folder, in a URL and as a layer."""
    if not re.fullmatch(r"\w[\w.-]{0,99}", name) or name.lower().endswith(".json"):
        raise ValueError("a name is up to 100 letters, digits, `_`, `-` and `.`, such as helene-2024")
    return name


def read_json(path: Path) -> dict[str, Any]:
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        raise NotFoundError(path, "does not exist", "Check the path") from None
    except ValueError as error:
        raise InputError(path, f"is not valid JSON ({error})", "Delete it and repeat the run") from None


@dataclass(frozen=True)
class RunFolder:
    """`<out>/<collection>/<run id>`."""

    path: Path

    @cached_property
    def item(self) -> dict[str, Any]:
        """The STAC Item, whose links and assets are relative to the folder."""
        item = read_json(self.path / ITEM)
        version = item.get("properties", {}).get("geodet:format_version")
        if version != FORMAT_VERSION:
            cause = f"has format version {version}, and this geodet reads version {FORMAT_VERSION}"
            raise InputError(self.path / ITEM, cause, "Open it with the geodet that wrote it")
        return item

    @property
    def complete(self) -> bool:
        """Whether the run exists, and nothing in it failed."""
        return (self.path / ITEM).is_file() and self.item["properties"]["geodet:status"] == "complete"

    @property
    def counts(self) -> dict[str, int]:
        """Detections by class, in the model's order."""
        return {row["name"]: row["count"] for row in self.item["properties"]["label:overviews"][0]["counts"]}

    def require_files(self) -> None:
        """A run that lost a file is not redone unasked, since the user may have edited the others."""
        for name in self.item["assets"]:
            if not (self.path / name).is_file():
                raise NotFoundError(self.path, f"has lost {name}", "Move or delete that folder, and repeat the command")

    def has(self, name: str) -> bool:
        return (self.path / f"{name}.parquet").is_file()

    def layer(self, name: str = "detections") -> "Layer":
        """`detections` or `coverage`; with footprints `buildings` and `unmatched`; with zones `zones`."""
        from geodet.publish.layer import Layer  # pandas is slow to import, and a search needs only the Item

        if not self.has(name):
            raise NotFoundError(self.path, f"has no `{name}` layer", "Choose another layer")
        return Layer(self.path / f"{name}.parquet")


def find_runs(out: Path) -> Iterator[RunFolder]:
    """Every run of a catalog, without reading any."""
    return (RunFolder(item.parent) for item in sorted(out.glob(f"[!.]*/[!.]*/{ITEM}")))
