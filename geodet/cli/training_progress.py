"""Shows how far training has come."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import typer

LOGGED_STEPS = 20


@contextmanager
def training_progress() -> Iterator[Callable[[float, float], None]]:
    """Yields a callback for the share done and the loss. It draws a bar on a terminal, and writes lines to a log."""
    from rich.console import Console
    from rich.progress import Progress

    console, logged = Console(stderr=True), set()
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Preparing", total=1)

        def report(done: float, loss: float) -> None:
            bar.update(task, completed=done, description=f"Training, loss {loss:.3f}")
            if not console.is_terminal and int(done * LOGGED_STEPS) not in logged:
                logged.add(int(done * LOGGED_STEPS))
                typer.echo(f"Training: {done:.0%}, loss {loss:.3f}", err=True)

        yield report
