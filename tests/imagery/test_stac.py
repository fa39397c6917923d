"""STAC Items, catalogs and searches as inputs."""

import json

import pytest
import shapely

from geodet.imagery.delivery import open_delivery
from geodet.imagery.inputs import find_sources
from geodet.imagery.scene import SceneOptions
from tests.imagery.made import save


def write(path, **document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document))
    return path


def item(href):
    assets = {"thumbnail": {"href": "t.png", "roles": ["thumbnail"]}, "image": {"href": href}}
    return {"type": "Feature", "id": href, "properties": {"datetime": "2024-09-28T15:00:00Z"}, "assets": assets}


def catalog(path, *links, **fields):
    return write(path, stac_version="1.1.0", links=[{"rel": rel, "href": href} for rel, href in links], **fields)


@pytest.mark.parametrize(
    ("name", "ending", "day"),
    [
        ("maxar_ard_item_la_fires.json", "2024-12-14/103001010A705C00-visual.tif", "2024-12-14"),
        ("maxar_ard_item_mocha.json", "1040010082988200-visual.tif", "2023-03-14"),
        ("noaa_eri_item.json", "20200307aC0853900w361030n.tif", "2020-03-07"),
        ("oam_item.json", "8aaf81977e21.tif", "2016-05-01"),
    ],
)
def test_the_imagery_of_real_items_is_chosen(data, tmp_path, name, ending, day):
    document = json.loads((data / "rasters/stac" / name).read_text())
    document["links"] = [link for link in document["links"] if link["rel"] == "self"]
    (source,) = find_sources([str(write(tmp_path / name, **document))])
    assert source.href.endswith(ending)
    assert source.datetime.date().isoformat() == day


def test_a_flight_with_one_item_to_a_line(data, tmp_path):
    lines = (data / "rasters/stac/noaa_eri_nashville_items.ndjson").read_text().splitlines()
    path = tmp_path / "flight.ndjson"
    path.write_text("\n".join(json.dumps(json.loads(line) | {"links": []}) for line in lines))
    assert len({source.href for source in find_sources([str(path)])}) == 163


def test_a_catalog_gives_dates_and_licences_and_names_what_is_broken(tmp_path):
    save(tmp_path / "event/a/a.tif", tags={"TIFFTAG_DATETIME": "2030:01:01 00:00:00"})
    write(tmp_path / "event/a/item.json", **item("./a.tif"))
    links = ("item", "a/item.json"), ("item", "gone.json"), ("child", "../catalog.json")
    catalog(tmp_path / "event/collection.json", *links, license="CC-BY-4.0")
    root = catalog(tmp_path / "catalog.json", ("child", "event/collection.json"))
    delivery = open_delivery([str(root)], SceneOptions())
    (scene,) = delivery.scenes
    assert (scene.datetime.year, scene.datetime_source, scene.licence) == (2024, "stac", "CC-BY-4.0")
    assert [error.where for error in delivery.failed] == [str(tmp_path / "event/gone.json")]


def test_an_item_outside_the_area_of_interest_is_not_opened(tmp_path):
    path = write(tmp_path / "item.json", **item("absent.tif"), bbox=[179, 0, -179, 1])
    inside, outside = (open_delivery([str(path)], SceneOptions(), shapely.box(x, 0, x + 1, 1)) for x in (-180, 0))
    assert (len(inside.failed), len(outside.failed), len(outside.skipped)) == (1, 0, 1)


def test_an_item_alone_gets_its_collections_licence(tmp_path):
    catalog(tmp_path / "collection.json", license="CC0-1.0")
    path = write(tmp_path / "item.json", **item("a.tif"), links=[{"rel": "collection", "href": "collection.json"}])
    assert find_sources([str(path)])[0].licence == "CC0-1.0"


def test_a_search_is_followed_through_its_pages(web):
    write(web.folder / "search", features=[item("a.tif")], links=[{"rel": "next", "href": "second?page=2"}])
    posted = {"rel": "next", "href": "search", "method": "POST", "body": {"page": "third"}}
    write(web.folder / "second", features=[item("b.tif")], links=[posted])
    write(web.folder / "third", features=[item("c.tif")])
    sources = find_sources([f"{web.url}/flaky/search?collections=x"])
    assert [source.href for source in sources] == [f"{web.url}/flaky/{name}.tif" for name in "abc"]


def test_an_item_on_s3_leads_to_its_neighbour(s3, tmp_path):
    s3(save(tmp_path / "a.tif"), "event/a.tif")
    url = s3(write(tmp_path / "item.json", **item("../a.tif")), "event/items/item.json")
    assert [scene.location for scene in open_delivery([url], SceneOptions()).scenes] == ["s3://imagery/event/a.tif"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"type": "FeatureCollection", "features": []}', "holds no STAC Items"),
        ('{"type": "Feature", "properties": {}}', "it lacks 'assets'"),
        ("[1]", "is not valid STAC"),
        ("{", "is not valid STAC"),
    ],
)
def test_other_json_is_explained(tmp_path, text, cause):
    (tmp_path / "a.json").write_text(text)
    (error,) = find_sources([str(tmp_path / "a.json")])
    assert cause in error.cause


def test_untrusted_stac_is_not_followed(tmp_path):
    save(tmp_path / "a.tif")
    delivery = open_delivery([str(write(tmp_path / "item.json", **item("a.tif")))], SceneOptions(untrusted=True))
    assert (len(delivery.scenes), len(delivery.failed)) == (0, 1)
