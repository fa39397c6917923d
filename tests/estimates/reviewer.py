"""The true classes of a made-up catalog play the reviewer."""

import pandas as pd
from typer.testing import CliRunner

from geodet.cli.app import app
from geodet.event.estimates import Validation
from geodet.event.event import Event
from geodet.event.log import append
from geodet.event.reviews import reviews_of


def opened(out):
    return Event.open(out, "storm")


def answer(out, rows, truth, drawn="sample"):
    """Review these rows of the event. `truth` is one answer for all, or a made-up catalog's."""
    event = opened(out)
    buildings = event.buildings.take(rows).read()
    answers = truth if isinstance(truth, str) else classes_of(truth, buildings["building_id"])
    return append(event.folder, reviews_of(event.folder, buildings, answers, "Ann", drawn))


def classes_of(truth, ids):
    return truth.set_index("building_id")["class"][ids].tolist()


def estimate(out):
    return Validation(opened(out)).estimate()


def review(command, out, *words):
    """What `geodet review` prints. Its errors are raised."""
    done = CliRunner().invoke(
        app, ["review", command, "storm", *map(str, words), "--out", str(out)], catch_exceptions=False
    )
    assert done.exit_code == 0, done.output
    return done.stdout


def write_answers(path, answers):
    pd.DataFrame({"building_id": list(answers), "class": list(answers.values())}).to_csv(path, index=False)
    return path
