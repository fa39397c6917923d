"""`geodet models`: lists the shipped models, or shows one card."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from geodet.cli.tables import print_table
from geodet.errors import writing

if TYPE_CHECKING:
    from geodet.inference.card import Card


def models(
    name: Annotated[str | None, typer.Argument(help="A shipped model or a model folder, to show in full.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the card, or the list of cards, as JSON.")] = False,
    stac: Annotated[Path | None, typer.Option(metavar="DIR", help="Also write them as a STAC catalog.")] = None,
) -> None:
    """List the shipped models, or show one model's card."""
    from geodet.inference.models import DEFAULT, find_model, shipped_names

    chosen = [find_model(each) for each in ([name] if name else shipped_names())]
    cards = [model.card for model in chosen]
    if stac:
        from geodet.publish.model_catalog import write_catalog

        with writing(stac):
            write_catalog(chosen, stac)
    if as_json:
        plain = [card.model_dump(mode="json") for card in cards]
        typer.echo(json.dumps(plain[0] if name else plain, indent=2))
    elif name:
        _print_card(cards[0])
    else:
        print_table(
            ["model", "view", "test mAP", "licence", "classes"],
            (
                [
                    f"{card.name} (default)" if card.name in DEFAULT.values() else card.name,
                    card.view,
                    card.accuracy["test"].mAP if "test" in card.accuracy else "not measured",
                    card.licence,
                    ", ".join(card.classes),
                ]
                for card in cards
            ),
        )


def _print_card(card: "Card") -> None:
    scale = f" at {card.resolution_m:g} m per pixel" if card.resolution_m else ""
    facts = {
        "Input": f"{card.view} imagery{scale}, {card.input_size} px at a time",
        "Classes (lowest score)": ", ".join(f"{name} ({card.thresholds[name]:.2f})" for name in card.classes),
        "Damage, worst first": ", ".join(card.legend.worst_first) or "not stated",
        "Training data": card.training_data,
        "Recipe": card.recipe,
        "Licence": card.licence,
        "Weights SHA-256": card.weights_sha256,
    }
    print_table([card.name, card.description], facts.items())
    if card.accuracy:
        typer.echo()
        print_table(
            ["AP at IoU 0.5", "mAP", "any class", *card.classes],
            (
                [split, figures.mAP, figures.object_AP, *(figures.per_class.get(name, "-") for name in card.classes)]
                for split, figures in card.accuracy.items()
            ),
        )
    if events := [[*event, split] for split, figures in card.accuracy.items() for event in figures.per_event.items()]:
        typer.echo()
        print_table(["event", "mAP", "in"], events)
    if card.known_failures:
        typer.echo("\n- ".join(["\nKnown failures:", *card.known_failures]))
