"""`geodet demo`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

COLLECTION = "demo"
SCENE = ".demo/drawn-town.tif"
"""Hidden, or a later `geodet run .` would count the town among real buildings."""
REPORT = ".demo/report"


def demo(
    out: Annotated[str, typer.Option(metavar="DIR", help="The catalog to write the run into.")] = "geodet-out",
    as_json: Annotated[bool, typer.Option("--json", help="Print the run's summary as JSON.")] = False,
) -> None:
    """Draw a small damaged town, map it, review a sample and report. Needs no imagery and no network."""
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
    _review_and_report(catalog, quiet=as_json)


def _review_and_report(catalog: Path, quiet: bool) -> None:
    from geodet.cli.report import print_summary
    from geodet.demo_review import review_sample
    from geodet.report import report

    review_sample(catalog, COLLECTION)
    summary = report(COLLECTION, catalog / REPORT, out=catalog, title="A drawn town, not a real place")
    if quiet:
        return
    typer.echo("\nA random sample is reviewed next. Here the classes that the houses were drawn with gave the answers.")
    typer.echo("Then `geodet report` gives each total with its 95% interval:\n")
    print_summary(summary)
    typer.echo(f"To see the map and review more yourself: geodet serve {shlex.quote(str(catalog))}")
