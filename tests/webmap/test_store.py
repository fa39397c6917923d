from concurrent.futures import ThreadPoolExecutor

import pytest

from geodet.index.database import connect
from geodet.index.jobs import JOBS, LEASE_SECONDS, MAX_ATTEMPTS, JobStore, QueueFullError, Status


@pytest.fixture
def store(tmp_path, new_database):
    engine = connect(tmp_path, new_database(), "jobs")
    yield JobStore(engine)
    engine.dispose()


def let_leases_expire(store):
    with store.engine.begin() as connection:
        connection.execute(JOBS.update().values(renewed=JOBS.c.renewed - LEASE_SECONDS - 2))


def test_racing_servers_take_each_job_once(store):
    jobs = [store.submit("detect", {}, 100).id for _ in range(40)]
    with ThreadPoolExecutor(8) as pool:
        taken = pool.map(lambda _: [job.id for job in iter(lambda: store.claim("detect"), None)], range(8))
    assert sorted(job for own in taken for job in own) == sorted(jobs)


def test_racing_clients_cannot_overfill_the_queue(store):
    with ThreadPoolExecutor(8) as pool:
        tries = [pool.submit(store.submit, "detect", {}, 5) for _ in range(24)]
    assert sum(isinstance(each.exception(), QueueFullError) for each in tries) == 19
    assert len(store.newest()) == 5


def test_the_oldest_job_of_a_process_goes_first(store):
    _, first, _ = (store.submit(process, {}, 9) for process in ("survey", "detect", "detect"))
    assert store.claim("detect").id == first.id


def test_a_server_that_lost_its_lease_can_change_nothing(store):
    store.submit("detect", {}, 9)
    stalled = store.claim("detect")
    assert store.claim("detect") is None
    let_leases_expire(store)
    successor = store.claim("detect")
    store.finish(stalled, Status.FAILED, "late")
    store.release(stalled, crashed=True)
    assert not store.renew(stalled, 1, "late")
    assert store.renew(successor, 50, "Detecting")


def test_a_job_that_keeps_killing_its_server_fails_and_the_next_one_runs(store):
    poison, following = store.submit("detect", {}, 9), store.submit("detect", {}, 9)
    for _ in range(MAX_ATTEMPTS):
        assert store.claim("detect").id == poison.id
        let_leases_expire(store)
    assert store.claim("detect").id == following.id
    assert store.get(poison.id).status == "failed"


def test_orderly_stops_use_up_no_attempts(store):
    store.submit("detect", {}, 9)
    for _ in range(MAX_ATTEMPTS + 1):
        store.release(store.claim("detect"), crashed=False)
    assert store.claim("detect").attempts == 1
