"""`geodet export`: writes a model as ONNX."""

from pathlib import Path
from typing import Annotated

import typer

from geodet.errors import OutputError, writing


def export(
    model: Annotated[str, typer.Argument(help="A shipped model or a model folder.")],
    out: Annotated[Path, typer.Argument(help="The .onnx file to write.")],
) -> None:
    """Write a detector as ONNX, with its card in the metadata."""
    from geodet.inference.models import find_model

    chosen = find_model(model)
    if out.suffix.lower() != ".onnx":
        raise OutputError(out, "does not end in .onnx", f"Name a file such as {chosen.card.name}.onnx")
    import onnx

    from geodet.inference.export import to_onnx

    graph = to_onnx(chosen)
    with writing(out):
        onnx.save(graph, out)
    typer.echo(f"Wrote {out}. Its scores are raw and its boxes overlap: see docs/onnx.md.")
