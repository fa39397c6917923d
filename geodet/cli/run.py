"""`geodet run`: from imagery to a published run."""

import atexit
import gc
import json
import os
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from geodet.cli.exits import INTERRUPTED, PARTIAL
from geodet.cli.messages import echo_messages
from geodet.cli.options import AllowCoarse, Bands, Crs, given
from geodet.cli.progress import progress_bar
from geodet.errors import InputError

if TYPE_CHECKING:
    from geodet.pipeline.status import Summary
    from geodet.settings import RunSettings

# Looking for garbage among the libraries, as they load and again at exit, would be a fifth of a small run.
GC_ALLOCATIONS = 200_000


def _option(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help)


def run(
    context: typer.Context,
    inputs: Annotated[list[str] | None, Argument(help="Files, folders, globs, URLs or STAC.")] = None,
    before: Annotated[list[str] | None, _option("INPUT", "Imagery from before the event. May be repeated.")] = None,
    out: Annotated[str | None, _option("DIR", "The catalog to add the run to. [default: geodet-out]")] = None,
    collection: Annotated[str | None, _option("NAME", "Groups the runs of one event. [default: default]")] = None,
    model: Annotated[str | None, _option("NAME|PATH", "See `geodet models`.")] = None,
    grader: Annotated[str | None, _option("NAME|PATH|none", "Grades each building. [default: the shipped]")] = None,
    min_score: Annotated[float | None, _option("S", "The lowest score to report. [default: the model's]")] = None,
    aoi: Annotated[str | None, _option("FILE", "Assess only this area.")] = None,
    footprints: Annotated[str | None, _option("FILE", "Give each of these buildings a class.")] = None,
    zones: Annotated[str | None, _option("FILE", "Count the buildings in each of these districts.")] = None,
    workers: Annotated[int | None, _option("N", "CPU cores, or GPUs, to use. [default: all]")] = None,
    device: Annotated[str | None, _option("auto|cpu|cuda", "[default: auto]")] = None,
    scheduler: Annotated[str | None, _option("ADDRESS", "Use this Dask cluster.")] = None,
    tls_ca: Annotated[str | None, _option("FILE", "The cluster's certificate authority.")] = None,
    tls_cert: Annotated[str | None, _option("FILE", "Your certificate.")] = None,
    tls_key: Annotated[str | None, _option("FILE", "Its private key.")] = None,
    crs: Crs = None,
    bands: Bands = None,
    datetime: Annotated[str | None, _option("T", "When the imagery was taken, such as 2024-09-28T15:00Z.")] = None,
    allow_coarse: AllowCoarse = False,
    overlap_m: Annotated[float | None, _option("M", "Metres that neighbouring tiles share. [default: 20]")] = None,
    config: Annotated[Path | None, _option("FILE", "Read these settings from YAML. Options override it.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print the summary as JSON.")] = False,
) -> None:
    """Find damaged buildings in overhead imagery. Repeating a command resumes it."""
    gc.set_threshold(GC_ALLOCATIONS)
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its threads would spin on the workers' cores.
    from geodet.settings import RunSettings

    if not (inputs or config):
        raise InputError("geodet run", "no imagery was given", "Name a file, folder or URL, or give --config")
    options = {key: value for key, value in given(context.params).items() if key in RunSettings.model_fields}
    if tls := given({"ca": tls_ca, "cert": tls_cert, "key": tls_key}):
        options["tls"] = tls
    run_and_report(RunSettings.load(config, options), as_json)


def run_and_report(settings: "RunSettings", as_json: bool = False) -> "Summary":
    from geodet.pipeline.run import execute

    try:
        with progress_bar() as progress:
            summary = execute(settings, progress=progress)
    except KeyboardInterrupt:
        typer.echo("Stopped. Repeat the command to resume.", err=True)
        raise typer.Exit(INTERRUPTED) from None
    echo_messages("Note", summary.notes)
    echo_messages("Skipped", summary.skipped)
    echo_messages("FAILED", summary.failures)
    typer.echo(json.dumps(asdict(summary), default=str) if as_json else _describe(summary))
    if summary.status == "partial":
        raise typer.Exit(PARTIAL)
    return summary


def _describe(summary: "Summary") -> str:
    def listed(figures: Mapping[str, float], form: str = "{0:,} {1}") -> str:
        return ", ".join(form.format(figure, name) for name, figure in figures.items())

    ungraded = {name.replace("_", " "): count for name, count in summary.ungraded.items() if count}
    rows = {
        "Buildings": listed(summary.counts | ungraded),
        "Unmatched": f"{summary.unmatched:,} detections on no known building" if summary.unmatched else "",
        "Assessed": f"{summary.assessed_km2:,.3f} km2",
        "Tiles": listed({status: count for status, count in summary.tiles.items() if count}),
        "Device": summary.device,
        "Time": listed(summary.seconds, "{1} {0:.1f} s"),
        "Workers": listed(summary.worker_seconds, "{1} {0:.1f} s"),
        "Report": str(summary.folder / "report.html"),
        "GIS layer": str(summary.folder / "detections.gpkg"),
    }
    lines = [f"{name:<10} {text}" for name, text in rows.items() if text]
    if summary.reused:
        lines.insert(0, "This run was already finished.")
    if summary.status == "partial":
        lines.append("PARTIAL RESULT: some ground was not assessed. Repeat the command to try it again.")
    return "\n".join(lines)
