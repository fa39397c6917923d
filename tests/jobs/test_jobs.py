"""Jobs on real servers, on both databases. A download that waits at a gate keeps a job running as long as needed."""

import contextlib
import os
import sys

import psutil
import pytest
import rasterio
from owslib.ogcapi.processes import Processes

from geodet.database import connect
from geodet.jobs.queue import JOBS, MAX_ATTEMPTS
from tests.pipeline.painted import spoil
from tests.service.servers import serving, wait_for
from tests.webmap.scenes import ended, hosting, status, submit, upload, write_scene

FAULT = """
from geodet.jobs import uploads
uploads.remove_unused = lambda settings: 1 / 0
"""
SOON_COLD = """
from geodet.jobs import runner
runner.WARM_SECONDS = 1
"""


@pytest.fixture(scope="module")
def host(scene):
    with hosting(scene.read_bytes()) as host:
        yield host


@pytest.fixture(scope="module")
def database(new_database):
    return new_database()


@pytest.fixture(scope="module")
def options(scene, host):
    return "--root", scene.parent, "--allow-url", host.url, "--max-queued-jobs", 2, "--workers", 1


@pytest.fixture(scope="module")
def server(tmp_path_factory, options, database):
    with serving(tmp_path_factory.mktemp("out"), *options, database=database) as server:
        yield server


def start_slow_job(server, host):
    host.gate.clear()
    host.asked.clear()
    job = submit(server, {"href": f"{host.url}/slow.tif"}).json()["jobID"]
    wait_for(lambda: host.asked, "the download")
    return job


def job_processes(server):
    """They are children of the server's fork server."""
    return [job for child in psutil.Process(server.process.pid).children() for job in child.children() if alive(job)]


def alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def all_gone(processes):
    return not any(map(alive, processes))


def test_owslib_submits_an_upload_and_the_run_is_served(server, scene):
    client = Processes(server.url, headers={})
    assert [process["id"] for process in client.processes()] == ["detect", "survey"]
    assert client.process("detect")["inputs"]["scene"]["minOccurs"] == 1
    inputs = {"scene": upload(server, scene), "collection": "storm"}

    job = client.execute("detect", inputs, async_=True)
    assert client.response_headers["Location"] == f"{server.url}/jobs/{job['jobID']}"
    done = ended(server, job["jobID"])
    assert (done["status"], done["progress"], done["title"]) == ("successful", 100, "scene.tif"), done
    results = server.http.get(done["links"][1]["href"]).json()
    summary = results["summary"]["value"]
    assert summary["assessed_km2"] == pytest.approx(0.128**2, rel=0.02)
    assert len(server.http.get(results["buildings"]["href"]).json()["features"]) == sum(summary["counts"].values())
    assert server.http.get(results["item"]["href"]).json()["collection"] == "storm"

    again = client.execute("detect", inputs | {"scene": upload(server, scene)})  # This one waits for the results.
    assert (again["summary"]["value"]["id"], again["summary"]["value"]["reused"]) == (summary["id"], True)


