import json
import socket
import ssl
import subprocess
from contextlib import suppress

import httpx
import pytest

from geodet.demo import write_town
from tests.k8s.pods import Node
from tests.service.servers import wait_for


@pytest.fixture(scope="module")
def node(build, tmp_path_factory):
    node = Node(build("base") + build("job"), tmp_path_factory.mktemp("node"))
    with node.running("scheduler", "worker", "api"):
        write_town(node.root / "imagery/town.tif")
        yield node


@pytest.fixture(scope="module")
def api(node):
    token = {"authorization": f"Bearer {node.token}"}
    with httpx.Client(base_url=node.url("api"), headers=token, trust_env=False, timeout=60) as client:
        yield client


def test_the_operator_can_ask_the_scheduler_how_to_scale(node):
    with httpx.Client(base_url=node.url("scheduler"), trust_env=False) as http:
        workers = wait_for(lambda: http.get("/api/v1/get_workers").json()["workers"], "a worker")
        assert workers == [{"name": "worker-1", "address": f"tls://127.0.0.1:{node.ports[8789]}"}]
        assert "workers" in http.get("/api/v1/adaptive_target").json()
        assert http.get("/info/main/workers.html").status_code == 404


def test_a_client_without_the_certificate_is_refused(node):
    context = ssl.create_default_context(cafile=node.root / "tls/ca.crt")

    def greeting():
        plain = socket.create_connection(("127.0.0.1", node.ports[8786]), 30)
        with context.wrap_socket(plain, server_hostname="geodet") as tls, suppress(ssl.SSLError, ConnectionError):
            return tls.recv(1)

    assert not greeting()
    context.load_cert_chain(node.root / "tls/tls.crt", node.root / "tls/tls.key")
    assert greeting()


def test_the_batch_job_runs_and_the_api_serves_its_result(node, api):
    with node.start("run", stdout=subprocess.PIPE) as job:
        summary = json.loads(job.communicate()[0])
    assert (job.returncode, summary["status"]) == (0, "complete")
    assert httpx.get(node.url("api") + "/stac/search", trust_env=False).status_code == 401
    (item,) = wait_for(lambda: api.get("/stac/search?collections=delivery").json()["features"], "the Item")
    assert item["properties"]["geodet:undamaged"] == summary["counts"]["undamaged"]
    assert item["assets"]["detections.geojson"]["href"].startswith("https://geodet.example.org/")


def test_the_worker_reads_a_scene_that_was_uploaded_to_the_api(node, api):
    upload = api.post("/uploads", params={"name": "town.tif"}, content=(node.root / "imagery/town.tif").read_bytes())
    done = api.post("/processes/detect/execution", json={"inputs": {"scene": upload.json()["href"]}})
    assert done.is_success, done.text
    assert (
        api.get(done.links["monitor"]["url"].removeprefix("https://geodet.example.org")).json()["status"]
        == "successful"
    )
