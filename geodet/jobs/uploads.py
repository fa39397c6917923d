"""Files that arrive by upload or download. Each lies alone in a folder named after its content, so a file that is
sent twice is kept once, and none can pose as another's sidecar."""

import hashlib
import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from geodet.database import state_folder
from geodet.errors import InputError, OutputError
from geodet.hrefs import from_user, is_remote
from geodet.jobs.settings import JobSettings
from geodet.publish.folder import RunFolder
from geodet.publish.whereabouts import STATE_FOLDER

SCHEME = "upload:"
_PATTERN = f"{STATE_FOLDER}/uploads/*/*"
UNUSED_SECONDS = 7 * 24 * 3600  # Longer than any job waits. Files that gave a run stay, as the map's imagery.
MAX_NAME_BYTES = 200  # File systems take 255.
_USED = ".used"
_FOLDER_NAME = re.compile(r"[0-9a-f]{32}")


class TooLargeError(InputError):
    """A file has more bytes or pixels than this server takes."""


def uploads_folder(settings: JobSettings) -> Path:
    return state_folder(settings.folder).resolve() / "uploads"


def is_upload(path: Path, settings: JobSettings) -> bool:
    return path.is_relative_to(uploads_folder(settings))


def href_of(upload: Path) -> str:
    return f"{SCHEME}{upload.parent.name}/{upload.name}"


def check_writable(settings: JobSettings) -> None:
    if not os.access(settings.folder, os.W_OK):
        raise OutputError(
            "The results folder", "is read-only, so nothing can be added or removed", "Serve one that can be written"
        )


def without_folder(message: str, settings: JobSettings) -> str:
    """Call uploads by the names that their senders know."""
    return re.sub(re.escape(str(uploads_folder(settings))) + r".\w+.", "", message)


class Incoming:
    """A file on its way in."""

    def __init__(self, file: IO[bytes], max_gb: float) -> None:
        self.file = file
        self.max_gb = max_gb
        self.path = Path(file.name)
        self.digest = hashlib.sha256(self.path.name.encode())

    def expect(self, size: int) -> None:
        if size > self.max_gb * 1e9:
            fix = "Compress it, or have the server's limit raised"
            raise TooLargeError(self.path.name, f"is larger than {self.max_gb:g} GB", fix)

    def write(self, chunk: bytes) -> None:
        self.expect(self.file.tell() + len(chunk))
        self.digest.update(chunk)
        self.file.write(chunk)

    def keep(self) -> Path:
        self.file.close()
        return _keep(self.path, self.digest.hexdigest())


def _keep(draft: Path, digest: str) -> Path:
    kept = draft.parent.with_name(digest[:32]) / draft.name
    kept.parent.mkdir(exist_ok=True)
    kept.parent.touch()
    if not kept.exists():  # Keeping the first copy's date lets its run be resumed or reused.
        draft.rename(kept)
    return kept


@contextmanager
def receiving(name: str, settings: JobSettings) -> Iterator[Incoming]:
    """Nothing is left of a file unless `keep` is called."""
    if not re.fullmatch(r"[^./\\][^/\\]*", name) or len(name.encode()) > MAX_NAME_BYTES:
        raise InputError(name[:MAX_NAME_BYTES], "is not a plain file name", "Give a name such as scene.tif")
    name = re.sub(r'[\x00-\x1f:*?"<>|]', "_", name)
    with _drafting(name, settings) as draft, draft.open("wb") as file:
        yield Incoming(file, settings.max_upload_gb)


def derived(name: str, ingredients: object, settings: JobSettings, write: Callable[[Path], None]) -> Path:
    """A file that `write` makes from others. The same `ingredients` give the same path."""
    with _drafting(name, settings) as draft:
        write(draft)
        return _keep(draft, hashlib.sha256(repr(ingredients).encode()).hexdigest())


@contextmanager
def _drafting(name: str, settings: JobSettings) -> Iterator[Path]:
    check_writable(settings)
    folder = uploads_folder(settings)
    try:
        folder.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as partial:
            yield Path(partial, name)
    except OSError as error:
        raise OutputError(name, f"cannot be stored ({error.strerror})", "Free some space on the server") from None


def used_by(run: RunFolder) -> set[str]:
    """The folder of each upload that a run was made from, by name, since the catalog may have moved."""
    is_survey = run.properties.get("geodet:view") == "ground"
    hrefs = [*run.imagery("after").values(), *(() if is_survey else run.imagery("before").values())]
    paths = [Path(from_user(href)) for href in hrefs if not is_remote(href)]
    return {path.parent.name for path in paths if path.match(_PATTERN) and _FOLDER_NAME.fullmatch(path.parent.name)}


def mark_used(folder_name: str, settings: JobSettings) -> None:
    with suppress(FileNotFoundError):  # An upload of another catalog, under one of this server's roots.
        (uploads_folder(settings) / folder_name / _USED).touch()


def discard(folder_name: str, settings: JobSettings) -> None:
    if _FOLDER_NAME.fullmatch(folder_name):
        shutil.rmtree(uploads_folder(settings) / folder_name, ignore_errors=True)


def remove_unused(settings: JobSettings) -> None:
    for folder in uploads_folder(settings).glob("*"):
        with suppress(FileNotFoundError):
            if not (folder / _USED).exists() and time.time() - folder.stat().st_mtime > UNUSED_SECONDS:
                shutil.rmtree(folder)
