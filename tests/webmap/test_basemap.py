import pytest
from fastapi.testclient import TestClient

from geodet.errors import InputError
from geodet.service.app import create_app
from geodet.service.settings import ServiceSettings
from tests.webmap.basemaps import all_water, picture, write_mbtiles, write_pmtiles


def client(folder, basemap):
    return TestClient(create_app(ServiceSettings(folder=folder / "out", basemap=str(basemap))), "http://localhost")


@pytest.mark.parametrize(
    ("name", "write", "kind", "content"),
    [("a #1?.mbtiles", write_mbtiles, "raster", picture), ("a.pmtiles", write_pmtiles, "vector", all_water)],
)
def test_a_file_is_served_tile_by_tile_and_the_page_may_reach_no_other_server(tmp_path, name, write, kind, content):
    http = client(tmp_path, write(tmp_path / name))
    described = http.get("/map/collections").json()["basemap"]
    assert (described["type"], described["address"], described["maxzoom"]) == (kind, None, 1)
    assert http.get("/map/basemap/1/0/0").content == content()
    assert http.get("/map/basemap/1/0/1").status_code == 204
    assert "http" not in http.get("/", headers={"accept": "text/html"}).headers["content-security-policy"]


def test_an_address_opens_the_policy_for_its_pictures_alone(tmp_path):
    http = client(tmp_path, "http://127.0.0.1:9/tiles/{z}/{x}/{y}.png?key=1")
    policy = http.get("/", headers={"accept": "text/html"}).headers["content-security-policy"].split("; ")
    assert [part.split()[0] for part in policy if "127.0.0.1:9" in part] == ["connect-src", "img-src"]
    assert http.get("/map/basemap/0/0/0").status_code == 404


@pytest.mark.parametrize(
    "address",
    [
        "http://localhost/tiles",
        "http://me:pw@localhost/{z}/{x}/{y}",
        "http://{s}.localhost/{z}/{x}/{y}",
        "ftp://localhost/{z}/{x}/{y}",
    ],
)
def test_an_address_of_no_one_tile_server_is_refused(address):
    with pytest.raises(InputError, match="--basemap"):
        ServiceSettings.parse({"basemap": address}, "options")


@pytest.mark.parametrize("name", ["a.mbtiles", "a.pmtiles", "a.txt"])
@pytest.mark.parametrize("content", [None, b"", b"not tiles" * 50])
def test_a_file_that_is_no_basemap_is_refused_at_the_start(tmp_path, name, content):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        ServiceSettings.parse({"basemap": str(tmp_path / name)}, "options")
