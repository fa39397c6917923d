from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from geodet.database import connect
from geodet.jobs.queue import JOBS, LEASE_SECONDS, MAX_ATTEMPTS, SEALED, JobQueue, QueueFullError, Status, TooLateError


@pytest.fixture
def queue(tmp_path, new_database):
    engine = connect(tmp_path, new_database(), "jobs")
    yield JobQueue(engine)
    engine.dispose()


def let_leases_expire(queue):
    with queue.engine.begin() as connection:
        connection.execute(JOBS.update().values(renewed=JOBS.c.renewed - LEASE_SECONDS - 2))


def test_racing_servers_take_each_job_once(queue):
    jobs = [queue.submit("detect", {}, 100).id for _ in range(40)]
    with ThreadPoolExecutor(8) as pool:
        taken = pool.map(lambda _: [job.id for job in iter(lambda: queue.claim("detect"), None)], range(8))
    assert sorted(job for own in taken for job in own) == sorted(jobs)


def test_racing_clients_cannot_overfill_the_queue(queue):
    with ThreadPoolExecutor(8) as pool:
        tries = [pool.submit(queue.submit, "detect", {}, 5) for _ in range(24)]
    assert sum(isinstance(each.exception(), QueueFullError) for each in tries) == 19
    assert len(queue.newest()) == 5


def test_the_oldest_job_of_a_process_goes_first(queue):
    _, first, _ = (queue.submit(process, {}, 9) for process in ("survey", "detect", "detect"))
    assert queue.claim("detect").id == first.id


def test_a_server_that_lost_its_lease_can_change_nothing(queue):
    queue.submit("detect", {}, 9)
    stalled = queue.claim("detect")
    assert queue.claim("detect") is None
    let_leases_expire(queue)
    successor = queue.claim("detect")
    queue.finish(stalled, Status.FAILED, "late")
    queue.release(stalled, crashed=True)
    assert not queue.renew(stalled, 1, "late")
    assert queue.renew(successor, 50, "Detecting")


def test_a_job_that_keeps_killing_its_server_fails_and_the_next_one_runs(queue):
    poison, following = queue.submit("detect", {}, 9), queue.submit("detect", {}, 9)
    for _ in range(MAX_ATTEMPTS):
        assert queue.claim("detect").id == poison.id
        let_leases_expire(queue)
    assert queue.claim("detect").id == following.id
    assert queue.get(poison.id).status == "failed"


def test_orderly_stops_use_up_no_attempts(queue):
    queue.submit("detect", {}, 9)
    for _ in range(MAX_ATTEMPTS + 1):
        queue.release(queue.claim("detect"), crashed=False)
    assert queue.claim("detect").attempts == 1


@pytest.mark.parametrize(("file_system", "journal"), [("ext4", "wal"), ("nfs4", "delete"), ("fuse.unheard", "delete")])
def test_sqlite_shares_no_memory_through_a_network_file_system(tmp_path, monkeypatch, file_system, journal):
    before = connect(tmp_path, None, "jobs")
    job = JobQueue(before).submit("detect", {}, 9)
    before.dispose()
    mounts = [
        SimpleNamespace(mountpoint="/", fstype="ext4", opts="rw"),
        SimpleNamespace(mountpoint=str(tmp_path), fstype=file_system, opts="rw"),
    ]
    monkeypatch.setattr("psutil.disk_partitions", lambda all: mounts)
    queue = JobQueue(connect(tmp_path, None, "jobs"))
    assert queue.claim("detect").id == job.id
    with queue.engine.connect() as connection:
        assert connection.exec_driver_sql("PRAGMA journal_mode").scalar() == journal


def test_of_a_cancellation_and_a_publication_exactly_one_wins(queue):
    with ThreadPoolExecutor(2) as pool:
        for _ in range(20):
            queue.submit("detect", {}, 9)
            job = queue.claim("detect")
            sealing = pool.submit(queue.renew, job, SEALED, "Publishing")
            cancelling = pool.submit(queue.cancel, job.id)
            was_too_late = isinstance(cancelling.exception(), TooLateError)
            assert sealing.result() == was_too_late
            assert queue.get(job.id).status == ("running" if was_too_late else "dismissed")


def test_a_job_that_may_have_published_before_it_crashed_cannot_be_cancelled(queue):
    queue.submit("detect", {}, 9)
    job = queue.claim("detect")
    queue.renew(job, SEALED, "Publishing")
    queue.release(job, crashed=True)
    with pytest.raises(TooLateError):
        queue.cancel(job.id)
