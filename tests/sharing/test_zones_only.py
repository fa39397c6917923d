import io
import json
import shutil

import pandas as pd
import pytest

from geodet.errors import InputError
from geodet.event.event import Event
from geodet.event.samples import draw
from geodet.fetch import buckets
from geodet.sharing.publishing import publish
from tests.event.made import quick_run, review
from tests.sharing.copies import assert_whole, contents, items_by_pystac, put, search

ZONE_FILES = {f"storm/zones.{suffix}" for suffix in ("json", "csv", "geojson", "parquet")}
ALL_FILES = ZONE_FILES | {"catalog.json", "storm/collection.json", "storm/published.json"}


def test_zone_counts_take_the_place_of_a_full_copy(out, copy):
    quick_run(out, "flood", [(0, 0, 10, 10)], ["damaged"], collection="no-zones")
    event = Event.open(out, "storm")
    draw(event, 10, seed=0)
    review(out, event.buildings.table.query("`class` == 'undamaged'")["building_id"].iloc[0], "destroyed")
    publish(out, copy.href())

    done = publish(out, copy.href(), zones_only=True)
    held = contents(copy)
    assert held.keys() == ALL_FILES
    assert (done.exposed, done.notes) == ([], ["no-zones has no zones, so nothing of it is published."])
    assert_whole(held)
    destroyed = event.counts["destroyed"] + 1
    assert pd.read_csv(io.BytesIO(held["storm/zones.csv"]))["destroyed"].sum() == destroyed
    assert [item.properties["geodet:destroyed"] for item in items_by_pystac(copy)] == [destroyed]
    assert search(copy)[0]["assets"]["zones.csv"]["href"] == copy.href("storm/zones.csv")
    assert json.loads(held["storm/zones.json"])["bbox"] == pytest.approx(event.zones.total_bounds)
    assert publish(out, copy.href(), zones_only=True).sent == 0

    publish(out, copy.href())
    assert not ZONE_FILES & copy.stamps().keys()


def test_buildings_that_remain_there_are_named(out, folder, cli):
    shutil.copytree(out, folder.path)
    put(folder, ".geodet/index.sqlite", b"homes")
    said = cli("publish", out, folder.path, "--zones-only", status=3).stderr
    assert f"EXPOSED: {next(folder.path.glob('storm/*/buildings.parquet'))}" in said
    assert f"EXPOSED: {folder.path / '.geodet'}" in said


def test_another_collections_full_copy_is_named(out, folder):
    quick_run(out, "flood", [(0, 0, 10, 10)], ["damaged"], collection="flood")
    publish(out, folder.path)
    assert publish(out, folder.path, "storm", zones_only=True).exposed == [folder.href("flood")]
    with pytest.raises(InputError, match="flood: has no zones"):
        publish(out, folder.path, "flood", zones_only=True)


@pytest.mark.usefixtures("s3")
def test_a_bucket_that_keeps_versions_is_named(out):
    with buckets._calling("s3://versioned") as (api, bucket, _):
        api.create_bucket(Bucket=bucket)
        api.put_bucket_versioning(Bucket=bucket, VersioningConfiguration={"Status": "Enabled"})
    publish(out, "s3://versioned")
    assert "keeps old versions" in publish(out, "s3://versioned", zones_only=True).notes[-1]
