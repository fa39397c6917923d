"""A progress bar on standard error, for work that goes through named stages."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Where there is no terminal, a line is written this often.
LOG_SECONDS = 10


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    """Gives a function of the stage, the steps done and their total (0 if unknown)."""
    if not sys.stderr.isatty():
        yield _log()
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:

        def show(stage: str, done: int, total: int) -> None:
            if bar.tasks and bar.tasks[0].description != stage:
                bar.remove_task(bar.task_ids[0])
            if not bar.tasks:
                bar.add_task(stage, total=total or None, completed=done)
            bar.update(bar.task_ids[0], completed=done)

        yield show


@contextmanager
def training_progress() -> Iterator[Callable[[float, float], None]]:
    """Gives a function of the share done and the latest loss."""
    with progress_bar() as show:
        yield lambda done, loss: show("Training", int(100 * done), 100)


def _log() -> Callable[[str, int, int], None]:
    last = time.monotonic()

    def show(stage: str, done: int, total: int) -> None:
        nonlocal last
        if time.monotonic() > last + LOG_SECONDS:
            last = time.monotonic()
            print(f"{stage}: {done:,} of {total:,}" if total else stage, file=sys.stderr, flush=True)

    return show
