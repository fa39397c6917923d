import io
import json
import socket
import urllib.request

import pytest
import requests
import urllib3
from click.testing import CliRunner
from stac_api_validator.__main__ import main

from tests.index.made import run
from tests.publish.made import houses
from tests.service.servers import serving

CLASSES = ("core", "collections", "features", "item-search", "filter", "item-search#sort", "item-search#fields")
AROUND_JOPLIN = {"type": "Polygon", "coordinates": [[[-95, 37], [-94, 37], [-94, 38], [-95, 38], [-95, 37]]]}


def read_schemas_from_disk(monkeypatch, schemas):
    """The validator fetches JSON schemas with three HTTP libraries. None may leave this machine."""

    def reroute(owner, name, url_of, answer):
        real = getattr(owner, name)

        def fetch(*arguments, **options):
            url = url_of(*arguments)
            if url.startswith("http://127.0.0.1"):
                return real(*arguments, **options)
            return answer(io.BytesIO((schemas / url.split("://")[1].partition("#")[0]).read_bytes()))

        monkeypatch.setattr(owner, name, fetch)

    def as_requests(body):
        response = requests.Response()
        response.status_code, response.raw = 200, body
        return response

    reroute(requests.Session, "send", lambda _, request: request.url, as_requests)
    reroute(
        urllib.request.OpenerDirector, "open", lambda _, url, *rest: getattr(url, "full_url", url), lambda body: body
    )
    reroute(
        urllib3.PoolManager,
        "urlopen",
        lambda _, method, url: url,
        lambda body: urllib3.HTTPResponse(body, status=200, preload_content=False),
    )
    lookup = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *rest: lookup(host, *rest) if host == "127.0.0.1" else [])


@pytest.mark.filterwarnings("ignore:get_all_items")
def test_stac_api_validator_finds_no_error_but_our_larger_default_fields(tmp_path, data, new_database, monkeypatch):
    for day in range(1, 13):
        run(tmp_path, f"day-{day}", houses(1), day=day)
    read_schemas_from_disk(monkeypatch, data.parent / "schemas")
    with serving(tmp_path, database=new_database()) as server:
        options = [
            "--root-url",
            f"{server.url}/stac/",
            "--collection",
            "storm",
            "--fields-nested-property",
            "properties.title",
            "--geometry",
            json.dumps(AROUND_JOPLIN),
        ]
        result = CliRunner().invoke(
            main, [*options, "--validate-pagination", *(f"--conformance={name}" for name in CLASSES)]
        )
    # It advises that `exclude` with an empty `include` should drop the properties too. That is what pystac-client sends
    # for fields=["-geometry"], so we keep them.
    errors = result.output.partition("Errors:")[2].strip().splitlines()
    assert ["'properties.title', but should have been excluded" in error for error in errors] == [True] * 2, errors
