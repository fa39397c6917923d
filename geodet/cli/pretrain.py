"""`geodet pretrain`: trains SSD_CAE's autoencoder."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from geodet.cli.options import Bands, Crs, Device, Resolution, given
from geodet.cli.progress import training_progress
from geodet.extras import require_extra


def pretrain(
    inputs: Annotated[list[str], Argument(help="Unlabelled overhead imagery: files, folders, globs or URLs.")],
    recipe: Annotated[Path | None, Option(metavar="FILE", help="An SSD's recipe. [default: as for ssd-cae]")] = None,
    out: Annotated[Path, Option(metavar="DIR", help="Where the encoder goes.")] = Path("trained/autoencoder"),
    minutes: Annotated[float | None, Option(help="Train for at most this long.")] = None,
    steps: Annotated[int | None, Option(help="And at most this many steps. [default: the recipe's, or 600]")] = None,
    device: Device = "auto",
    resolution: Resolution = None,
    crs: Crs = None,
    bands: Bands = None,
) -> None:
    """Train a VGG16 autoencoder on unlabelled imagery; its encoder starts an SSD. Repeating a command resumes it."""
    require_extra("train", "geodet pretrain")
    from geodet.evaluation.settings import EvaluationSettings
    from geodet.training.recipe import Recipe
    from geodet.training.unlabelled import default_recipe, pretrain_on

    changes = given({"minutes": minutes, "steps": steps})
    base = Recipe.read(recipe) if recipe else default_recipe()
    chosen = Recipe.parse(base.model_dump() | changes, "options")
    options = {"inputs": inputs, "out": out, "device": device, "crs": crs, "bands": bands, "allow_coarse": False}
    options["resolution"] = chosen.data_resolution_m if resolution is None else resolution
    with training_progress() as progress:
        encoder = pretrain_on(EvaluationSettings.parse(options, "options"), chosen, progress)
    typer.echo(f"Wrote {encoder}. Name it as `pretrained` in an SSD's recipe.")
