"""Documents and pixels go through the same proxies, with the same certificates, logins and keys."""

import json
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import trustme

from geodet.errors import InputError
from geodet.fetch import client, files
from geodet.imagery.delivery import open_delivery
from geodet.imagery.scene import SceneOptions
from tests.imagery.made import JPEG, images_of, pixels_of, save, scene_of
from tests.imagery.servers import use_local_cloud, web_server

CLOSED = "http://127.0.0.1:9"
"""Nothing listens here, so only a proxy can answer for it."""
KEYS = "aws_access_key_id = test\naws_secret_access_key = secret\n"


@pytest.fixture(scope="module")
def expected(web):
    """GDAL reads the header of this image, and the client its blocks and its Item."""
    item = {"type": "Feature", "id": "a", "properties": {}, "assets": {"visual": {"href": "a.tif"}}}
    path = save(web.folder / "bucket/a.tif", **JPEG)
    (web.folder / "bucket/item.json").write_text(json.dumps(item))
    return pixels_of(path)


@pytest.fixture(autouse=True)
def environment(monkeypatch, web):
    for name in [name for name in os.environ if name.lower().endswith("_proxy") or name.endswith("CA_BUNDLE")]:
        monkeypatch.delenv(name)
    use_local_cloud(monkeypatch, f"{web.url}/store")
    web.requests()


def change(monkeypatch, **values):
    for name, value in values.items():
        monkeypatch.delenv(name) if value is None else monkeypatch.setenv(name, str(value))


def without_keys(monkeypatch, **values):
    change(monkeypatch, AWS_ACCESS_KEY_ID=None, AWS_SECRET_ACCESS_KEY=None, **values)


@pytest.mark.parametrize("how", ["curl's way", "GDAL's way"])
@pytest.mark.parametrize("url", [f"{CLOSED}/plain/bucket/item.json", "s3://bucket/item.json"])
def test_a_proxy_with_a_login(web, expected, monkeypatch, url, how):
    change(monkeypatch, AWS_ENDPOINT_URL=f"{CLOSED}/store")
    if how == "curl's way":
        change(monkeypatch, http_proxy=web.url.replace("://", "://me:secret@"))
    else:
        change(monkeypatch, GDAL_HTTP_PROXY=web.url.removeprefix("http://"), GDAL_HTTP_PROXYUSERPWD="me:secret")
    assert np.array_equal(pixels_of(url), expected)


@pytest.mark.parametrize("values", [{"http_proxy": CLOSED, "no_proxy": "127.0.0.1"}, {"HTTP_PROXY": CLOSED}])
def test_a_proxy_that_gdal_would_not_use(web, expected, monkeypatch, values):
    change(monkeypatch, **values)
    assert np.array_equal(pixels_of(f"{web.url}/plain/bucket/item.json"), expected)


