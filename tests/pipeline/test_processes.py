"""The shipped model on real worker processes, with the things that go wrong on a laptop."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import geopandas
import psutil
import pytest
from distributed import Client, KilledWorker, LocalCluster, Security

import geodet
from geodet.boxes import iou
from geodet.errors import DeviceError
from geodet.inference.devices import cuda_devices
from geodet.inference.models import DEFAULT, find_model
from geodet.pipeline import loopback
from geodet.pipeline.cluster import Cluster
from geodet.pipeline.processes import Processes
from geodet.publish.folder import find_runs

# No __main__ guard, and an event loop that is running, as in a notebook.
DIES_HALF_WAY = """
import asyncio, os, sys, geodet, psutil

def progress(stage, done, total):
    if total and done >= total / 2:
        print(*[child.pid for child in psutil.Process().children()], flush=True)
        os.kill(os.getpid(), 9)

async def cell():
    geodet.run(sys.argv[1], out=sys.argv[2], device="cpu", progress=progress)

asyncio.run(cell())
"""


def features(folder):
    return geopandas.read_parquet(f"{folder}/buildings.parquet")


def assert_end(pids):
    deadline = time.monotonic() + 20
    while any(
        process.pid in pids and process.info["status"] != "zombie" for process in psutil.process_iter(["status"])
    ):
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_a_killed_run_leaves_no_worker_and_resumes_on_one_to_the_same_features(town, expected, cli, tmp_path):
    killed = subprocess.run([sys.executable, "-c", DIES_HALF_WAY, town, tmp_path], capture_output=True, text=True)
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    assert killed.stdout.split()
    assert_end(list(map(int, killed.stdout.split())))
    assert not list(find_runs(tmp_path))
    summary = json.loads(cli("run", town, "--out", tmp_path, "--workers", 1, "--device", "cpu", "--json").stdout)
    assert summary["tiles"]["assessed"] > summary["tiles"]["resumed"] >= summary["tiles"]["assessed"] / 2
    assert features(summary["folder"]).equals(features(expected.attrs["folder"]))


def test_workers_are_light_and_private_and_a_killed_one_is_replaced(town, expected, tmp_path):
    others, killed = set(psutil.Process().children()), []
    ports = {link.laddr for link in psutil.Process().net_connections()}

    def kill_worker(stage, done, total):
        if done and not killed:
            (worker,) = set(psutil.Process().children()) - others
            links = [*worker.net_connections(), *psutil.Process().net_connections()]
            assert {link.laddr.ip for link in links if link.laddr not in ports} == {"127.0.0.1"}
            assert not any("libtorch" in library.path for library in worker.memory_maps())
            worker.kill()
            killed.append(worker)

    assert geodet.run(town, out=tmp_path, workers=1, device="cpu", progress=kill_worker).equals(expected)
    assert killed
    assert set(psutil.Process().children()) == others


def test_a_task_that_kills_its_worker_costs_no_other_task():
    calls = [partial(time.sleep, 0.2), partial(signal.raise_signal, signal.SIGKILL), partial(abs, -3)]
    with ExitStack() as stack:
        cluster = Cluster.local(stack, Processes([find_model(DEFAULT["overhead"]).folder], "cpu", 2), lambda: None)
        first, deadly, last = cluster.map(calls)
    assert (first, type(deadly), last) == (None, KilledWorker, 3)


def test_only_a_runs_own_processes_can_join_its_cluster():
    with loopback.start_scheduler() as scheduler:
        address = scheduler.scheduler_address
        with Client(address, security=scheduler.security, set_as_default=False) as own:
            assert own.nthreads() == {}
        with pytest.raises(OSError, match=r"(?i)connect|closed|ssl"):
            Client(address.replace("tls://", "tcp://"), timeout=1, set_as_default=False)
        stranger = Security.temporary()
        stranger.tls_ca_file = scheduler.security.tls_ca_file
        with pytest.raises(OSError, match=r"(?i)connect|closed|ssl"):
            Client(address, security=stranger, timeout=1, set_as_default=False)


def test_a_scheduler_that_goes_away_is_one_clear_error():
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, **options) as scheduler, Client(scheduler.scheduler_address, timeout=1) as client:
        outcomes = Cluster(client, lambda: None, "cpu").map([partial(abs, -3)])
        scheduler.close()
        with pytest.raises(DeviceError, match="connection to the scheduler was lost"):
            next(outcomes)


def test_a_worker_that_cannot_start_is_not_restarted_forever(town, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "executable", shutil.which("false"))
    with pytest.raises(DeviceError, match="keeps dying"):
        geodet.run(town, out=tmp_path, device="cpu")


def test_ctrl_c_leaves_no_process_and_no_run(town, tmp_path):
    command = [sys.executable, "-m", "geodet", "run", town, "--out", tmp_path]
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as run:
        while run.poll() is None and not list(tmp_path.glob(".staging/*/*/new")):
            time.sleep(0.02)
        workers = run.children(recursive=True)
        os.killpg(run.pid, signal.SIGINT)
        assert (run.stderr.read(), run.wait()) == ("Stopped. Repeat the command to resume.\n", 130)
    assert workers
    assert not any(worker.is_running() for worker in workers)
    assert not list(tmp_path.rglob("*.parquet")) + list(tmp_path.rglob("*.draft"))


def test_running_out_of_room_is_one_clear_error_and_harms_no_earlier_run(town, expected, cli):
    out = Path(expected.attrs["folder"]).parent.parent
    before = {path: path.read_bytes() for path in out.rglob("*.json")}
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (50_000, 50_000))
    failed = cli("run", town, "--out", out, "--min-score", 0.5, status=2, preexec_fn=limit)
    assert "disk" in failed.stderr.splitlines()[-1]
    assert {path: path.read_bytes() for path in out.rglob("*.json")} == before


@pytest.mark.skipif(not cuda_devices(), reason="there is no GPU")
def test_a_gpu_finds_the_buildings_that_the_cpu_does(town, expected, tmp_path):
    found = geodet.run(town, out=tmp_path, device="cuda")
    overlap = iou(expected.bounds.to_numpy()[:, None] * 1e5, found.bounds.to_numpy() * 1e5)
    assert found.attrs["device"] == "cuda"
    assert min((overlap.max(axis=axis) > 0.5).mean() for axis in (0, 1)) > 0.85


def test_a_broken_file_among_good_ones_exits_3_and_is_named(town, cli, tmp_path):
    (tmp_path / "broken.tif").write_bytes(town.read_bytes()[:9000])
    done = cli("run", town.with_name("one.tif"), tmp_path / "broken.tif", "--out", tmp_path / "out", status=3)
    assert "broken.tif" in done.stderr
    assert "PARTIAL" in done.stdout
    (run,) = find_runs(tmp_path / "out")
    assert not run.complete
    assert sum(run.counts.values()) > 0
