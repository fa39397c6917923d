"""The files of a labelled folder: which image a label file describes, and how large that image is."""

import os
import unicodedata
import warnings
from collections import defaultdict
from pathlib import Path, PureWindowsPath

import rasterio
from PIL import Image

from geodet.errors import InputError
from geodet.imagery.photos import RASTER_SUFFIXES, SUFFIXES, open_photo, orientation
from geodet.labels.labelled import Size

_SIDEWAYS = (5, 6, 7, 8)  # The EXIF orientations that swap width and height.


def _folded(name: str) -> str:
    """The same for names that differ only in case, or in how accents are encoded."""
    return unicodedata.normalize("NFKC", name).casefold()


class Files:
    """The files below a folder, less hidden ones such as the `._` twins that macOS leaves."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.paths: list[Path] = []
        for parent, folders, names in os.walk(folder, followlinks=True):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            self.paths += [Path(parent, name) for name in sorted(names) if not name.startswith(".")]
        self.images = self.ending(*SUFFIXES, *RASTER_SUFFIXES)
        self._by_stem = defaultdict(list)
        for path in self.images:
            self._by_stem[_folded(path.stem)].append(path)

    def ending(self, *suffixes: str) -> list[Path]:
        return [path for path in self.paths if path.suffix.lower() in suffixes]

    def namesakes(self, like: Path) -> list[Path]:
        """The images with the stem of `like`."""
        return self._by_stem.get(_folded(like.stem), [])

    def image(self, like: Path, labels: Path) -> Path:
        """The namesake of `like` that shares most of its path, since tools store stale paths."""
        namesakes = self.namesakes(like)
        if like in namesakes:
            return like
        if not namesakes:
            raise InputError(labels, f"its image `{like.stem}` is not in {self.folder}", "Add it, or remove its labels")
        parts = set(map(_folded, like.parts))
        shared = {path: len(parts.intersection(map(_folded, path.parts))) for path in namesakes}
        best = [path for path in namesakes if shared[path] == max(shared.values())]
        if len(best) > 1:
            raise InputError(labels, f"could describe {best[0]} or {best[1]}", "Rename or remove one of them")
        return best[0]

    def image_of(self, labels: Path, stated: str | None) -> Path:
        """The image of a label file that may state its name.

        The file's own name comes first: people rename images and labels together, and what is inside goes stale.
        """
        like = labels.parent / PureWindowsPath(stated.strip()).name if stated and stated.strip() else labels
        renamed = _folded(like.stem) != _folded(labels.stem)
        return self.image(labels if renamed and self.namesakes(labels) else like, labels)


def upright_size(path: Path, stated: Size | None, labels: Path) -> Size:
    """The image's size after EXIF rotation, which must be the one that its labels were drawn on."""
    try:
        if path.suffix.lower() in RASTER_SUFFIXES:
            with warnings.catch_warnings(action="ignore"), rasterio.open(path) as raster:
                size = raster.width, raster.height
        else:
            with open_photo(path) as image:
                is_sideways = orientation(image) in _SIDEWAYS
                size = image.size[::-1] if is_sideways else image.size
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(path, f"cannot be read as an image ({error})", "Copy it again, or remove its labels") from None
    if stated and stated != size:
        cause = "says {} is {} x {} px, but it is {} x {} px".format(path.name, *stated, *size)
        raise InputError(labels, cause, "Use the image that was labelled, not a resized or rotated copy")
    return size
