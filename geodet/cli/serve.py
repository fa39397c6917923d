"""`geodet serve`."""

import logging
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from geodet.cli.options import given

RUN_OPTIONS = ("model", "grader", "workers", "device", "scheduler")


def serve(
    context: typer.Context,
    folder: Annotated[Path | None, Argument(metavar="[DIR]", help="The results folder.  [default: geodet-out]")] = None,
    host: Annotated[str | None, Option(help="Any but loopback needs a token.  [default: 127.0.0.1]")] = None,
    port: Annotated[int | None, Option(help="0 picks a free one.  [default: 8000]")] = None,
    token: Annotated[str | None, Option(envvar="GEODET_TOKEN", help="The secret that clients must send.")] = None,
    database: Annotated[str | None, Option(envvar="GEODET_DATABASE", help="A PostgreSQL URL, not SQLite.")] = None,
    public_url: Annotated[str | None, Option(envvar="GEODET_PUBLIC_URL", help="The address behind a proxy.")] = None,
    allowed_hosts: Annotated[list[str] | None, Option("--allow-host", help="A further name of this server.")] = None,
    roots: Annotated[list[Path] | None, Option("--root", help="A folder whose files jobs may name.")] = None,
    sources: Annotated[list[str] | None, Option("--allow-url", help="A URL prefix that jobs may fetch.")] = None,
    max_upload_gb: Annotated[float | None, Option(help="The largest upload.  [default: 20]")] = None,
    max_gigapixels: Annotated[float | None, Option(help="The largest scene.  [default: 20]")] = None,
    max_queued_jobs: Annotated[int | None, Option(help="The longest queue.  [default: 100]")] = None,
    terrain: Annotated[Path | None, Option(help="An elevation GeoTIFF for the tilted map.")] = None,
    basemap: Annotated[str | None, Option(help="An MBTiles or PMTiles file, or a {z}/{x}/{y} address.")] = None,
    basemap_credit: Annotated[str | None, Option(help="The credit that the map shows for it.")] = None,
    model: Annotated[str | None, Option(help="The model that jobs use.")] = None,
    grader: Annotated[str | None, Option(help="The grader that jobs use, or none.")] = None,
    workers: Annotated[int | None, Option(help="Worker processes for a job.")] = None,
    device: Annotated[str | None, Option(help="auto, cpu or cuda.")] = None,
    scheduler: Annotated[str | None, Option(help="An existing Dask cluster for jobs.")] = None,
    config: Annotated[Path | None, Option(help="A YAML file of these settings; options override it.")] = None,
) -> None:
    """Serve a results folder: STAC, GIS layers, jobs and a map."""
    logging.getLogger("stac_fastapi").setLevel(logging.ERROR)  # on import it warns of settings that are not in use
    from geodet.config import read_mapping
    from geodet.service import app
    from geodet.service.settings import ServiceSettings

    options = given(context.params, but="config")
    run = {name: options.pop(name) for name in RUN_OPTIONS if name in options}
    settings = ServiceSettings.parse((read_mapping(config) if config else {}) | options, config or "options")
    app.serve(settings.model_copy(update={"run": settings.run | run}))
