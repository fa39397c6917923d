"""`geodet train`: fine-tunes a model on a user's labels, or follows a recipe."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from geodet.cli.options import Bands, Crs, Device, Resolution, Severity, given, names_in
from geodet.cli.progress import training_progress
from geodet.cli.tables import print_table
from geodet.errors import InputError, OutputError
from geodet.extras import require_extra

if TYPE_CHECKING:
    from geodet.training.settings import TuningSettings
    from geodet.training.verdict import Comparison


def train(
    context: typer.Context,
    inputs: Annotated[list[str], Argument(help="Imagery; a folder of labelled images; or a recipe (.yaml).")],
    labels: Annotated[
        str | None, Option(metavar="FILE|DIR", help="Buildings drawn in a GIS, or a reviewed collection's folder.")
    ] = None,
    class_field: Annotated[str | None, Option(metavar="NAME", help="Their class. [default: class]")] = None,
    aoi: Annotated[str | None, Option(metavar="FILE", help="Where all are drawn. [default: their hull]")] = None,
    model: Annotated[str | None, Option(metavar="NAME|PATH", help="The detector or grader to start from.")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="The new model's folder. [default: trained/NAME]")] = None,
    severity: Severity = None,
    minutes: Annotated[float | None, Option(help="Train for at most this long. [default: 10, or the recipe's]")] = None,
    steps: Annotated[int | None, Option(help="And for at most this many steps.")] = None,
    seed: Annotated[int | None, Option(help="[default: 0]")] = None,
    device: Device = "auto",
    resolution: Resolution = None,
    crs: Crs = None,
    bands: Bands = None,
) -> None:
    """Fine-tune a model on your labels, or train one from a recipe. Repeating a command resumes it."""
    require_extra("train", "geodet train")
    options = given(context.params | {"severity": names_in(severity)})
    if Path(inputs[0]).suffix.lower() in (".yaml", ".yml"):
        _follow_recipe(Path(inputs[0]), out, device, options)
        return
    from geodet.training.settings import TuningSettings

    settings = _with_reviews(TuningSettings.parse(options, "options"))
    source_name = settings.labels.name.partition("::")[0] if settings.labels else Path(inputs[0]).resolve().name
    settings = settings.model_copy(update={"out": _unused(out, Path(source_name).stem)})
    from geodet.inference.card import ModelCard
    from geodet.inference.models import open_model
    from geodet.training.finetune import fine_tune
    from geodet.training.finetune_grader import fine_tune_grader

    is_grader = open_model(settings.model, ModelCard).card.kind == "grader"
    with training_progress() as progress:
        tuned, comparison = fine_tune_grader(settings, progress) if is_grader else fine_tune(settings, progress)
    _print_comparison(comparison)
    typer.echo(f"Wrote {tuned.folder} after {comparison.steps} steps. {_how_to_use(is_grader)}")
    for warning in comparison.warnings:
        typer.echo(f"WARNING: {warning}", err=True)
    if comparison.warnings:
        typer.echo(f"Label more or train for longer, or keep to {comparison.start}.", err=True)


def _with_reviews(settings: "TuningSettings") -> "TuningSettings":
    """Reviews say what class a building is, so they teach the grader unless --model names a detector."""
    from geodet.inference.models import shipped_names
    from geodet.labels.reviewed import read_reviewed

    reviewed = read_reviewed(settings.labels, settings.aoi) if settings.labels else None
    if reviewed is None:
        return settings
    model = settings.model if "model" in settings.model_fields_set else shipped_names("grader")[0]
    return settings.model_copy(update={"labels": reviewed.labels, "aoi": reviewed.area, "model": model})


def _follow_recipe(path: Path, out: Path | None, device: str, options: dict[str, Any]) -> None:
    """Imports no geospatial library, so that it runs on a bare GPU machine."""
    from geodet.inference.devices import choose_device
    from geodet.training.schedule import read_recipe

    changes = {key: value for key, value in options.items() if key not in ("inputs", "out", "device", "severity")}
    if len(options["inputs"]) > 1 or set(changes) - {"minutes", "steps", "seed"}:
        fix = "Give it alone, with any of --out, --device, --severity, --minutes, --steps and --seed"
        raise InputError(path, "a recipe names its own data and model", fix)
    is_grader = read_recipe(path).get("kind") == "grader"
    follow = _follow_grader_recipe if is_grader else _follow_detector_recipe
    folder = follow(path, changes, out, choose_device(device), options.get("severity"))
    typer.echo(f"Wrote {folder}. {_how_to_use(is_grader)}")


def _follow_detector_recipe(
    path: Path, changes: dict[str, Any], out: Path | None, device: str, severity: list[str] | None
) -> Path:
    from geodet.training.recipe import Recipe

    recipe = Recipe.parse(Recipe.read(path).model_dump() | changes, "options")
    folder = _unused(out, recipe.name)
    from geodet.training.from_recipe import train

    with training_progress() as progress:
        card = train(recipe, folder, device, progress, severity).card
    for name, figures in card.accuracy.items():
        typer.echo(f"{name}: mAP {figures.mAP:.3f}, AP with classes ignored {figures.object_AP:.3f}")
    return folder


def _follow_grader_recipe(
    path: Path, changes: dict[str, Any], out: Path | None, device: str, severity: list[str] | None
) -> Path:
    """Each of its two networks takes the steps and the seed, and half of the minutes."""
    from geodet.inference.grader_card import CLOSE, GLANCE
    from geodet.training.grader.recipe import GraderRecipe
    from geodet.training.schedule import read_recipe

    values = GraderRecipe.parse(read_recipe(path), path).model_dump()
    if "minutes" in changes:
        changes = changes | {"minutes": changes["minutes"] / 2}
    recipe = GraderRecipe.parse(values | {name: values[name] | changes for name in (GLANCE, CLOSE)}, "options")
    folder = _unused(out, recipe.name)
    from geodet.training.from_recipe import train_grader

    with training_progress() as progress:
        card = train_grader(recipe, folder, device, progress, severity).card
    for name, figures in card.accuracy.items():
        typer.echo(f"{name}: mean F1 {figures.mean_F1:.3f}")
    return folder


def _how_to_use(is_grader: bool) -> str:
    return "Use it with --grader." if is_grader else "Use it with --model."


def _unused(out: Path | None, name: str) -> Path:
    """The folder to train into. It may hold an interrupted training, but not a finished model."""
    from geodet.inference.models import CARD

    folder = out.expanduser() if out else Path("trained", name)
    if (folder / CARD).exists():
        raise OutputError(folder, "already holds a model", "Choose another --out, or delete the folder")
    return folder


def _print_comparison(comparison: "Comparison") -> None:
    before = comparison.before
    after = comparison.after
    totals = [sum(comparison.taught.values()), sum(comparison.held_out.values())]
    rows: list[list[object]] = [
        [name, count, comparison.held_out[name], before.per_class.get(name, "-"), after.per_class.get(name, "-")]
        for name, count in comparison.taught.items()
    ]
    rows.append(["(mean)", *totals, before.mean if comparison.comparable else "-", after.mean])
    if after.any_class is not None:
        rows.append(["(classes ignored)", *totals, before.any_class, after.any_class])
    measure = comparison.measure
    print_table(["class", "labels taught", "held out", f"{measure} before", f"{measure} after"], rows)
