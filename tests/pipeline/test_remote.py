"""Imagery on servers, and a cluster that was started separately, with mutual TLS."""

import shutil
import socket
import ssl
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from types import SimpleNamespace

import pytest
import trustme

import geodet
from geodet.errors import DeviceError, InputError
from geodet.inference.devices import cuda_devices
from geodet.inference.models import DEFAULT, find_model
from geodet.pipeline import remote
from geodet.publish.folder import RunFolder, find_runs, read_json
from geodet.settings import Tls

QUIET = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def issue(authority, folder):
    folder.mkdir()
    tls = {name: folder / f"{name}.pem" for name in ("ca", "cert", "key")}
    certificate = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(tls["ca"])
    certificate.cert_chain_pems[0].write_to_path(tls["cert"])
    certificate.private_key_pem.write_to_path(tls["key"])
    return tls


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, s3):
    folder, authority = tmp_path_factory.mktemp("cluster"), trustme.CA()
    server, tls = issue(authority, folder / "server"), issue(authority, folder / "client")
    flags = ["--tls-ca-file", server["ca"], "--tls-cert", server["cert"], "--tls-key", server["key"], *QUIET]
    flags += ["--scheduler-file", folder / "scheduler.json", "--protocol", "tls"]
    with ExitStack() as stack:
        worker = ["worker", "--no-nanny", "--nthreads", "1", "--local-directory", folder / "scratch"]
        for role in ["scheduler", "--port", "0"], worker, worker:
            if role is worker:
                wait_for(folder / "scheduler.json")
            command = [sys.executable, "-m", "dask", *role, *flags]
            process = stack.enter_context(subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
        address = read_json(folder / "scheduler.json")["address"]
        with remote.connect(address, Tls(**tls)) as client:
            client.wait_for_workers(2, timeout=60)
        yield SimpleNamespace(address=address, tls=tls, scratch=folder / "scratch")


def wait_for(path):
    deadline = time.monotonic() + 60
    while not (path.exists() and path.stat().st_size):
        assert time.monotonic() < deadline
        time.sleep(0.1)


def greeting(cluster, with_certificate):
    """The first bytes that the scheduler sends, if it will talk at all."""
    context = ssl.create_default_context(cafile=cluster.tls["ca"])
    if with_certificate:
        context.load_cert_chain(cluster.tls["cert"], cluster.tls["key"])
    plain = socket.create_connection(("127.0.0.1", cluster.address.rpartition(":")[2]), timeout=20)
    with suppress(ssl.SSLError, ConnectionError), context.wrap_socket(plain, server_hostname="127.0.0.1") as link:
        return link.recv(8)


def test_a_tls_cluster_that_reads_s3_with_the_users_own_model_equals_the_local_run(
    cluster, s3, town, expected, cli, tmp_path
):
    own = shutil.copytree(find_model(DEFAULT["overhead"]).folder, tmp_path / "own")
    options = [word for name, path in cluster.tls.items() for word in (f"--tls-{name}", path)]
    options += ["--scheduler", cluster.address, "--model", own, "--device", "cpu", "--out", tmp_path / "out"]
    options += ["--grader", RunFolder(Path(expected.attrs["folder"])).properties.get("geodet:grader", "none")]
    assert not cli("run", s3(town, "town.tif"), *options).stderr.count("distributed")
    (run,) = find_runs(tmp_path / "out")
    assert run.layer("buildings").read().equals(expected.drop(columns="id"))
    assert len(list(cluster.scratch.rglob("detector.onnx"))) == 2


def test_a_client_without_the_right_certificate_is_refused(cluster, tmp_path):
    with pytest.raises(InputError, match="needs a client certificate"):
        remote.connect(cluster.address, None)
    stranger = issue(trustme.CA(), tmp_path / "stranger") | {"ca": cluster.tls["ca"]}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(remote, "CONNECT_SECONDS", 1)
        with pytest.raises(DeviceError, match="cannot connect"):
            remote.connect(cluster.address, Tls(**stranger))
    assert greeting(cluster, with_certificate=True)
    assert not greeting(cluster, with_certificate=False)


@pytest.mark.parametrize("address", ["tcp://192.0.2.1:8786", "scheduler.invalid:8786", "ws://localhost.invalid:80"])
def test_plain_tcp_to_another_machine_is_refused_before_connecting(address, monkeypatch):
    monkeypatch.delattr(remote, "Client")
    with pytest.raises(InputError, match="not encrypted"):
        remote.connect(address, None)


@pytest.mark.skipif(bool(cuda_devices()), reason="there is a GPU")
def test_cuda_on_workers_without_a_gpu_fails_at_once(run, town):
    with pytest.raises(DeviceError, match="no usable GPU"):
        run(town, model="swift", device="cuda")


def test_a_worker_with_another_version_is_refused(run, town, monkeypatch):
    monkeypatch.setattr("geodet.pipeline.cluster.version", lambda name: "99")
    with pytest.raises(DeviceError, match="Install geodet 99"):
        run(town)


def test_a_server_that_fails_one_request_in_ten_gives_the_same_features(web, town, expected, tmp_path):
    shutil.copy(town, web.folder)
    assert geodet.run(f"{web.url}/flaky/town.tif", out=tmp_path, device="cpu").equals(expected)
