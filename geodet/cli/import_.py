"""`geodet import`: makes a model folder of an ONNX detector."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from geodet.cli.options import Severity, names_in


def import_(
    file: Annotated[Path, Argument(help="A YOLOv5, YOLOv8 or YOLO11 detector, or a file of `geodet export` (.onnx).")],
    to: Annotated[Path, Option(metavar="DIR", help="The new model's folder.")],
    resolution: Annotated[
        float | None, Option(metavar="METRES", help="Of one pixel, as the network saw them in training.")
    ] = None,
    severity: Severity = None,
    classes: Annotated[
        str | None, Option(metavar="FIRST,...,LAST", help="The class names, if the file lacks them or has others.")
    ] = None,
) -> None:
    """Make a model folder of your own ONNX detector."""
    from geodet.inference.importing import ImportOptions, import_model

    options = ImportOptions(resolution, names_in(classes), names_in(severity))
    card = import_model(file.expanduser(), to.expanduser(), options).card
    typer.echo(f"Wrote {to}, with the classes {', '.join(card.classes)}. Use it with --model.")
