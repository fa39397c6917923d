"""No review that a server has acknowledged is lost, whatever happens to the server or its disk."""

import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import httpx
import psutil
import pytest

from geodet.event.event import Event
from geodet.event.log import LOG
from tests.event.made import catalog
from tests.service.servers import serving, wait_for

REVIEWS = "/review/storm/reviews"
ITEMS = "/features/collections/storm/items"


def answer(building_id, reviewer):
    return {"building_id": building_id, "class": "destroyed", "reviewer": reviewer}


def reviewers_shown(server):
    page = server.http.get(ITEMS, params={"filter": "reviewer IS NOT NULL AND class = 'destroyed'"}).raise_for_status()
    return {each["id"]: each["properties"]["reviewer"] for each in page.json()["features"]}


def test_two_reviewers_on_two_servers_lose_nothing_when_one_is_killed(tmp_path, new_database):
    ids = list(catalog(tmp_path, 900, runs=2)["building_id"])
    database = new_database()
    acknowledged = {}

    def work(server, reviewer, buildings):
        with httpx.Client(base_url=server.url, timeout=120, trust_env=False) as http, suppress(httpx.TransportError):
            for building_id in buildings:
                http.post(REVIEWS, json=answer(building_id, reviewer)).raise_for_status()
                acknowledged[building_id] = reviewer

    with serving(tmp_path, database=database) as doomed, serving(tmp_path, database=database) as other:
        with ThreadPoolExecutor(3) as pool:
            shares = [(doomed, "Ann", ids[:400]), (doomed, "Ben", ids[400:800]), (other, "Cat", ids[800:825])]
            working = [pool.submit(work, *share) for share in shares]
            wait_for(lambda: min(map(list(acknowledged.values()).count, ("Ann", "Ben", "Cat"))) >= 5)
            os.killpg(doomed.process.pid, signal.SIGKILL)
            for each in working:
                each.result()
        assert len(acknowledged) < 825
        shown = reviewers_shown(other)
    # A review may reach the disk in the moment before its answer would have been sent.
    assert acknowledged.items() <= shown.items() and len(shown) <= len(acknowledged) + 2
    with serving(tmp_path, database=database) as restarted:
        assert reviewers_shown(restarted) == shown
    event = Event.open(tmp_path, "storm")
    assert dict(zip(event.reviews["stands_as"], event.reviews["reviewer"], strict=True)) == shown and not event.problems


@contextmanager
def small_disk(folder):
    folder.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", folder], capture_output=True).returncode:
        pytest.skip("a small disk cannot be mounted here")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def test_a_full_disk_refuses_the_review_and_keeps_the_others(tmp_path, new_database):
    with small_disk(tmp_path / "disk") as out:
        ids = list(catalog(out, 60, runs=1)["building_id"])
        with serving(out, database=new_database()) as server:
            server.http.post(REVIEWS, json=answer(ids[0], "Ann")).raise_for_status()
            assert reviewers_shown(server) == {ids[0]: "Ann"}
            (out / "filler").write_bytes(bytes(psutil.disk_usage(out).free))

            # The log's last block still has room for a few.
            replies = [server.http.post(REVIEWS, json=answer(name, "Ben")) for name in ids[1:16]]
            assert replies[-1].status_code == 507 and "the disk is full" in replies[-1].json()["description"]
            assert {reply.status_code for reply in replies} <= {200, 507}
            kept = {ids[0]: "Ann"} | {reply.json()["building_id"]: "Ben" for reply in replies if reply.is_success}
            assert (out / "storm" / LOG).read_bytes().count(b"\n") == len(kept)

            (out / "filler").unlink()
            server.http.post(REVIEWS, json=answer(ids[15], "Ben")).raise_for_status()
            assert reviewers_shown(server) == kept | {ids[15]: "Ben"}
            assert "Traceback" not in server.log.read_text()
