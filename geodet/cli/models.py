"""`geodet models`: lists the shipped models, or shows one card."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from geodet.cli.tables import print_table
from geodet.errors import writing

if TYPE_CHECKING:
    from geodet.inference.card import Card, ModelCard
    from geodet.inference.grader_card import GraderCard

NOT_MEASURED = "not measured"


def models(
    name: Annotated[str | None, typer.Argument(help="A shipped model or a model folder, to show in full.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the card, or the list of cards, as JSON.")] = False,
    stac: Annotated[Path | None, typer.Option(metavar="DIR", help="Also write them as a STAC catalog.")] = None,
) -> None:
    """List the shipped models, or show one model's card."""
    from geodet.inference.card import Card, ModelCard
    from geodet.inference.grader_card import GraderCard
    from geodet.inference.models import open_model, shipped_names

    chosen = [open_model(each, ModelCard) for each in ([name] if name else shipped_names(None))]
    cards = [model.card for model in chosen]
    if stac:
        from geodet.publish.model_catalog import write_catalog

        with writing(stac):
            write_catalog(chosen, stac)
    if as_json:
        plain = [card.model_dump(mode="json") for card in cards]
        typer.echo(json.dumps(plain[0] if name else plain, indent=2))
    elif not name:
        _print_list(cards)
    elif isinstance(cards[0], GraderCard):
        _print_grader(cards[0])
    elif isinstance(cards[0], Card):
        _print_detector(cards[0])


def _print_list(cards: list["ModelCard"]) -> None:
    from geodet.inference.card import Card
    from geodet.inference.grader_card import GraderCard
    from geodet.inference.models import DEFAULT

    detectors = []
    graders = []
    for card in cards:
        classes = ", ".join(card.classes)
        if isinstance(card, Card):
            name = f"{card.name} (default)" if card.name in DEFAULT.values() else card.name
            accuracy = card.accuracy["test"].mAP if "test" in card.accuracy else NOT_MEASURED
            detectors.append([name, card.view, accuracy, card.licence, classes])
        elif isinstance(card, GraderCard):
            accuracy = card.accuracy["test"].mean_F1 if "test" in card.accuracy else NOT_MEASURED
            graders.append([card.name, accuracy, card.licence, classes])
    print_table(["model", "view", "test mAP", "licence", "classes"], detectors)
    if graders:
        typer.echo()
        print_table(["grader", "test mean F1", "licence", "classes"], graders)


def _print_detector(card: "Card") -> None:
    scale = f" at {card.resolution_m:g} m per pixel" if card.resolution_m else ""
    own = {
        "Input": f"{card.view} imagery{scale}, {card.input_size} px at a time",
        "Classes (lowest score)": ", ".join(f"{name} ({card.thresholds[name]:.2f})" for name in card.classes),
    }
    _print_facts(card, own)
    _print_figures(
        ["AP at IoU 0.5", "mAP", "any class", *card.classes],
        [
            [split, figures.mAP, figures.object_AP, *(figures.per_class.get(name, "-") for name in card.classes)]
            for split, figures in card.accuracy.items()
        ],
    )
    _print_figures(
        ["event", "mAP", "in"],
        [[*event, split] for split, figures in card.accuracy.items() for event in figures.per_event.items()],
    )
    _print_failures(card)


def _print_grader(card: "GraderCard") -> None:
    chips = " and ".join(f"{spec.side} px ({name})" for name, spec in card.networks.items())
    _print_facts(card, {"Input": f"a chip of each building, of {chips}", "Classes": ", ".join(card.classes)})
    _print_figures(
        ["F1 of known buildings", "mean", *card.classes, "ungraded"],
        [
            [split, figures.mean_F1, *(figures.per_class.get(name, "-") for name in card.classes), figures.ungraded]
            for split, figures in card.accuracy.items()
        ],
    )
    _print_failures(card)


def _print_facts(card: "ModelCard", own: dict[str, str]) -> None:
    common = {
        "Damage, worst first": ", ".join(card.legend.worst_first) or "not stated",
        "Training data": card.training_data,
        "Recipe": card.recipe,
        "Licence": card.licence,
        "Weights SHA-256": card.weights_sha256,
    }
    print_table([card.name, card.description], (own | common).items())


def _print_figures(header: list[str], rows: list[list[object]]) -> None:
    if rows:
        typer.echo()
        print_table(header, rows)


def _print_failures(card: "ModelCard") -> None:
    if card.known_failures:
        typer.echo("\n- ".join(["\nKnown failures:", *card.known_failures]))
