"""Sorts the files that a job was given as imagery: scenes with their sidecars, strays, and what cannot be read.

As in a run, a file is skipped only if no ground is lost with it.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from geodet.errors import InputError
from geodet.imagery.filenames import MIXED_SUFFIXES, PICTURE_SUFFIXES, RASTER_SUFFIXES
from geodet.imagery.gdal import NotRasterError, open_raster
from geodet.jobs import sidecars, sources, uploads
from geodet.jobs.settings import JobSettings
from geodet.jobs.sidecars import Told

_GROUND_SUFFIXES = RASTER_SUFFIXES - PICTURE_SUFFIXES - MIXED_SUFFIXES - {".vrt"}
"""A file of such a name was meant to show ground. A VRT only names the files that do."""
_PEEK_BYTES = 4096
_FIX = "Send a GeoTIFF or JPEG 2000 file"


@dataclass(frozen=True)
class SceneFile:
    path: Path
    sidecars: list[Path]
    told: Told


@dataclass
class Sorted:
    scenes: list[SceneFile] = field(default_factory=list)
    unreadable: dict[Path, InputError] = field(default_factory=dict)
    """The run is still given these. It cannot open them either, and records that it is partial."""
    skipped: list[InputError] = field(default_factory=list)

    def require_scenes(self) -> None:
        if not self.scenes:
            raise [*self.unreadable.values(), *self.skipped][0]


def sort_files(paths: Sequence[Path], settings: JobSettings) -> Sorted:
    paths = list(dict.fromkeys(paths))
    beside = [path for path in paths if path.name.lower().endswith(sidecars.SUFFIXES)]
    spare = set(beside)
    found = Sorted()
    for path in paths:
        if path in beside:
            continue
        if error := _why_unreadable(path):
            if path.suffix.lower() in _GROUND_SUFFIXES:
                found.unreadable[path] = error
            else:
                found.skipped.append(error)
            continue
        sources.check_scene(path, settings)
        own = _sidecars_of(path, beside, settings)
        spare -= set(own)
        with open_raster(str(path), untrusted=True) as dataset:
            told, errors = sidecars.read_sidecars(dataset, own)
            is_photo = dataset.driver in ("JPEG", "PNG") and not told.transform
        found.skipped += errors
        if is_photo:
            fix = "A photo taken on the ground belongs on its building's card; one from above needs its world file"
            found.skipped.append(InputError(path, "is a picture with no position, not a map image", fix))
        else:
            found.scenes.append(SceneFile(path, own, told))
    for path in sorted(spare):
        found.skipped.append(InputError(path, "belongs to no scene that came with it", "Send the two together"))
    return found


def _sidecars_of(scene: Path, beside: Sequence[Path], settings: JobSettings) -> list[Path]:
    """An upload has lost its folder, so there the names alone must tell."""

    def folder(path: Path) -> Path | None:
        return None if uploads.is_upload(path, settings) else path.parent

    own = [path for path in beside if folder(path) == folder(scene) and sidecars.belongs_to(path.name, scene.name)]
    for name, count in Counter(path.name.lower() for path in own).items():
        if count > 1:
            raise InputError(scene, f"came with {count} different files called {name}", "Send each scene by itself")
    return own


def _why_unreadable(path: Path) -> InputError | None:
    try:
        with open_raster(str(path), untrusted=True):
            return None
    except NotRasterError:
        return InputError(path, _what_it_is(path), _FIX)
    except InputError as error:
        return error


def _what_it_is(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(_PEEK_BYTES)
    if not start:
        return "is empty"
    if b"<VRTDataset" in start:
        return "only names other files, and a VRT is not accepted here"
    if start.startswith(b"PK\3\4"):
        return "is a zip archive or a document, not an image"
    if start.lstrip().lower().startswith((b"<!doctype html", b"<html")):
        return "is a web page, not an image"
    is_utf_16 = start.startswith((b"\xff\xfe", b"\xfe\xff"))
    if is_utf_16 or b"\0" not in start:
        return "is a text file, not an image"
    return "is not an image of a kind that can be sent here"
