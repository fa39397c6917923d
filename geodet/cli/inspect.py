"""`geodet inspect`: what a run would make of each input, without running it."""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from geodet.cli.exits import PARTIAL, REFUSED
from geodet.cli.options import AllowCoarse, Bands, Crs, given
from geodet.cli.tables import print_table

if TYPE_CHECKING:
    from geodet.imagery.scene import Scene


def inspect(
    context: typer.Context,
    inputs: Annotated[list[str], Argument(help="Files, folders, globs, URLs or STAC.")],
    model: Annotated[str | None, Option(metavar="NAME|PATH", help="The model whose tiles are counted.")] = None,
    aoi: Annotated[str | None, Option(metavar="FILE", help="Count only the tiles in this area.")] = None,
    crs: Crs = None,
    bands: Bands = None,
    datetime: Annotated[str | None, Option(metavar="T", help="When the imagery was taken.")] = None,
    allow_coarse: AllowCoarse = False,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Check imagery without running it. The exit status is the one that the inputs would give a run."""
    from geodet.imagery.grid import plan_tasks
    from geodet.inference.models import find_model
    from geodet.pipeline.plan import open_inputs, read_vectors
    from geodet.settings import RunSettings

    settings = RunSettings.parse(given(context.params, but="as_json"), "options")
    area, _ = read_vectors(settings)
    delivery, tiling = open_inputs(settings, find_model(settings.model, "overhead"), area)
    scenes = []
    for scene in delivery.scenes:
        tiles = sum(len(task.numbers) for task in plan_tasks(scene, tiling, area))
        scenes.append(_facts(scene, tiles))
    problems = {"skipped": delivery.skipped, "failed": delivery.failed}
    if as_json:
        listed = {kind: [vars(error) for error in errors] for kind, errors in problems.items()}
        typer.echo(json.dumps({"scenes": scenes, **listed}, indent=1))
    else:
        _print_scenes(scenes)
        for kind, errors in problems.items():
            for error in errors:
                typer.echo(f"{kind.capitalize()}: {error}")
    if not scenes:
        raise typer.Exit(REFUSED)
    if delivery.failed:
        raise typer.Exit(PARTIAL)


def _facts(scene: "Scene", tiles: int) -> dict[str, Any]:
    import numpy as np

    from geodet.imagery.placement import crs_title
    from geodet.lonlat import conform, extent

    return {
        "name": scene.name,
        "location": scene.location,
        "crs": crs_title(scene.crs),
        "size": [scene.width, scene.height],
        "resolution_m": [round(metres, 4) for metres in scene.metres],
        "bands": scene.bands,
        "datetime": scene.datetime and scene.datetime.isoformat(),
        "datetime_source": scene.datetime_source,
        "licence": scene.licence,
        "bbox": extent(conform(np.array([scene.footprint]))),
        "area_km2": round(scene.area_m2 / 1e6, 6),
        "tiles": tiles,
        "notes": scene.notes,
    }


def _print_scenes(scenes: list[dict[str, Any]]) -> None:
    if not scenes:
        return
    rows = [
        (
            scene["name"],
            scene["crs"],
            "{} x {}".format(*scene["size"]),
            "{:.3f} x {:.3f}".format(*scene["resolution_m"]),
            "{},{},{}".format(*scene["bands"]),
            f"{scene['datetime'][:10]} ({scene['datetime_source']})" if scene["datetime"] else "unknown",
            scene["area_km2"],
            scene["tiles"],
        )
        for scene in scenes
    ]
    total = ("Total", *[""] * 5, sum(row[-2] for row in rows), sum(row[-1] for row in rows))
    header = ("File", "CRS", "Pixels", "Metres/pixel", "Bands", "Date", "km2", "Tiles")
    print_table(header, [*rows, total] if len(rows) > 1 else rows)
    for scene in scenes:
        for note in scene["notes"]:
            typer.echo(f"Note: {scene['name']}: {note}.")
