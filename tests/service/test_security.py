import re
import socket

import geopandas
import psutil
import psycopg
import pytest
from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families
from pystac_client import Client

from geodet.database import state_folder
from geodet.errors import InputError
from geodet.service.app import create_app
from geodet.service.settings import ServiceSettings
from tests.service.servers import serving

TOKEN = "correct-horse-battery-staple"
PUBLIC = "https://maps.example.org/damage"


@pytest.fixture(scope="module")
def guarded(results):
    with serving(results, "--allow-host", "geodet.internal", env={"GEODET_TOKEN": TOKEN}) as running:
        yield running
        assert TOKEN not in running.log.read_text()


def test_it_listens_on_loopback_only(server):
    sockets = psutil.Process(server.process.pid).net_connections()
    assert {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


@pytest.mark.parametrize(
    "values",
    [{"host": "0.0.0.0"}, {"host": "::"}, {"host": ""}, {"public_url": PUBLIC}, {"host": "0.0.0.0", "token": "short"}],
)
def test_any_other_address_needs_a_long_token(values):
    with pytest.raises(InputError, match="token"):
        ServiceSettings.parse(values, "options")


def test_on_a_network_any_name_is_taken_but_only_with_the_token(tmp_path):
    app = create_app(ServiceSettings(folder=tmp_path, host="0.0.0.0", token=TOKEN))
    http = TestClient(app, "http://laptop.local:8000")  # in process, so that nothing listens beyond loopback
    assert http.get("/stac/").status_code == 401
    assert http.get("/stac/", auth=("", TOKEN)).status_code == 200
    assert http.get("/stac/", auth=("", TOKEN), headers={"origin": "http://other.local"}).status_code == 403


def test_a_port_in_use_is_named(cli, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in cli("serve", tmp_path, "--port", taken.getsockname()[1], status=2).stderr


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"database": "postgresql://me:hunter2@/none?host={folder}"}, "cannot be reached"),
        ({"database": "postgresql:///none?host={folder}&password=hunter2&slmode=require"}, "slmode"),
        ({"database": "sqlite:///index.db"}, "not a PostgreSQL URL"),
        ({"folder": "{folder}/.geodet/jobs.sqlite"}, "is a file"),
        ({}, "cannot hold the jobs"),
    ],
    ids=str,
)
def test_an_unusable_database_or_folder_is_named(tmp_path, values, words):
    (state_folder(tmp_path) / "jobs.sqlite").write_bytes(b"not a database" * 1000)
    values = {name: value.format(folder=tmp_path) for name, value in values.items()}
    with pytest.raises(InputError, match=words) as raised:
        create_app(ServiceSettings(**{"folder": tmp_path} | values))
    assert "hunter2" not in str(raised.value)


def test_a_database_user_who_may_not_make_tables_is_told_so(tmp_path, postgres):
    url = postgres()
    with psycopg.connect(url) as connection:
        connection.execute("CREATE USER guest")
    with pytest.raises(InputError, match="create tables"):
        create_app(ServiceSettings(folder=tmp_path, database=url.replace("geodet@", "guest@")))


def test_a_folder_that_cannot_be_written_is_served_but_takes_no_job(tmp_path):
    (tmp_path / "file").touch()  # nobody can make a folder under it, not even root
    http = TestClient(create_app(ServiceSettings(folder=tmp_path / "file/out")), "http://localhost")
    assert http.get("/stac/search").json()["features"] == []
    job = http.post("/processes/detect/execution", json={"inputs": {"scene": "a.tif"}})
    assert all("read-only" in each.json()["description"] for each in (job, http.post("/uploads?name=a.tif")))


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "localhost:1"}, 200),
        ({"host": "[::1]:1"}, 200),
        ({"host": "localhost:1", "origin": "http://localhost:1"}, 200),
        ({"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}, 200),
        ({"host": "rebound.example"}, 403),
        ({"host": "127.0.0.1.rebound.example"}, 403),
        ({"host": "rebound.example", "x-forwarded-host": "localhost"}, 403),
        ({"origin": "https://other.example"}, 403),
        ({"origin": "null"}, 403),
        ({"host": "localhost:1", "origin": "http://localhost:2"}, 403),
        ({"sec-fetch-site": "cross-site", "sec-fetch-dest": "image"}, 403),
    ],
    ids=str,
)
def test_other_web_pages_cannot_use_it(server, headers, status):
    answer = server.http.post("/stac/search", json={}, headers=headers)
    assert answer.status_code == status
    assert "access-control-allow-origin" not in answer.headers


