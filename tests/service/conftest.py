from contextlib import ExitStack
from datetime import date
from functools import cache

import pytest

from geodet.lonlat import Plane
from tests.index.made import run
from tests.publish.made import houses, shapes, surveyed
from tests.service.servers import new_database, postgres, serving  # noqa: F401

TOWN = houses(2500)  # 1,250 m a side
NAMES = ['=HYPERLINK("http://127.0.0.1/")', "<script>alert(1)</script>", "12, Rue de l'École"]


def fill(out):
    """A town whose western 10 columns were flown again, a footprint run, a run on 180 degrees, and two surveys."""
    run(out, "first", TOWN, ground=(0, 0, 1250, 1250))
    run(out, "again", TOWN[:500], ["destroyed"], ground=(0, 0, 250, 1250), day=9)
    footprints = shapes(houses(4), name=[*NAMES, None], floors=[1, 2, 3, 4], public=[True, False, False, True])
    footprints = footprints.assign(id=[6, 7, 8, 9], Kind="hut", built=date(1999, 12, 31))
    footprints.loc[3, "geometry"] = None
    run(out, "parcels", houses(4), footprints=footprints, collection="café", day=3)
    run(out, "taveuni", houses(36), plane=Plane(179.9995, -16.8), collection="fiji", day=5)
    surveyed(out, "photos", [(10, 10)])
    surveyed(out, "nowhere", [None], collection="surveys")
    return out


@pytest.fixture(scope="session")
def results(tmp_path_factory):
    return fill(tmp_path_factory.mktemp("results"))


@pytest.fixture(scope="session")
def servers(results):
    """One server for each database, kept while the tests go to and fro between the two."""
    with ExitStack() as stack:
        yield cache(lambda make: stack.enter_context(serving(results, database=make())))


@pytest.fixture(scope="module")
def server(servers, new_database):  # noqa: F811
    running = servers(new_database)
    yield running
    assert "Traceback" not in running.log.read_text()
