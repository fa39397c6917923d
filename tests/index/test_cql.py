import json

import pytest
import shapely

from geodet.errors import InputError
from geodet.index.live import Index
from tests.index.made import run, standing
from tests.publish.made import JOPLIN, shapes

STREET = [(x, 10, x + 10, 20) for x in (10, 60, 110, 160)]
NASTY = "x'); DROP TABLE index_buildings; --"


def wkt(*corners):
    return shapely.transform(shapely.Polygon(corners), JOPLIN.degrees).wkt


# Its bounds hold all four houses, but it touches only the first and the last.
ARCH = wkt((0, 0), (30, 0), (30, 50), (150, 50), (150, 15), (180, 15), (180, 60), (0, 60))


@pytest.fixture(scope="module")
def street(tmp_path_factory, new_database):
    out = tmp_path_factory.mktemp("street")
    columns = {
        "n": [0, 1, 2, 3],
        "name": ["École", "100% wool", NASTY, None],
        "floors": [1.0, 2.5, None, 10],
        "public": [True, False, False, True],
        "año/built's": [1900, 1950, 2000, 2010],
        "note": ["nul\0", "", "", ""],
    }
    run(out, "a", STREET, footprints=shapes(STREET, **columns))
    return Index(out, new_database())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("class = 'undamaged'", [0, 3]),
        ("class <> 'undamaged' AND score >= 0.6", [2]),
        ("n = 0 OR n = 1 AND public = TRUE", [0]),
        ("floors > 2", [1, 3]),
        ("NOT floors > 2", [0]),
        ("floors IS NULL", [2]),
        ("name IS NOT NULL", [0, 1, 2]),
        ("floors BETWEEN 1 AND 2.5", [0, 1]),
        ("floors > n", [0, 1, 3]),
        ("class NOT IN ('damaged', 'destroyed')", [0, 3]),
        ("name LIKE 'É_o%'", [0]),
        ("name LIKE '%WOOL'", []),
        ("name LIKE '%\\%%'", [1]),
        ("CASEI(name) LIKE CASEI('%WOOL')", [1]),
        ("name = '" + NASTY.replace("'", "''") + "'", [2]),
        ("name = '100% wool' AND \"año/built's\" < 2000", [1]),
        ("note LIKE 'nul%'", [0]),
        ("datetime = TIMESTAMP('2011-05-01T14:00:00+02:00')", [0, 1, 2, 3]),
        ("datetime > '2011-05-02'", []),
        ("T_INTERSECTS(datetime, DATE('2011-05-01'))", [0, 1, 2, 3]),
        ("T_INTERSECTS(datetime, INTERVAL('..', '2011-04-30'))", []),
        (f"S_INTERSECTS(geometry, {ARCH})", [0, 3]),
        (f"S_INTERSECTS(geometry, {ARCH}) AND n > 0", [3]),
        (f"S_INTERSECTS({ARCH}, geometry) OR n = 1", [0, 1, 3]),
        (f"NOT S_INTERSECTS(geometry, {ARCH})", [1, 2]),
        (f"S_DISJOINT(geometry, {ARCH})", [1, 2]),
        (f"S_WITHIN(geometry, {ARCH})", [0]),
        (f"S_CONTAINS({ARCH}, geometry)", [0]),
        ("S_INTERSECTS(geometry, BBOX(-95, 37, -94, 38))", [0, 1, 2, 3]),
        ("S_INTERSECTS(geometry, POINT(0 0)) OR FALSE", []),
        ('{"op": "<", "args": [{"property": "n"}, 2]}', [0, 1]),
        (" OR ".join(f"n = {n}" for n in range(3, 400)), [3]),
        (f"n IN ({', '.join(map(str, range(3, 9000)))})", [3]),
    ],
    ids=lambda value: str(value)[:40],
)
def test_filters_mean_the_same_on_both_databases(street, text, expected):
    assert sorted(each["n"] for each in standing(street, text)) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("clas = 'damaged'", "Perhaps you mean `class`"),
        ("class = damaged", "is not a property"),
        ("score > 'high'", "compares number with string"),
        ("score LIKE '1%'", "compares"),
        ("geometry = geometry", "compares geometry"),
        ("class == ", "not valid CQL2"),
        ("n = 1; DROP TABLE index_items", "not valid CQL2"),
        ("pg_sleep(10) = 1", "not supported"),
        ("datetime > 'yesterday'", "is not a time"),
        ("S_INTERSECTS(geometry, POLYGON((1 2, 3 4)))", "cannot be used"),
        ("S_INTERSECTS(geometry, POINT(360000 4100000))", "not longitude and latitude"),
        ("(" * 5000, "levels"),
        ("NOT " * 5000 + "n = 1", "operators"),
        ('{"op": "not", "args": [' * 50 + "true" + "]}" * 50, "levels"),
        (json.dumps({"op": "in", "args": [{"property": "n"}, list(range(40_000))]}), "values"),
    ],
    ids=lambda value: value[:30],
)
def test_a_filter_that_cannot_be_right_is_refused_with_its_cause(street, text, cause):
    with pytest.raises(InputError, match=cause):
        standing(street, text)


def test_the_deepest_filter_allowed_runs(street):
    node = {"op": "=", "args": [{"op": "casei", "args": [{"property": "name"}]}, "100% wool"]}
    for op in ["and", "or"] * 6:
        node = {"op": op, "args": [{"op": ">" if op == "and" else "<", "args": [{"property": "n"}, -1]}, node]}
    assert [each["n"] for each in standing(street, json.dumps(node))] == [1]