def test_a_huge_body_is_refused(server):
    assert server.http.post("/stac/search", json={"ids": ["x" * 8_100_000]}).status_code == 413


def test_only_the_probes_answer_without_the_token(guarded):
    paths = guarded.http.get("/openapi.json", auth=("", TOKEN)).json()["paths"]
    calls = [(method, path) for path, methods in paths.items() for method in methods]
    open_paths = {path for method, path in calls if guarded.http.request(method, path).status_code != 401}
    assert open_paths == {"/health", "/ready"}
    assert guarded.http.get("/health", headers={"host": "10.1.2.3:8000"}).is_success
    for wrong in ("Bearer é".encode(), f"Bearer {TOKEN[:-1]}", "Basic !", "Basic"):
        refusal = guarded.http.get("/stac/", headers={"authorization": wrong})
        assert (refusal.status_code, refusal.headers["www-authenticate"][:5]) == (401, "Basic")


def test_real_clients_can_send_the_token(guarded):
    for way in ({"headers": {"Authorization": f"Bearer {TOKEN}"}}, {"parameters": {"access_token": TOKEN}}):
        assert len(list(Client.open(f"{guarded.url}/stac", **way).search(limit=2).items())) == 6
    source = f"OAPIF:{guarded.url}/features"
    assert len(geopandas.read_file(f"{source}?access_token={TOKEN}", layer="storm")) == 2500
    assert len(geopandas.read_file(source, layer="storm", USERPWD=f"me:{TOKEN}")) == 2500
    assert guarded.http.get("/stac/", auth=("me", TOKEN), headers={"host": "geodet.internal"}).is_success


def hrefs(http, prefix, **options):
    paths = ["stac/", "stac/collections", "stac/search?limit=1", "features", "features/collections"]
    texts = [
        http.get(f"{prefix}/{path}", **options).text for path in [*paths, "features/collections/storm/items?limit=1"]
    ]
    found = [re.findall(r'"href":"(.*?)"', text) for text in texts]
    assert all(found)
    return [href for some in found for href in some]


def test_links_follow_a_proxys_headers(server):
    headers = {"x-forwarded-proto": "https", "x-forwarded-host": "maps.example.org", "x-forwarded-prefix": "/damage"}
    assert all(href.startswith(f"{PUBLIC}/") for href in hrefs(server.http, "", headers=headers))


def test_links_follow_the_public_url_whether_or_not_the_proxy_strips_its_prefix(results):
    app = create_app(ServiceSettings(folder=results, public_url=PUBLIC, token=TOKEN))
    headers = {"origin": "https://maps.example.org", "authorization": f"Bearer {TOKEN}"}
    http = TestClient(app, "http://localhost", headers=headers, follow_redirects=False)
    links = hrefs(http, "")
    assert links == hrefs(http, "/damage")
    assert all(href.startswith(f"{PUBLIC}/") for href in links)
    assert all(http.get(href.removeprefix(PUBLIC)).status_code < 400 for href in set(links))
    assert "'/damage/openapi.json'" in http.get("/docs").text


def test_the_docs_need_no_internet(server):
    files = re.findall(r'(?:src|href)="(.*?)"', server.http.get("/docs").text)
    assert len(files) == 3
    assert all(path.startswith("/") and server.http.get(path).is_success for path in files)


def test_metrics(server):
    server.http.get("/features/collections/fiji/items")
    samples = [
        sample
        for family in text_string_to_metric_families(server.http.get("/metrics").text)
        for sample in family.samples
    ]
    values = {sample.name: sample.value for sample in samples}
    assert (values["geodet_runs"], values["geodet_buildings"]) == (6, 2540)
    assert "/features/collections/{collection_id}/items" in {sample.labels.get("route") for sample in samples}


def test_only_a_page_whose_link_has_the_right_token_gets_a_cookie_and_other_sites_cannot_use_it(tmp_path):
    http = TestClient(create_app(ServiceSettings(folder=tmp_path, token=TOKEN)), "http://localhost")
    page = {"accept": "text/html"}
    assert http.get("/", params={"access_token": TOKEN[::-1]}, headers=page).status_code == 401
    assert http.get("/jobs", params={"access_token": TOKEN}).status_code == 200
    assert not http.cookies
    assert http.get("/", params={"access_token": TOKEN}, headers=page).status_code == 200
    assert http.get("/jobs").status_code == 200
    assert http.get("/jobs", headers={"origin": "http://other.local"}).status_code == 403
    (name,) = http.cookies
    http.cookies = {name: "0" * 56}
    assert http.get("/jobs").status_code == 401
