"""What OGC API Processes asks of errors, inputs and the job list. No job runs: the app is not started."""

from datetime import UTC, datetime, timedelta

import pytest
from fastapi.testclient import TestClient

from geodet.jobs.queue import JOBS, stored_time
from geodet.service.app import create_app
from geodet.service.settings import ServiceSettings

NOON = datetime(2024, 9, 28, 12, tzinfo=UTC)


@pytest.fixture
def app(tmp_path, new_database, scene):
    return create_app(ServiceSettings(folder=tmp_path, database=new_database(), roots=[scene.parent]))


@pytest.fixture
def http(app):
    return TestClient(app, "http://127.0.0.1", headers={"Prefer": "respond-async"})


def submit(http, **inputs):
    return http.post("/processes/detect/execution", json={"inputs": {"scene": "scene.tif"} | inputs})


def test_errors_have_the_standards_types(http):
    job = submit(http).json()["jobID"]
    paths = {
        "/jobs/none": "no-such-job",
        "/processes/none": "no-such-process",
        f"/jobs/{job}/results": "result-not-ready",
    }
    for path, name in paths.items():
        problem = http.get(path).json()
        assert problem["type"] == f"http://www.opengis.net/def/exceptions/ogcapi-processes-1/1.0/{name}"
        assert (problem["status"], problem["detail"]) == (404, problem["description"])
    assert submit(http, min_score=2).json()["type"] == "about:blank"


def test_any_input_may_be_wrapped_as_a_value(app, http):
    answer = submit(http, scene={"value": ["scene.tif"]}, min_score={"value": 0.5}, collection={"value": "storm"})
    inputs = app.state.geodet.jobs.get(answer.json()["jobID"]).inputs
    assert (inputs["scene"], inputs["min_score"], inputs["collection"]) == (["scene.tif"], 0.5, "storm")


def test_the_job_list_is_filtered_by_time_duration_type_and_status(app, http):
    def at(days, seconds=0):
        return stored_time(NOON + timedelta(days, seconds))

    jobs = {
        "quick": {"status": "successful", "created": at(0), "started": at(0, 5), "finished": at(0, 15)},
        "slow": {"status": "failed", "created": at(1), "started": at(1), "finished": at(1, 600)},
        "running": {"status": "running", "created": at(2), "started": at(2)},
        "waiting": {"status": "accepted", "created": at(3)},
    }
    with app.state.geodet.jobs.engine.begin() as connection:
        for name, job in jobs.items():
            connection.execute(JOBS.insert().values(id=name, process="detect", inputs={"scene": ["a.tif"]}, **job))
    expected = {
        "datetime=2024-09-29": ["slow"],
        "datetime=../2024-09-29T07:00:00-05:00": ["slow", "quick"],
        "datetime=2024-09-30T00:00:00Z/..": ["waiting", "running"],
        "minDuration=11": ["running", "slow"],
        "minDuration=9&maxDuration=11": ["quick"],
        "status=failed,accepted&type=process": ["waiting", "slow"],
        "type=other": [],
    }
    for question, names in expected.items():
        assert [job["jobID"] for job in http.get(f"/jobs?{question}").json()["jobs"]] == names, question
    assert http.get("/jobs?datetime=noon").status_code == 400
