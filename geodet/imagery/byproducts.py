"""Pictures that come with an orthomosaic, and show no ground that it does not."""

import posixpath
import re
from collections.abc import Sequence

from geodet.hrefs import file_name, redact, suffix
from geodet.imagery.bands import NotImageryError
from geodet.imagery.filenames import PICTURE_SUFFIXES, has_placing_sidecar

WEB_TILES = "web tiles"
TEXTURES = "textures of a 3D model"
WORKING_FILES = "OpenDroneMap's copies and working files"
SOURCE_PHOTOS = "the photos that OpenDroneMap's orthophoto was made from"
THUMBNAIL = "a thumbnail"

_THUMBNAIL = re.compile(r"thumb|preview|browse|quicklook|logo", re.IGNORECASE)
_TEXTURE = re.compile(r"textur|material_?\d|map_kd", re.IGNORECASE)
_MESH_SUFFIXES = {".obj", ".mtl", ".gltf", ".fbx", ".dae", ".osgb"}
_WEB_TILE = re.compile(r"/(\d\d?)/(0|[1-9]\d*)/(0|[1-9]\d*)(?:@2x)?\.(?:png|jpe?g)$", re.IGNORECASE)
_DEEPEST_ZOOM = 26
_ODM_ORTHOPHOTO = "/odm_orthophoto/odm_orthophoto.tif"
_ODM_COPY = re.compile(r"odm_orthophoto/odm_orthophoto[._]|odm_(?!orthophoto/)[^/]*/|opensfm/|submodels/|3d_tiles/")
"""From the top of a project: the same orthophoto in other forms, and the steps that led to it."""


class Neighbourhood:
    """The files of one listing, which say what each other are."""

    def __init__(self, files: Sequence[str]) -> None:
        self.lower_case = {file.lower() for file in files}
        self._mesh_folders = {posixpath.dirname(file) for file in files if suffix(file) in _MESH_SUFFIXES}
        projects = [file.removesuffix(_ODM_ORTHOPHOTO[1:]) for file in files if f"/{file}".endswith(_ODM_ORTHOPHOTO)]
        self._projects = sorted(projects, key=len)

    def kind(self, file: str) -> str | None:
        """What a file is, if that is plain without opening it."""
        for project in self._projects:
            inner_path = file.removeprefix(project)
            if file.startswith(project) and _ODM_COPY.match(inner_path) and inner_path != _ODM_ORTHOPHOTO[1:]:
                return WORKING_FILES
        if _is_web_tile(file) and not has_placing_sidecar(file, self.lower_case):
            return WEB_TILES
        return None

    def kind_if_unplaced(self, file: str) -> str | None:
        """What a file is, if it turns out to have no position."""
        if any(file.startswith(f"{project}images/") for project in self._projects):
            return SOURCE_PHOTOS
        if _is_web_tile(file):
            return WEB_TILES
        folder, name = posixpath.split(file)
        is_beside_mesh = folder in self._mesh_folders and suffix(file) in PICTURE_SUFFIXES
        if is_beside_mesh or _TEXTURE.search(f"{posixpath.basename(folder)}/{name}"):
            return TEXTURES
        return THUMBNAIL if is_thumbnail(file) else None


def is_thumbnail(href: str) -> bool:
    return bool(_THUMBNAIL.search(file_name(href)))


def skipped_together(folder: str, kind: str, count: int) -> NotImageryError:
    files = "1 file" if count == 1 else f"{count:,} files"
    return NotImageryError(
        redact(folder), f"holds {kind} ({files})", "They add nothing to the orthomosaic that they come with"
    )


def _is_web_tile(file: str) -> bool:
    match = _WEB_TILE.search(f"/{file}")
    if not match:
        return False
    zoom, column, row = map(int, match.groups())
    return zoom <= _DEEPEST_ZOOM and max(column, row) < 2**zoom