def test_a_job_takes_a_before_image_and_a_grader(server, scene, tmp_path):
    before = upload(server, scene, "before.tif")
    with rasterio.open(scene) as file:
        after = upload(server, write_scene(tmp_path / "after.tif", file.read() // 2 * 2))
    done = ended(server, submit(server, after, before=before, grader="none").json()["jobID"])
    assert (done["status"], done["title"]) == ("successful", "after.tif"), done
    results = server.http.get(done["links"][1]["href"]).json()
    buildings = server.http.get(results["buildings"]["href"]).json()["features"]
    assert {each["properties"]["found_in"] for each in buildings} == {"before"}
    assert "geodet:grader" not in server.http.get(results["item"]["href"]).json()["properties"]


def test_a_partial_job_names_the_file_that_failed_and_not_the_servers_folder(server, scene, tmp_path):
    torn = write_scene(tmp_path / "torn.tif", tiled=True, blockxsize=128, blockysize=128, compress="deflate")
    spoil(torn, 1, 1)
    done = ended(server, submit(server, [upload(server, scene), upload(server, torn)]).json()["jobID"])
    summary = server.http.get(done["links"][1]["href"]).json()["summary"]["value"]
    (failure,) = summary["failures"]
    assert (summary["status"], failure.partition(":")[0]) == ("partial", "torn.tif")
    assert "uploads/" not in failure


def test_the_next_job_finds_the_workers_started_unless_its_models_differ_or_the_last_one_failed(server):
    def workers_after(collection, ending="successful", **inputs):
        done = ended(server, submit(server, "scene.tif", collection=collection, **inputs).json()["jobID"])
        assert (done["status"], done["attempts"]) == (ending, 1), done
        return [worker for process in job_processes(server) for worker in process.children() if alive(worker)]

    first = workers_after("warm")
    assert first and workers_after("warmer", min_score=0.3) == first
    ungraded = workers_after("ungraded", grader="none")
    assert ungraded and all_gone(first)

    ungraded[0].kill()
    revived = workers_after("revived", grader="none", bands="3,2,1")
    assert revived and revived != ungraded
    (idle,) = job_processes(server)
    idle.kill()
    wait_for(lambda: all_gone([idle, *revived]), "the workers to follow their job's process")
    last = workers_after("anew", grader="none")
    workers_after("refused", ending="failed", grader="none", bands="7,8,9")
    wait_for(lambda: all_gone(last), "the failed job's workers to stop")
    assert last


def test_an_idle_process_ends_with_its_workers(tmp_path, scene):
    (tmp_path / "sitecustomize.py").write_text(SOON_COLD)
    env = {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    with hosting(scene.read_bytes()) as host, serving(tmp_path / "out", "--allow-url", host.url, env=env) as server:
        job = start_slow_job(server, host)
        (process,) = job_processes(server)
        host.gate.set()
        workers = wait_for(process.children, "its workers")
        assert ended(server, job)["status"] == "successful"
        wait_for(lambda: all_gone([process, *workers]), "the idle process to end")


def test_while_a_job_runs_queries_answer_the_queue_is_bounded_and_all_can_be_cancelled(server, host):
    running = start_slow_job(server, host)
    processes = job_processes(server)
    waiting = [submit(server, "scene.tif").json()["jobID"] for _ in range(2)]
    assert submit(server, "scene.tif").status_code == 429
    assert server.http.get("/stac/search").is_success
    assert server.http.get(f"/jobs/{running}/results").status_code == 404
    page = server.http.get("/jobs", params={"status": ["accepted", "running"], "limit": 2}).json()
    rest = server.http.get(page["links"][1]["href"]).json()
    assert [job["jobID"] for job in page["jobs"] + rest["jobs"]] == [*waiting[::-1], running]

    for job in [*waiting, running]:
        assert server.http.delete(f"/jobs/{job}").json()["status"] == "dismissed"
    assert len(processes) == 1
    wait_for(lambda: all_gone(processes), "the job's process to stop")
    assert [status(server, job)["attempts"] for job in [*waiting, running]] == [0, 0, 1]


def test_a_job_that_keeps_crashing_fails(server, host):
    job = start_slow_job(server, host)
    for _ in range(MAX_ATTEMPTS):
        (process,) = wait_for(lambda: job_processes(server), "the next attempt")
        process.kill()
        wait_for(lambda process=process: all_gone([process]))
    assert f"died {MAX_ATTEMPTS} times" in ended(server, job)["message"]
    assert server.http.get(f"/jobs/{job}/results").status_code == 400


def test_a_killed_servers_job_is_finished_by_another_and_never_runs_twice(server, host, options, database):
    warm = job_processes(server)
    with serving(server.folder, *options, database=database) as doomed:
        psutil.Process(server.process.pid).suspend()  # So that the doomed server takes the job.
        try:
            job = start_slow_job(doomed, host)
        finally:
            psutil.Process(server.process.pid).resume()
        processes = job_processes(doomed)
        assert (len(processes), status(server, job)["status"]) == (1, "running")
        doomed.process.kill()
        wait_for(lambda: all_gone(processes), "the orphan to stop by itself")
    assert (len(host.asked), job_processes(server)) == (1, warm)

    host.gate.set()
    with connect(server.folder, database, "jobs").begin() as connection:  # Rather than wait for the lease to run out.
        connection.execute(JOBS.update().where(JOBS.c.id == job, JOBS.c.attempts == 1).values(renewed=0))
    done = ended(server, job)
    assert (done["status"], done["attempts"], len(host.asked)) == ("successful", 2, 2), done


def test_an_unexpected_error_fails_the_job_at_once_with_its_cause(tmp_path, scene):
    (tmp_path / "sitecustomize.py").write_text(FAULT)
    env = {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    with serving(tmp_path / "out", "--root", scene.parent, env=env) as server:
        done = ended(server, submit(server, "scene.tif").json()["jobID"])
        assert (done["status"], done["attempts"]) == ("failed", 1)
        assert "ZeroDivisionError: division by zero" in done["message"]
        assert "Traceback" in server.log.read_text()
