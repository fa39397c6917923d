"""Reads the run folders of a static catalog. Whatever their format version, they look like the present one."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from geodet.classes import Classes
from geodet.errors import InputError, NotFoundError
from geodet.publish.whereabouts import Role, read_whereabouts

if TYPE_CHECKING:
    from geodet.detect.visits import Visit
    from geodet.publish.layer import Layer

FORMAT_VERSION = 2
ITEM = "item.json"
GEOPACKAGE = "detections.gpkg"
FOOTPRINT_COUNT = "geodet:footprints_"
"""Begins the Item's property for the footprints of each class."""
CREATED_FORMAT = "%Y-%m-%dT%H:%M:%S.%fZ"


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
        if version not in range(1, FORMAT_VERSION + 1):
            cause = f"has format version {version}, and this geodet reads versions 1 to {FORMAT_VERSION}"
            raise InputError(self.path / ITEM, cause, "Open it with the geodet that wrote it")
        return item

    @property
    def properties(self) -> dict[str, Any]:
        return self.item["properties"]

    @property
    def complete(self) -> bool:
        """Whether the run exists, and nothing in it failed."""
        return (self.path / ITEM).is_file() and self.properties["geodet:status"] == "complete"

    @property
    def created(self) -> datetime:
        return datetime.fromisoformat(self.properties["created"])

    @property
    def is_overhead(self) -> bool:
        return bool(self.properties.get("geodet:view") != "ground")

    @property
    def grader_sha256(self) -> str | None:
        return self.properties.get("geodet:grader_sha256")

    @property
    def counts(self) -> dict[str, int]:
        """Buildings by class, in the model's order. For a survey, findings."""
        counts = {row["name"]: row["count"] for row in self.properties["label:overviews"][0]["counts"]}
        if self._is_version_1 and (footprints := self.footprint_counts):
            return {name: footprints[name] for name in counts}
        return counts

    @property
    def footprint_counts(self) -> dict[str, int]:
        """Footprints by class, with `not_detected` and `not_assessed`. It is empty if the run was given none."""
        keys = [key for key in self.properties if key.startswith(FOOTPRINT_COUNT)]
        return {key.removeprefix(FOOTPRINT_COUNT): self.properties[key] for key in keys}

    @property
    def classes(self) -> Classes:
        """What the classes of its buildings and detections mean."""
        if self._is_version_1:
            return Classes.of(self.counts)
        return Classes.from_json(self.properties["geodet:classes"])

    @property
    def notes(self) -> list[str]:
        return self.properties.get("geodet:notes", [])

    def imagery(self, role: Role = "after") -> dict[str, str]:
        """The path or URL of each scene by its name, latest capture first. A copied catalog may not know them."""
        if not self._is_version_1:
            return read_whereabouts(self.path.parent.parent, self.item["id"], role)
        links = self.item["links"] if role == "after" else []
        return {link["title"]: link["href"] for link in links if link["rel"] == "source"}

    def bands(self) -> dict[str, tuple[int, int, int]]:
        """The bands of each after scene that were read as red, green and blue, where the run recorded them."""
        links = [link for link in self.item["links"] if link["rel"] == "source" and "geodet:bands" in link]
        return {link["title"]: tuple(link["geodet:bands"]) for link in links}

    def require_files(self) -> None:
        """A run that lost a file is not redone unasked, since the user may have edited the others."""
        for name in self.item["assets"]:
            if not (self.path / name).is_file():
                raise NotFoundError(self.path, f"has lost {name}", "Move or delete that folder, and repeat the command")

    def has(self, name: str) -> bool:
        if name == "buildings" and self.is_overhead:
            return True
        return self._file(name).is_file()

    def layer(self, name: str = "detections") -> "Layer":
        """`buildings`, `detections` or `coverage`; and where the run has them, `unmatched`, `zones`, `superseded`."""
        from geodet.publish import version1  # pandas is slow to import, and a search needs only the Item.
        from geodet.publish.layer import Layer

        if not self.has(name):
            raise NotFoundError(self.path, f"has no `{name}` layer", "Choose another layer")
        if self._is_version_1:
            return version1.layer(self.path, name, self.properties, list(self.counts))
        return Layer(self._file(name))

    def standing(self) -> list["Layer"]:
        """The buildings, and the detections that none of them accounts for."""
        return [self.layer(name) for name in ("buildings", "unmatched") if self.has(name)]

    def sightings(self) -> list["Layer"]:
        """The same as each scene saw them, before any gave way to another scene's."""
        from geodet.publish.superseded import as_first_seen

        if not self.has("superseded"):
            return self.standing()
        return as_first_seen(self.standing(), self.layer("superseded"))

    def visits(self) -> list["Visit"]:
        """The scenes that the run assessed."""
        from geodet.publish.coverage import visits

        clipped = bool(self.properties.get("geodet:settings", {}).get("area"))
        return visits(self.layer("coverage").read(), self.classes, clipped, self.created.timestamp())

    def _file(self, layer: str) -> Path:
        return self.path / f"{layer}.parquet"

    @property
    def _is_version_1(self) -> bool:
        return bool(self.properties["geodet:format_version"] == 1)


def find_runs(out: Path) -> Iterator[RunFolder]:
    """Every run of a catalog, without reading any."""
    return (RunFolder(item.parent) for item in sorted(out.glob(f"[!.]*/[!.]*/{ITEM}")))