def test_a_private_certificate_authority(web, expected, monkeypatch, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    with web_server(web.folder, tmp_path / "server.pem") as secure:
        url = f"{secure.url}/plain/bucket/item.json"
        with pytest.raises(InputError, match="CURL_CA_BUNDLE"):
            scene_of(url)
        change(monkeypatch, AWS_ENDPOINT_URL=f"{secure.url}/store")
        for name in "CURL_CA_BUNDLE", "GDAL_CURL_CA_BUNDLE", "SSL_CERT_FILE", "AWS_CA_BUNDLE":
            with monkeypatch.context() as patch:
                patch.setenv(name, str(tmp_path / "ca.pem"))
                assert np.array_equal(pixels_of("s3://bucket/item.json" if "AWS" in name else url), expected)


@pytest.mark.parametrize(
    "values", [{"GDAL_HTTP_USERPWD": "me:secret"}, {"GDAL_HTTP_HEADERS": "Authorization: Basic bWU6c2VjcmV0"}]
)
def test_a_login_in_gdals_settings(web, expected, monkeypatch, values):
    url = f"{web.url}/login/bucket/item.json"
    with pytest.raises(InputError, match="HTTP 401"):
        scene_of(url)
    change(monkeypatch, **values)
    assert np.array_equal(pixels_of(url), expected)


def test_a_login_in_the_address_holds_for_its_relative_links(web, expected):
    assert np.array_equal(pixels_of(f"{web.url}/login/bucket/item.json".replace("://", "://me:secret@")), expected)


def test_a_signed_url_that_refuses_head(web, expected):
    assert np.array_equal(pixels_of(f"{web.url}/signed/bucket/a.tif?name=UTF-8''a/b.png&token=secret"), expected)


def test_a_url_that_is_signed_anew_is_the_same_scene(web, expected):
    first, second = (scene_of(f"{web.url}/signed/bucket/a.tif?token=secret&until={hour}") for hour in (1, 2))
    assert (first.fingerprint, first.name) == (second.fingerprint, second.name)


def test_an_endpoint_with_a_path_is_signed_rightly(expected, monkeypatch):
    assert np.array_equal(pixels_of("s3://bucket/item.json"), expected)
    change(monkeypatch, AWS_SECRET_ACCESS_KEY="wrong")
    with pytest.raises(InputError, match="403"):
        scene_of("s3://bucket/a.tif")


def test_an_endpoint_named_in_gdals_way(web, expected, monkeypatch):
    change(monkeypatch, AWS_ENDPOINT_URL=CLOSED, AWS_S3_ENDPOINT=f"{web.url[7:]}/store", AWS_HTTPS="NO")
    assert np.array_equal(pixels_of("s3://bucket/item.json"), expected)


def test_a_credentials_file_elsewhere(expected, monkeypatch, tmp_path):
    (tmp_path / "keys").write_text(f"[default]\n{KEYS}")
    without_keys(monkeypatch, AWS_SHARED_CREDENTIALS_FILE=tmp_path / "keys")
    assert np.array_equal(pixels_of("s3://bucket/item.json"), expected)


def test_a_default_profile_with_its_own_endpoint(web, expected, monkeypatch, tmp_path):
    (tmp_path / ".aws").mkdir()
    (tmp_path / ".aws/config").write_text(f"[default]\n{KEYS}endpoint_url = {web.url}/store\n")
    without_keys(monkeypatch, HOME=tmp_path, AWS_CONFIG_FILE=None, AWS_ENDPOINT_URL=None)
    assert np.array_equal(pixels_of("s3://bucket/item.json"), expected)


def test_a_container_role(web, expected, monkeypatch):
    role = {"AccessKeyId": "role", "SecretAccessKey": "secret", "Token": "pass", "Expiration": "2999-01-01T00:00:00Z"}
    (web.folder / "role").write_text(json.dumps(role))
    without_keys(monkeypatch, AWS_CONTAINER_CREDENTIALS_FULL_URI=f"{web.url}/plain/role")
    assert np.array_equal(pixels_of("s3://bucket/item.json"), expected)
    assert {request["x-amz-security-token"] for request in web.requests() if "store" in request["path"]} == {"pass"}


def test_the_default_region_and_requester_pays(web, expected, monkeypatch):
    change(monkeypatch, AWS_DEFAULT_REGION="eu-west-3", AWS_REQUEST_PAYER="requester")
    assert np.array_equal(pixels_of("s3://bucket/item.json"), expected)
    seen = {(request["authorization"].split("/")[2], request["x-amz-request-payer"]) for request in web.requests()}
    assert seen == {("eu-west-3", "requester")}


def test_a_profile_that_does_not_exist_is_explained(monkeypatch):
    without_keys(monkeypatch, AWS_PROFILE="absent")
    with pytest.raises(InputError, match=r"profile \(absent\)"):
        scene_of("s3://bucket/a.tif")


@pytest.fixture
def own_web(web, monkeypatch):
    """A server that no other test uses, since one that stalls is remembered."""
    monkeypatch.setenv("GDAL_HTTP_LOW_SPEED_TIME", "1")
    with web_server(web.folder) as server:
        yield server


@pytest.mark.parametrize("path", ["silent/bucket/a.tif", "silent/bucket/item.json", "trickling/bucket/item.json"])
def test_a_server_that_stalls_costs_only_its_own_files(own_web, expected, path):
    delivery = open_delivery([f"{own_web.url}/{path}", f"{own_web.url}/plain/bucket/a.tif"], SceneOptions())
    assert len(delivery.scenes) == 1
    assert [error.cause for error in delivery.failed] == ["is on a server that stopped answering for 1 s"]


@pytest.mark.parametrize("layout", [{}, JPEG])
def test_a_file_that_stalls_is_not_asked_for_again_by_every_task(own_web, layout):
    save(own_web.folder / "slow.tif", **layout)
    scene = replace(scene_of(f"{own_web.url}/plain/slow.tif"), href=f"{own_web.url}/stalling/slow.tif")
    with pytest.raises(InputError, match="stopped answering"):
        images_of(scene)
    own_web.requests()
    with pytest.raises(InputError, match="stopped answering"):
        images_of(scene)
    assert own_web.requests() == []


def test_a_server_that_has_stalled_on_three_files_is_given_up(own_web):
    for name in "abcd":
        own_web.requests()
        with pytest.raises(InputError, match="stopped answering"):
            files.version(f"{own_web.url}/silent/{name}.tif")
    assert own_web.requests() == []


def test_a_strangers_url_is_checked_at_every_hop_and_gets_no_login(web, expected, monkeypatch):
    def refuse_deep(url):
        if "deep" in url:
            raise InputError(url, "is not allowed", "Ask")

    change(monkeypatch, GDAL_HTTP_USERPWD="me:secret")
    chunks, sizes = zip(*client.stream_for_stranger(f"{web.url}/plain/bucket/a.tif", refuse_deep), strict=True)
    assert b"".join(chunks) == (web.folder / "bucket/a.tif").read_bytes()
    assert set(sizes) == {sum(map(len, chunks))}
    for path, cause in {"moved/a.tif": "is not allowed", "login/bucket/a.tif": "HTTP 401"}.items():
        with pytest.raises(InputError, match=cause):
            list(client.stream_for_stranger(f"{web.url}/{path}", refuse_deep))
    assert not any("deep" in request["path"] for request in web.requests())


def test_local_work_loads_no_client_and_leaves_the_process_as_it_was(tmp_path):
    program = f"""
import sys, warnings
from rasterio.env import get_gdal_config, set_gdal_config
set_gdal_config("GDAL_CACHEMAX", 777 << 20)
from geodet.imagery.delivery import open_delivery
from geodet.imagery.gdal import open_raster
from geodet.imagery.scene import SceneOptions
assert open_delivery([{str(tmp_path)!r}], SceneOptions()).scenes
with open_raster({str(save(tmp_path / "a.tif"))!r}):
    assert get_gdal_config("GDAL_CACHEMAX") == 32 << 20
assert get_gdal_config("GDAL_CACHEMAX") == 777 << 20
assert "NotGeoreferenced" not in repr(warnings.filters)
assert "requests" not in sys.modules and "geodet.fetch.buckets" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)
