"""STAC Items, catalogs and searches as inputs."""

import json

import numpy as np
import pytest
import shapely

from geodet.errors import InputError
from geodet.imagery.check import describe
from geodet.imagery.delivery import open_delivery
from geodet.imagery.inputs import find_sources
from geodet.imagery.parts import from_bands
from geodet.imagery.scene import SceneOptions, Source
from tests.imagery.made import land, north_up, pixels_of, save, scene_of, vrt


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


def with_assets(assets, **properties):
    return {"type": "Feature", "id": "a", "properties": properties, "assets": assets}


def bands(*names):
    return [{"eo:common_name": name} for name in names]


def deliver(href, **options):
    """The names of the scenes, and the causes of what was skipped and what failed."""
    delivery = open_delivery([str(href)], SceneOptions(**options))
    causes = [[error.cause for error in errors] for errors in (delivery.skipped, delivery.failed)]
    return [scene.name for scene in delivery.scenes], *causes


def test_every_image_of_an_item_is_read_unless_a_better_one_shows_its_ground(tmp_path):
    for name, east in {"west": 500_000, "east": 500_300, "raw": 500_000, "further": 500_600}.items():
        save(tmp_path / f"{name}.tif", transform=north_up(east=east))
    roles = {"west": ["visual"], "east": ["visual", "overview"], "raw": ["data"], "further": ["data"], "gone": None}
    assets = {name: {"href": f"{name}.tif", "roles": role} for name, role in roles.items()}
    assets["pan"] = {"href": "absent.tif", "bands": bands("pan")}
    assert deliver(write(tmp_path / "item.json", **with_assets(assets))) == (
        ["east.tif", "further.tif", "west.tif"],
        ["is the same capture as west.tif"],
        ["does not exist"],
    )


@pytest.mark.parametrize("remote", [False, True])
def test_one_asset_for_each_band_is_one_picture(web, remote):
    for number in range(3):
        save(web.folder / f"bands/B{4 - number}.tif", land()[..., number])
    assets = {
        "B2": {"href": "B2.tif", "bands": bands("blue")},
        "green": {"href": "B3.tif"},
        "B4": {"href": "B4.tif", "eo:bands": [{"name": "B4", "common_name": "red"}]},
        "B8": {"href": "absent.tif", "bands": bands("nir")},
    }
    path = write(web.folder / "bands/item.json", **with_assets(assets))
    href = f"{web.url}/plain/bands/item.json" if remote else path
    assert deliver(href) == (["B4.tif"], [], [])
    assert np.array_equal(pixels_of(href), pixels_of(save(web.folder / "colour.tif")))
    as_the_map_opens_it = describe(Source(scene_of(href).location), SceneOptions(untrusted=True))
    assert as_the_map_opens_it.bands == (1, 2, 3)


def test_an_untrusted_band_cannot_be_a_vrt(tmp_path):
    band = save(tmp_path / "a.tif", land()[..., 0])
    joined = from_bands(str(band), str(band), str(vrt(tmp_path / "b.tif", ["a.tif"])))
    with pytest.raises(InputError, match="not a self-contained image"):
        describe(Source(joined), SceneOptions(untrusted=True))


def test_an_items_bands_hold_for_its_assets_but_not_for_a_picture_made_from_them(tmp_path):
    save(tmp_path / "a.tif")
    order = bands("blue", "green", "red")
    plain = with_assets({"image": {"href": "a.tif"}}, bands=order)
    made = with_assets({"visual": {"href": "a.tif"}, "analytic": {"href": "absent.tif"}}, bands=order)
    assert scene_of(write(tmp_path / "item.json", **plain)).bands == (3, 2, 1)
    assert scene_of(write(tmp_path / "item.json", **made)).bands == (1, 2, 3)


def test_bands_that_are_not_red_green_and_blue_are_refused(tmp_path):
    save(tmp_path / "a.tif")
    path = write(tmp_path / "item.json", **with_assets({"a": {"href": "a.tif", "bands": bands("nir", "red", "green")}}))
    assert deliver(path)[2] == ["has the bands nir, red, green, where red, green and blue are needed"]
    assert deliver(path, bands=(1, 2, 3))[0] == ["a.tif"]


