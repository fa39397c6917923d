"""`geodet demo`."""

from typing import Annotated

import typer

COLLECTION = "demo"
SCENE = ".demo/drawn-town.tif"
"""Hidden, or a later `geodet run .` would count the town among real buildings."""


def demo(
    out: Annotated[str, typer.Option(metavar="DIR", help="The catalog to write the run into.")] = "geodet-out",
    as_json: Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")] = False,
) -> None:
    """Draw a small damaged town and map it. Needs no imagery and no network."""
    from geodet.cli.run import run_and_report
    from geodet.demo import write_town
    from geodet.publish.tree import check_destination, explained_writes
    from geodet.settings import JobSettings, RunSettings

    catalog = JobSettings.parse({"out": out}, "options").out
    scene = catalog / SCENE
    check_destination(catalog, COLLECTION)
    if not scene.exists():
        with explained_writes(catalog):
            scene.parent.mkdir(exist_ok=True)
            write_town(scene)
    typer.echo(f"{scene} is a drawn town, not real imagery. Mapping it as `geodet run` would.", err=as_json)
    run_and_report(RunSettings.parse({"inputs": [scene], "out": out, "collection": COLLECTION}, "options"), as_json)
