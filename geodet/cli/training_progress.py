"""Shows how far training has come."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from geodet.cli.progress import progress_bar


@contextmanager
def training_progress() -> Iterator[Callable[[float, float], None]]:
    """Gives a function of the share done and the latest loss."""
    with progress_bar() as show:
        yield lambda done, loss: show("Training", int(100 * done), 100)
