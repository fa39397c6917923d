"""What an overhead run and a survey share: a name for the run, the reuse of a finished one, and its publication."""

import hashlib
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock, Timeout

from geodet.errors import writing
from geodet.publish.folder import FORMAT_VERSION, RunFolder
from geodet.publish.whereabouts import STATE_FOLDER, Role, trusted_imagery, write_whereabouts
from geodet.settings import JobSettings

PUBLISHING = "Publishing"
"""The last stage that a run reports. Up to that report, an error from `progress` stops it with nothing published."""
_LONGEST_STEM = 40
_LOCK_POLL_SECONDS = 0.2
_VERSION = version("geodet")


def digest(*ingredients: object) -> str:
    """Changes with any of the ingredients, and with geodet's version."""
    return hashlib.sha256(repr((_VERSION, FORMAT_VERSION, ingredients)).encode()).hexdigest()[:12]


def run_id(stem: str, *ingredients: object) -> str:
    """`ingredients` are all that could change the result, and nothing else."""
    plain = re.sub(r"\W+", "-", stem, flags=re.ASCII).strip("-")[:_LONGEST_STEM]
    return f"{plain or 'run'}-{digest(*ingredients)}"


@dataclass(frozen=True)
class Destination:
    """A run's place in the catalog."""

    settings: JobSettings
    run_id: str
    inputs: Mapping[Role, Mapping[str, str]]
    """The path or URL of each input by its name, in the order in which a map stacks them."""
    trusted: bool = False
    """Whether the catalog's owner named the inputs, rather than a client of the service."""

    @property
    def folder(self) -> Path:
        return self.settings.out / self.settings.collection / self.run_id

    @contextmanager
    def turn(self, waiting: Callable[[], None]) -> Iterator[None]:
        """Keeps others from making the same run meanwhile. `waiting` is called for as long as another is."""
        lock = FileLock(self.settings.out / STATE_FOLDER / "turns" / self.settings.collection / f"{self.run_id}.lock")
        with writing(self.settings.out):
            while not lock.is_locked:
                with suppress(Timeout):
                    lock.acquire(_LOCK_POLL_SECONDS)
                if not lock.is_locked:
                    waiting()
        try:
            yield
        finally:
            lock.release()

    def reuse(self) -> bool:
        """Whether the run was finished before, so that nothing is left to do."""
        earlier = RunFolder(self.folder)
        if not earlier.complete:
            return False
        earlier.require_files()
        gains_trust = self.trusted and not trusted_imagery(self.settings.out, self.run_id)
        if gains_trust or not earlier.imagery():
            self._record_inputs()
        return True

    @contextmanager
    def publishing(self) -> Iterator[Path]:
        """A hidden folder to write the run in, which joins the catalog if the block ends well."""
        from geodet.publish.tree import staging  # Slow to import, and a finished run has no need of it.

        with staging(self.settings.out, self.settings.collection, self.run_id) as folder:
            yield folder
            self._record_inputs()

    def _record_inputs(self) -> None:
        with writing(self.settings.out):
            write_whereabouts(self.settings.out, self.run_id, self.inputs, self.trusted)
