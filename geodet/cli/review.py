"""`geodet review`: checking a collection's buildings with no browser."""

import getpass
import json
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from geodet.cli.tables import print_table
from geodet.errors import InputError

if TYPE_CHECKING:
    from geodet.event.estimates import Validation
    from geodet.event.event import Event

review = typer.Typer(
    help="Check buildings by eye, for totals with intervals and a better grader.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

Collection = Annotated[str, Argument(metavar="COLLECTION", help="The event's name, as `geodet run` was given it.")]
Out = Annotated[Path, Option(metavar="DIR", help="The results folder.")]
AsJson = Annotated[bool, Option("--json", help="Print the result as JSON.")]
OUT = Path("geodet-out")


class Queue(StrEnum):
    SAMPLE = "sample"
    DOUBTFUL = "doubtful"
    CONFLICTS = "conflicts"


@review.command()
def sample(
    collection: Collection,
    size: Annotated[int, Option(metavar="N", min=1, help="How many unreviewed buildings to write.")],
    to: Annotated[Path, Option(metavar="FILE", help="A .gpkg, .csv, .geojson, .parquet, or .zip for a shapefile.")],
    seed: Annotated[int | None, Option(metavar="S", min=0, help="[default: that of the latest sample]")] = None,
    queue: Annotated[Queue, Option(help="Only the random sample gives intervals.")] = Queue.SAMPLE,
    out: Out = OUT,
    as_json: AsJson = False,
) -> None:
    """Write a random sample of buildings with an empty `class`, to fill in. Repeat it to enlarge the sample."""
    from geodet.event.queues import Queues
    from geodet.event.reviews import possible_answers
    from geodet.event.samples import draw, read_draws
    from geodet.event.sheets import check_destination, write_sheet

    event = _open(out, collection)
    to = to.expanduser()
    check_destination(event, to)
    reasons = None
    if queue is Queue.SAMPLE:
        rows = draw(event, size, seed)
        seed = read_draws(event.folder).samples[-1].seed if len(rows) else None
    elif queue is Queue.DOUBTFUL:
        rows = Queues(event).rows(queue, size)
    else:
        from geodet.survey.ties import catalog_ties, ground_levels

        ties = catalog_ties(event.out)
        queues = Queues(event, ground_levels(ties, event.buildings.read())["ground_level"] if len(ties) else None)
        rows = queues.rows(queue, size)
        reasons = [waiting.why for waiting in queues.waiting(queue, size)]
    write_sheet(event, rows, to, reasons)

    answers = possible_answers(event.grades)
    if as_json:
        _print_json({"file": str(to), "queue": queue, "buildings": len(rows), "seed": seed, "answers": answers})
        return
    typer.echo(f"Wrote {len(rows):,} buildings to {to}." + (" No others are waiting." if len(rows) < size else ""))
    if len(rows):
        typer.echo(f"Fill in `class` from the top, with one of: {', '.join(answers)}. Then use `geodet review import`.")


@review.command("import")
def import_(
    collection: Collection,
    file: Annotated[str, Argument(metavar="FILE", help="With `building_id` and `class`; or a run's edited layer.")],
    reviewer: Annotated[str | None, Option(metavar="NAME", help="Who answered. [default: your login name]")] = None,
    out: Out = OUT,
    as_json: AsJson = False,
) -> None:
    """Read answers into the collection's review log, and print the totals."""
    from geodet.event.estimates import Validation
    from geodet.event.importing import import_reviews
    from geodet.vectors.source import VectorSource

    if not file.strip():
        raise InputError("FILE", "is blank", "Give the file that holds the answers")
    event = _open(out, collection)
    imported = import_reviews(event, VectorSource.of(file), _login() if reviewer is None else reviewer)
    event = event.refreshed()
    validation = Validation(event)
    if as_json:
        _print_json(asdict(imported) | _standing(event, validation))
        return
    told = [f"Imported {imported.reviews:,} reviews."]
    if imported.repeated:
        told.append(f"{imported.repeated:,} were in the log already.")
    if imported.passed_over:
        told.append(f"Passed over {imported.passed_over:,} rows whose class is empty or unchanged.")
    typer.echo(" ".join([*told, *imported.notes]))
    _print_standing(event, validation)


@review.command()
def learn(
    collection: Collection,
    undo: Annotated[bool, Option("--undo", help="Go back to the grader's own classes.")] = False,
    out: Out = OUT,
    as_json: AsJson = False,
) -> None:
    """Refit the grader's last layer on the reviews and regrade the rest, if cross-validation shows a gain."""
    from geodet.event import learning

    event = _open(out, collection)
    learnt = learning.unlearn(event) if undo else learning.learn(event)
    if as_json:
        _print_json({"undone": learnt.applied, "message": learnt.message} if undo else learnt.model_dump())
        return
    typer.echo(learnt.message)
    if learnt.applied and not undo:
        typer.echo("It also applies to this collection's later runs. --undo takes it back.")


@review.command()
def status(collection: Collection, out: Out = OUT, as_json: AsJson = False) -> None:
    """Print the totals with their intervals, and the model's precision and recall on this event."""
    from geodet.event.estimates import Validation

    event = _open(out, collection)
    if as_json:
        _print_json(_standing(event, Validation(event)))
    else:
        _print_standing(event, Validation(event))


def _open(out: Path, collection: str) -> "Event":
    from geodet.event.event import Event

    return Event.open(out.expanduser(), collection)


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "unknown"


def _standing(event: "Event", validation: "Validation") -> dict[str, Any]:
    estimate = validation.estimate()
    accuracy = validation.accuracy()
    return {
        "counts": event.counts,
        "estimates": estimate.to_json() if estimate else None,
        "sampled": estimate.sampled if estimate else 0,
        "unanswered": len(validation.sampling.waiting),
        "unvalidated": estimate.unvalidated if estimate else None,
        "accuracy": {name: asdict(figures) for name, figures in accuracy.items()} if accuracy else None,
    }


def _print_standing(event: "Event", validation: "Validation") -> None:
    estimate = validation.estimate()
    accuracy = validation.accuracy()
    if estimate and accuracy:
        rows = []
        for name, total in estimate.totals.items():
            shares = ["-" if share is None else f"{share:.2f}" for share in asdict(accuracy[name]).values()]
            count = event.counts.get(name, 0)
            rows.append([name, f"{count:,}", f"{total.value:,}", f"{total.low:,} to {total.high:,}", *shares])
        print_table(["class", "count", "estimate", "95% interval", "model's precision", "recall"], rows)
        typer.echo(estimate.sentence)
    else:
        print_table(["class", "count"], [[name, f"{count:,}"] for name, count in event.counts.items()])
        typer.echo("The counts are unvalidated until a random sample is reviewed: see `geodet review sample`.")
    waiting = validation.sampling.waiting
    if len(waiting):
        first = event.buildings.take(waiting[:1]).columns(["building_id"])["building_id"].iloc[0]
        typer.echo(f"The sample has {len(waiting):,} unanswered rows, and counts only up to the first: {first}.")


def _print_json(document: dict[str, Any]) -> None:
    typer.echo(json.dumps(document, indent=1))
