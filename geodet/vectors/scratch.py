"""A temporary folder for what must be downloaded or unpacked before it can be read."""

import gzip
import re
import shutil
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from geodet.errors import InputError
from geodet.vectors.layer import DAMAGED_FIX

_MISREAD_BY_PYOGRIO = re.compile("[!;\t\n\ud800-\udfff]")
"""It takes a path for a URL, and what precedes a `!` for an archive."""


class Scratch:
    """The folder is made when first needed, and removed with this object."""

    @cached_property
    def _root(self) -> str:
        root = tempfile.mkdtemp(prefix="geodet-vectors-")
        weakref.finalize(self, shutil.rmtree, root, ignore_errors=True)
        return root

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._root))

    def unzip(self, where: str, path: Path, is_wanted: Callable[[str], bool]) -> Path:
        folder = self.new_folder()
        try:
            with zipfile.ZipFile(path) as archive:
                for member in archive.infolist():
                    member.filename = member.filename.replace("\\", "/")  # As PowerShell writes them.
                    if is_wanted(member.filename):
                        archive.extract(member, folder)
        except (zipfile.BadZipFile, zlib.error, EOFError):
            raise InputError(where, "is a truncated or damaged archive", DAMAGED_FIX) from None
        except RuntimeError:
            raise InputError(where, "has a password, or an unusual compression", "Unpack it first") from None
        return folder

    def gunzip(self, where: str, path: Path, name: str) -> Path:
        target = self.new_folder() / name
        try:
            with gzip.open(path) as packed, target.open("wb") as unpacked:
                shutil.copyfileobj(packed, unpacked)
        except (gzip.BadGzipFile, zlib.error, EOFError):
            raise InputError(where, "is a truncated or damaged archive", DAMAGED_FIX) from None
        return target

    def plainly_named(self, path: Path) -> Path:
        """`path`, or links to it and its sidecars if pyogrio would misread its name."""
        path = path.absolute()
        if not _MISREAD_BY_PYOGRIO.search(str(path)):
            return path
        folder = self.new_folder()
        for sibling in path.parent.iterdir():
            if sibling.name.startswith(f"{path.stem}.") or sibling == path:
                (folder / _MISREAD_BY_PYOGRIO.sub("_", sibling.name)).symlink_to(sibling)
        return folder / _MISREAD_BY_PYOGRIO.sub("_", path.name)
