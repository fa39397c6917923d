"""The errors that users see. Each says where the fault is, its cause, and the fix."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class GeodetError(Exception):
    """The root of every error that is shown to users without a traceback."""

    def __init__(self, where: object, cause: str, fix: str) -> None:
        super().__init__(str(where), cause, fix)
        self.where = str(where)
        self.cause = cause
        self.fix = fix

    def __str__(self) -> str:
        return f"{self.where}: {self.cause}. {self.fix}."


class InputError(GeodetError):
    """A file or setting that the user gave cannot be used."""


class ModelError(GeodetError):
    """A model is missing, damaged, or meant for other imagery."""


class DeviceError(GeodetError):
    """The hardware or cluster that was asked for is not there."""


class OutputError(GeodetError):
    """Results cannot be written."""


class NotFoundError(GeodetError):
    """A run, collection, building or job that was asked for does not exist."""


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Explain a failure to write `path`."""
    try:
        yield
    except OSError as error:
        fix = "Check that its folder exists, is writable and has space"
        raise OutputError(path, f"cannot be written ({error.strerror})", fix) from None