def test_null_fields_are_absent_and_one_bad_item_costs_only_itself(tmp_path):
    save(tmp_path / "day 1/a.tif")
    asset = {"href": "day%201/a.tif", "roles": None, "type": None, "eo:bands": None, "alternate": None}
    nulls = with_assets({"image": asset, "none": None}) | {"properties": None, "links": None, "bbox": None}
    path = write(tmp_path / "search.json", features=[with_assets(7), nulls], links=None)
    assert deliver(path) == (["a.tif"], [], ["is not valid STAC (a field holds the wrong kind of value)"])


def hrefs_in(href):
    return [entry.href for entry in find_sources([str(href)])]


def test_a_next_link_may_need_headers(web):
    following = {"rel": "next", "href": "../keyed/search", "headers": {"X-Page": "later"}}
    write(web.folder / "first.json", features=[item("/plain/a.tif")], links=[following])
    write(web.folder / "later", features=[item("/plain/b.tif")], numberMatched=2)
    assert hrefs_in(f"{web.url}/plain/first.json") == [f"{web.url}/plain/a.tif", f"{web.url}/plain/b.tif"]


def test_a_search_that_gives_fewer_items_than_it_matches_is_a_failure(web):
    write(web.folder / "short.json", features=[item("a.tif")], numberMatched=40)
    _, error = find_sources([f"{web.url}/plain/short.json"])
    assert error.cause == "matches 40 Items, but gave only 1"


def test_relative_hrefs_start_from_where_a_redirect_leads(web):
    write(web.folder / "deep/item.json", **item("a.tif"))
    assert hrefs_in(f"{web.url}/moved/item.json") == [f"{web.url}/plain/deep/a.tif"]


def test_relative_hrefs_start_from_a_self_link(web, tmp_path):
    own = {"rel": "self", "href": f"{web.url}/plain/home/item.json"}
    write(web.folder / "home/item.json", **item("a.tif"))
    write(web.folder / "results.json", features=[item("a.tif") | {"links": [own]}])
    downloaded = catalog(tmp_path / "catalog.json", ("self", f"{web.url}/plain/home/c.json"), ("item", "item.json"))
    assert hrefs_in(f"{web.url}/plain/results.json") == hrefs_in(downloaded) == [f"{web.url}/plain/home/a.tif"]


@pytest.mark.parametrize("first", ["{}/login/other.tif", "az://container/other.tif"])
def test_an_alternate_stands_in_for_an_asset_that_is_out_of_reach(web, tmp_path, first):
    save(web.folder / "other.tif")
    asset = {"href": first.format(web.url), "alternate": {"public": {"href": f"{web.url}/plain/other.tif"}}}
    path = write(tmp_path / "item.json", **with_assets({"visual": asset}))
    assert scene_of(path).location == f"{web.url}/plain/other.tif"


@pytest.mark.parametrize("start", ["api/search", "api/collections"])
def test_an_api_is_followed_through_its_collections(web, start):
    def collection(name):
        write(web.folder / f"api/{name}", features=[item(f"{name}.tif")])
        return {"type": "Collection", "id": name, "links": [{"rel": "items", "href": name}]}

    catalog(web.folder / "api/search", ("data", "collections"))
    write(web.folder / "api/collections", collections=[collection("a")], links=[{"rel": "next", "href": "more"}])
    write(web.folder / "api/more", collections=[collection("b")])
    assert hrefs_in(f"{web.url}/plain/{start}") == [f"{web.url}/plain/api/{name}.tif" for name in "ab"]


def test_an_asset_in_googles_store(s3, tmp_path):
    s3(save(tmp_path / "a.tif"), "a.tif")
    assert scene_of(write(tmp_path / "item.json", **item("gs://imagery/a.tif"))).location == "gs://imagery/a.tif"
