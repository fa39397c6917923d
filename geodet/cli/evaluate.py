"""`geodet evaluate`: measures a model on a labelled folder."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from geodet.cli.model_options import Bands, Crs, Device, Resolution
from geodet.cli.tables import print_table
from geodet.errors import InputError, writing

if TYPE_CHECKING:
    from geodet.evaluation.figures import Evaluation, Figures


def evaluate(
    context: typer.Context,
    folder: Annotated[Path, Argument(help="Images with COCO, Pascal VOC, YOLO or LabelMe labels.")],
    model: Annotated[str | None, Option(metavar="NAME|PATH", help="See `geodet models`.")] = None,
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
    """Measure a model's accuracy on labelled images."""
    from geodet.evaluation.measure import measure, read_truth
    from geodet.evaluation.settings import EvaluationSettings
    from geodet.evaluation.thresholds import calibrate as calibrated_card
    from geodet.inference.models import find_model, write_card

    given = {key: value for key in EvaluationSettings.model_fields if (value := context.params.get(key)) is not None}
    settings = EvaluationSettings.parse(given | {"inputs": folder}, "options")
    chosen = find_model(settings.model)
    if calibrate and chosen.shipped:
        raise InputError("--calibrate", "would change a shipped model", f"Give --model a copy of {chosen.folder}")
    truth = read_truth(chosen, folder)
    if calibrate:
        card = calibrated_card(chosen, truth, settings, miss_cost)
        with writing(chosen.folder):
            chosen = write_card(chosen.folder, card)
    evaluation = measure(truth, chosen, settings)
    if as_json:
        typer.echo(evaluation.model_dump_json(indent=2))
    else:
        _print_evaluation(evaluation)
    if record:
        accuracy = chosen.card.accuracy | {record: evaluation.accuracy}
        with writing(chosen.folder):
            write_card(chosen.folder, chosen.card.model_copy(update={"accuracy": accuracy}))
    if plots:
        from geodet.evaluation.plots import draw

        with writing(plots):
            draw(evaluation, plots)


def _print_evaluation(result: "Evaluation") -> None:
    typer.echo(f"{result.images} images, IoU 0.5: mAP {result.mAP:.3f}, AP with classes ignored {result.object_AP:.3f}")
    typer.echo("Precision, recall, F1 and the confusion table are at the model's default thresholds.")
    if result.false_alarm_share is not None:
        typer.echo(
            f"{result.false_alarm_share:.1%} of {result.images_without_labels} images without labels get a detection."
        )
    typer.echo()
    print_table(
        ["event", "class", "labels", "AP", "11-point AP", "precision", "recall", "F1"],
        [
            *_rows("all", result, result.mAP),
            *(
                row
                for event, figures in result.events.items()
                for row in _rows(event, figures, result.per_event[event])
            ),
        ],
    )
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
