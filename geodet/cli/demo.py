"""`geodet demo`."""

from pathlib import Path
from typing import Annotated

import typer

COLLECTION, SCENE = "demo", "drawn-town.tif"


def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The catalog to write the run into.")] = Path("geodet-out"),
    as_json: Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")] = False,
) -> None:
    """Draw a small damaged town and map it. Needs no imagery and no network."""
    from geodet.cli.run import run_and_report
    from geodet.demo import write_town
    from geodet.publish.tree import check_destination
    from geodet.settings import RunSettings

    scene = out.expanduser() / SCENE
    check_destination(scene.parent, COLLECTION)
    if not scene.exists():
        write_town(scene)
    typer.echo(f"{scene} is a drawn town, not real imagery. Mapping it as `geodet run` would.", err=as_json)
    run_and_report(RunSettings.parse({"inputs": [scene], "out": out, "collection": COLLECTION}, "options"), as_json)
