"""`geodet pretrain`: trains SSD_CAE's autoencoder."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from geodet.cli.evaluate import Device
from geodet.cli.training_progress import training_progress


def pretrain(
    inputs: Annotated[list[str], Argument(help="Unlabelled overhead imagery: files, folders or globs.")],
    recipe: Annotated[Path | None, Option(metavar="FILE", help="An SSD's recipe. [default: as for ssd-cae]")] = None,
    out: Annotated[Path, Option(metavar="DIR", help="Where the encoder goes.")] = Path("trained/autoencoder"),
    minutes: Annotated[float | None, Option(help="Train for at most this long.")] = None,
    steps: Annotated[int | None, Option(help="And for at most this many steps. [default: 600]")] = None,
    device: Device = "auto",
) -> None:
    """Train a VGG16 autoencoder on unlabelled imagery; its encoder starts an SSD. Repeating a command resumes it."""
    from geodet.inference.devices import choose_device
    from geodet.training.recipe import Recipe
    from geodet.tuning.unlabelled import default_recipe, pretrain_on

    values = (Recipe.read(recipe) if recipe else default_recipe()).model_dump()
    values |= {key: value for key, value in (("minutes", minutes), ("steps", steps)) if value is not None}
    with training_progress() as progress:
        encoder = pretrain_on(inputs, Recipe.parse(values, "options"), out, choose_device(device), progress)
    typer.echo(f"Wrote {encoder}. Name it as `pretrained` in an SSD's recipe.")
