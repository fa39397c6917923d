"""`geodet demo`."""

from pathlib import Path
from typing import Annotated

import typer

COLLECTION = "demo"
SCENE = ".demo/drawn-town.tif"
"""Hidden, or a later `geodet run .` would count the town among real buildings."""


def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The catalog to write the run into.")] = Path("geodet-out"),
    as_json: Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")] = False,
) -> None:
    """Draw a small damaged town and map it. Needs no imagery and no network."""
    from geodet.cli.run import run_and_report
    from geodet.demo import write_town
    from geodet.publish.tree import check_destination, explained_writes
    from geodet.settings import RunSettings

    out = out.expanduser()
    scene = out / SCENE
    check_destination(out, COLLECTION)
    if not scene.exists():
        with explained_writes(out):
            scene.parent.mkdir(exist_ok=True)
            write_town(scene)
    typer.echo(f"{scene} is a drawn town, not real imagery. Mapping it as `geodet run` would.", err=as_json)
    run_and_report(RunSettings.parse({"inputs": [scene], "out": out, "collection": COLLECTION}, "options"), as_json)
