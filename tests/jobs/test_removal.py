"""Removing runs over HTTP, and what the released version left of its surveys."""

import json
import shutil

import numpy as np
import pystac
import pytest

from geodet.database import connect
from geodet.jobs import uploads
from geodet.jobs.earlier_surveys import update_surveys
from geodet.jobs.queue import JOBS, JobQueue
from geodet.jobs.settings import JobSettings
from geodet.publish.record import Source
from geodet.survey.ties import catalog_ties
from tests.event.made import review
from tests.index.made import run
from tests.publish.made import houses
from tests.service.servers import serving
from tests.survey.test_ties import released_with_photo

TOKEN = "a-token-of-some-length"


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    out = tmp_path_factory.mktemp("home") / "out"
    building, _ = released_with_photo(out)
    shutil.rmtree(out / ".geodet")
    return out, building


@pytest.fixture(scope="module")
def server(released, new_database):
    with serving(released[0], "--token", TOKEN, database=new_database()) as server:
        server.http.headers["Authorization"] = f"Bearer {TOKEN}"
        yield server
        assert "Traceback" not in server.log.read_text()


def classes(server, collection):
    features = server.http.get(f"/features/collections/{collection}/items").json()["features"]
    return sorted(feature["properties"]["class"] for feature in features)


def test_a_released_survey_reaches_its_card_with_no_jobs_table_and_under_another_id(server, released):
    _, building = released
    (photo,) = server.http.get(f"/ground/plain/buildings/{building['building_id']}").json()["photos"]
    assert [server.http.get(photo[link]).status_code for link in ("href", "report")] == [200, 200]

    # The other collection has the same houses as footprints.
    mapped = server.http.get("/features/collections/mapped/items?limit=1000").json()["features"]
    ids = [feature["properties"]["building_id"] for feature in mapped]
    with_photos = [each for each in ids if server.http.get(f"/ground/mapped/buildings/{each}").json()["photos"]]
    assert len(with_photos) == 1
    assert with_photos != [building["building_id"]]


@pytest.mark.parametrize("is_dismissed", [False, True])
def test_a_released_survey_whose_job_was_deleted_stays_off_its_card(tmp_path, is_dismissed):
    building, folder = released_with_photo(tmp_path)
    queue = JobQueue(connect(tmp_path, None, "jobs"))
    failed, done = queue.newest()
    with queue.engine.begin() as connection:
        for job in failed, done:
            inputs = job.inputs | {"building": building["building_id"]}
            connection.execute(JOBS.update().where(JOBS.c.id == job.id).values(inputs=inputs))
    queue.clear(done.id if is_dismissed else failed.id)
    update_surveys(tmp_path, queue)
    queue.engine.dispose()
    assert catalog_ties(tmp_path).geometry.tolist() == ([] if is_dismissed else [building.geometry])
    assert (folder / "annotated/0001-photos-wall.jpg").exists()


def test_reviews_and_edits_outlast_their_runs_and_the_links_stay_whole(server, validate, request):
    out = server.folder
    name = f"storm-{request.node.callspec.id}"
    run(out, "right", houses(2), ["destroyed"], collection=name)
    wrong = run(
        out, "wrong", np.vstack([houses(2), [900, 0, 910, 10]]), ["undamaged"], (0, 0, 999, 99), 9, collection=name
    )
    review(out, "wrong-0", "damaged", collection=name)
    (wrong.path / "my-notes.txt").write_text("Checked")
    log = (out / name / "reviews.jsonl").read_bytes()

    assert server.http.delete(f"/runs/{name}/wrong").status_code == 204
    assert classes(server, name) == ["damaged", "destroyed"]
    assert (out / f".geodet/removed/{name}/wrong/my-notes.txt").read_text() == "Checked"
    validate(out / name / "collection.json")
    assert (
        json.loads((out / name / "collection.json").read_bytes())["extent"]["temporal"]["interval"][0][1] < "2011-05-02"
    )

    assert server.http.delete(f"/runs/{name}/right").status_code == 204
    assert server.http.delete(f"/runs/{name}/right").status_code == 404
    assert (out / name / "reviews.jsonl").read_bytes() == log
    catalog = pystac.Catalog.from_file(out / "catalog.json")
    assert name not in {item.collection_id for item in catalog.get_items(recursive=True)}
    assert server.http.get(f"/stac/collections/{name}").status_code == 404
    run(out, "later", houses(2), ["destroyed"], collection=name)
    assert classes(server, name) == ["damaged", "destroyed"]


def test_an_upload_goes_with_the_last_run_that_uses_it(server):
    with uploads.receiving("a.tif", JobSettings(folder=server.folder)) as incoming:
        upload = incoming.keep()
    for name in "one", "two":
        run(server.folder, "same-id", houses(1), collection=name, sources=[Source("a.tif", str(upload))])
    server.http.delete("/runs/one/same-id").raise_for_status()
    assert upload.exists()
    server.http.delete("/runs/two/same-id").raise_for_status()
    assert not upload.parent.exists()


def test_only_a_run_can_be_removed_and_only_by_a_client_of_this_server(server, tmp_path):
    outside = run(tmp_path, "theirs", houses(1))
    (server.folder / "linked").symlink_to(outside.path.parent)
    for path in "linked/theirs", ".geodet/imagery", "plain/%2E%2E", "plain/collection.json", "%2E%2E/out":
        assert server.http.delete(f"/runs/{path}").status_code == 404
    (server.folder / "linked").unlink()
    (own,) = (server.folder / "plain").glob("*/")
    assert server.http.delete(f"/runs/plain/{own.name}", headers={"Authorization": ""}).status_code == 401
    assert server.http.delete(f"/runs/plain/{own.name}", headers={"Origin": "http://127.0.0.1:1"}).status_code == 403
    assert (own.exists(), outside.path.exists()) == (True, True)
