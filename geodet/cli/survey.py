"""`geodet survey`."""

import json
from typing import Annotated

import typer
from typer import Argument, Option

from geodet.cli.exits import PARTIAL
from geodet.cli.options import given
from geodet.cli.progress import progress_bar
from geodet.cli.tables import print_table


def survey(
    context: typer.Context,
    inputs: Annotated[list[str], Argument(metavar="PHOTOS_OR_VIDEOS...", help="Files, or folders of them.")],
    out: Annotated[str | None, Option(metavar="DIR", help="The results folder.  [default: geodet-out]")] = None,
    collection: Annotated[str | None, Option(help="The collection to add to.  [default: surveys]")] = None,
    model: Annotated[str | None, Option(help="A name or a folder.  [default: la-yolov5-ground]")] = None,
    min_score: Annotated[float | None, Option(help="Replaces the model's own thresholds.")] = None,
    footprints: Annotated[str | None, Option(metavar="FILE", help="Group by the nearest of these outlines.")] = None,
    building: Annotated[str | None, Option(help="The name of the one building that all inputs show.")] = None,
    device: Annotated[str | None, Option(help="auto, cpu or cuda.  [default: auto]")] = None,
    as_json: Annotated[bool, Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Find damage in ground-level photos and video, and give each building an indicative level."""
    from geodet.publish.folder import RunFolder
    from geodet.survey.run import execute
    from geodet.survey.settings import SurveySettings

    settings = SurveySettings.parse(given(context.params, but="as_json"), "options")
    with progress_bar() as progress:
        folder, found = execute(settings, progress)
    notes = RunFolder(folder).notes
    if as_json:
        heading = {"folder": str(folder), "status": found.status, "notes": notes}
        typer.echo(json.dumps(heading | found.model_dump(mode="json")))
    else:
        rows = [(b.known_as or b.name, b.level, b.evidence, b.overhead_class or "") for b in found.buildings]
        print_table(("Building", "Indicative level", "Evidence", "From above"), rows)
        unplaced = sum(file.position is None for file in found.observations)
        typer.echo("\nLevels are indicative. No detection does not mean that a building is safe.")
        typer.echo(f"Files examined: {len(found.observations)} ({unplaced} with no position). Results: {folder}")
    for name in found.skipped:
        typer.echo(f"Skipped {name}: is neither a photo nor a video.", err=True)
    for note in notes:
        typer.echo(f"Note: {note}", err=True)
    for failure in found.failures:
        typer.echo(f"Failed {failure.source}: {failure.cause}. {failure.fix}.", err=True)
    if found.failures:
        raise typer.Exit(PARTIAL)
