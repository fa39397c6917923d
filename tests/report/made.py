"""What the tests of reports share."""

import html
import re

import geopandas
import pandas as pd

from geodet.event.event import Event
from geodet.event.log import append
from geodet.event.queues import Queues
from geodet.event.reviews import reviews_of
from geodet.event.samples import draw


def page(folder):
    return (folder / "report.html").read_text("utf-8")


def words(folder):
    """The page's text, with single spaces."""
    body = page(folder).partition("<body>")[2]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", re.sub(r"</t[dh]>", " ", body))).split())


def zones(folder):
    return pd.read_csv(folder / "zones.csv", index_col="zone")


def buildings(folder, name="buildings"):
    return geopandas.read_parquet(folder / f"{name}.parquet").set_index("building_id")


def review_sample(out, truth, size):
    """The true classes play the reviewer."""
    draw(Event.open(out, "storm"), size, seed=1)
    event = Event.open(out, "storm")
    drawn = event.find(row.building_id for row in Queues(event).waiting("sample", size)).read()
    answers = truth.set_index("building_id")["class"][drawn["building_id"]].tolist()
    append(event.folder, reviews_of(event.folder, drawn, answers, "Ann", "sample"))
