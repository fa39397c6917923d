"""`geodet evaluate`: measures a model on a labelled folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from geodet.cli.options import Bands, Crs, Device, Resolution, given
from geodet.cli.tables import print_table
from geodet.errors import InputError, writing

if TYPE_CHECKING:
    from geodet.evaluation.figures import Evaluation, Figures
    from geodet.evaluation.grader import GradeEvaluation
    from geodet.evaluation.settings import EvaluationSettings
    from geodet.inference.card import Accuracy
    from geodet.inference.grader_card import GradeAccuracy, GraderCard
    from geodet.inference.models import CardType, Model


def evaluate(
    folder: Annotated[Path, Argument(help="Images with COCO, Pascal VOC, YOLO or LabelMe labels.")],
    model: Annotated[str | None, Option(metavar="NAME|PATH", help="See `geodet models`.")] = None,
    detector: Annotated[
        str | None, Option(metavar="NAME|PATH", help="For a grader: the detector whose boxes it weighs too.")
    ] = None,
    before: Annotated[
        Path | None, Option(metavar="DIR", help="For a grader: images from before the event, X_before.tif for X.tif.")
    ] = None,
    plots: Annotated[Path | None, Option(metavar="DIR", help="Draw precision-recall and reliability here.")] = None,
    record: Annotated[str | None, Option(metavar="NAME", help="Write the accuracy into the model's card.")] = None,
    calibrate: Annotated[
        bool, Option("--calibrate", help="First fit the card's calibration and thresholds to these labels.")
    ] = False,
    miss_cost: Annotated[
        float, Option(min=0.01, metavar="N", help="With --calibrate: how many false detections are as bad as a miss.")
    ] = 1,
    as_json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False,
    device: Device = "auto",
    resolution: Resolution = None,
    crs: Crs = None,
    bands: Bands = None,
) -> None:
    """Measure a detector's or a grader's accuracy on labelled images."""
    from geodet.evaluation.settings import EvaluationSettings
    from geodet.inference.card import Card, ModelCard
    from geodet.inference.grader_card import GraderCard
    from geodet.inference.models import Model, open_model

    options = given({"model": model, "device": device, "resolution": resolution, "crs": crs, "bands": bands})
    settings = EvaluationSettings.parse(options | {"inputs": folder}, "options")
    chosen = open_model(settings.model, ModelCard)
    if calibrate and chosen.shipped:
        raise InputError("--calibrate", "would change a shipped model", f"Give --model a copy of {chosen.folder}")
    task = _Task(folder, settings, calibrate, record, as_json)
    if isinstance(chosen.card, GraderCard):
        if plots:
            raise InputError("--plots", "is for a detector", "Leave it out")
        _evaluate_grader(Model(chosen.folder, chosen.card), task, detector, before)
    elif isinstance(chosen.card, Card):
        if before or detector:
            raise InputError("--before" if before else "--detector", "is for a grader", "Name one with --model")
        _evaluate_detector(Model(chosen.folder, chosen.card), task, miss_cost, plots)


@dataclass(frozen=True)
class _Task:
    folder: Path
    settings: "EvaluationSettings"
    calibrate: bool
    record: str | None
    as_json: bool


def _evaluate_detector(model: "Model", task: _Task, miss_cost: float, plots: Path | None) -> None:
    from geodet.evaluation.measure import measure, read_truth
    from geodet.evaluation.thresholds import calibrate

    truth = read_truth(model, task.folder)
    if task.calibrate:
        model = _rewrite(model, calibrate(model, truth, task.settings, miss_cost))
    evaluation = measure(truth, model, task.settings)
    if task.as_json:
        typer.echo(evaluation.model_dump_json(indent=2))
    else:
        _print_evaluation(evaluation)
    if task.record:
        _record(model, task.record, evaluation.accuracy)
    if plots:
        from geodet.evaluation.plots import draw

        with writing(plots):
            draw(evaluation, plots)


def _evaluate_grader(model: "Model[GraderCard]", task: _Task, detector: str | None, before: Path | None) -> None:
    from geodet.evaluation.grader import read_before, read_graded, summarise_grades, try_grader
    from geodet.evaluation.weighing import fit_weighing
    from geodet.inference.models import DEFAULT, find_model

    detecting = find_model(detector or DEFAULT["overhead"], "overhead")
    truth = read_graded(model.card, task.folder)
    earlier = read_before(before, truth) if before else None
    trials = try_grader(model, detecting, truth.images, earlier, task.settings)
    if task.calibrate:
        model = _rewrite(model, fit_weighing(model.card, trials))
    evaluation = summarise_grades(model.card, trials)
    if task.as_json:
        typer.echo(evaluation.model_dump_json(indent=2))
    else:
        _print_grades(evaluation)
    if task.record:
        _record(model, task.record, evaluation.accuracy)


def _record(model: "Model[Any]", name: str, measured: "Accuracy | GradeAccuracy") -> None:
    accuracy = model.card.accuracy | {name: measured}
    _rewrite(model, model.card.model_copy(update={"accuracy": accuracy}))


def _rewrite(model: "Model[CardType]", card: "CardType") -> "Model[CardType]":  # type: ignore[misc]
    from geodet.inference.models import write_card

    with writing(model.folder):
        return write_card(model.folder, card)


def _print_grades(result: "GradeEvaluation") -> None:
    typer.echo(f"{result.buildings} known buildings: mean F1 {result.mean_F1:.3f}, {result.ungraded:.1%} ungraded")
    typer.echo()
    graded_as = next(iter(result.confusion.values()))
    print_table(
        ["label \\ graded as", *graded_as, "F1"],
        ([name, *row.values(), result.per_class.get(name, "-")] for name, row in result.confusion.items()),
    )


def _print_evaluation(result: "Evaluation") -> None:
    typer.echo(f"{result.images} images, IoU 0.5: mAP {result.mAP:.3f}, AP with classes ignored {result.object_AP:.3f}")
    typer.echo("Precision, recall, F1 and the confusion table are at the model's default thresholds.")
    if result.false_alarm_share is not None:
        typer.echo(
            f"{result.false_alarm_share:.1%} of {result.images_without_labels} images without labels get a detection."
        )
    typer.echo()
    rows = _rows("all", result, result.mAP)
    for event, figures in result.events.items():
        rows += _rows(event, figures, result.per_event[event])
    print_table(["event", "class", "labels", "AP", "11-point AP", "precision", "recall", "F1"], rows)
    typer.echo()
    print_table(
        ["label \\ detected as", *result.confusion["(false)"]],
        ([name, *row.values()] for name, row in result.confusion.items()),
    )
    typer.echo()
    print_table(
        ["score", "detections", "mean score", "precision"],
        ([f"{b.low:.1f} to {b.high:.1f}", b.detections, b.mean_score, b.precision] for b in result.reliability),
    )


def _rows(event: str, figures: "Figures", mean_ap: float) -> list[list[object]]:
    return [
        *([event, name, *dict(row).values()] for name, row in figures.classes.items()),
        [event, "mean", "", mean_ap, figures.mAP_11_point, "", "", figures.mF1],
    ]
