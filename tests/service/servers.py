"""Real servers for tests and benchmarks: `geodet serve` and PostgreSQL. Import the fixtures into a conftest.py."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from dataclasses import dataclass
from pathlib import Path

import httpx
import psycopg
import pytest

PATIENCE_SECONDS = 120


def wait_for(condition, what="a condition"):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return result


@dataclass
class Server:
    url: str
    folder: Path
    http: httpx.Client
    process: subprocess.Popen
    log: Path


@contextlib.contextmanager
def serving(folder, *options, database=None, env=None):
    """Run `geodet serve` on a free loopback port until the block ends."""
    command = [sys.executable, "-m", "geodet", "serve", folder, "--port", 0, *options]
    command += ["--database", database] if database else []
    with tempfile.NamedTemporaryFile(suffix=".log") as output:
        log = Path(output.name)
        process = subprocess.Popen(
            list(map(str, command)), stdout=output, stderr=output, env=os.environ | (env or {}), start_new_session=True
        )

        def port():
            assert process.poll() is None, log.read_text()
            return re.search(r"Serving .* at http://.*:(\d+)\n", log.read_text())

        try:
            url = f"http://127.0.0.1:{wait_for(port, 'the server')[1]}"
            with httpx.Client(base_url=url, timeout=PATIENCE_SECONDS, trust_env=False) as http:
                wait_for(lambda: http.get("/ready").is_success, "readiness")
                yield Server(url, Path(folder), http, process, log)
        finally:
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(20)
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            print(log.read_text())


def postgres_programs():
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


@contextlib.contextmanager
def running_postgres():
    """Run PostgreSQL on a private socket. Yields a function that makes an empty database and returns its URL."""
    programs = postgres_programs()
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory(prefix="geodet-pg-") as home:
        if user:
            shutil.chown(home, user)

        def call(program, *arguments):
            command = [programs / program, "-D", f"{home}/data", *arguments]
            subprocess.run(command, user=user, cwd=home, check=True, stdout=subprocess.DEVNULL)

        def new_database():
            name = f"test_{uuid.uuid4().hex}"
            with psycopg.connect(host=home, user="geodet", dbname="postgres", autocommit=True) as connection:
                connection.execute(f"CREATE SCHEMA {name}")  # a database would be some hundred files to copy
            return f"postgresql://geodet@/postgres?host={home}&options=-csearch_path%3D{name}"

        call("initdb", "--username=geodet", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
        call("pg_ctl", "start", "--wait", "--log=log", f"--options=-F -k {home} -c listen_addresses=")
        try:
            yield new_database
        finally:
            call("pg_ctl", "stop", "--mode=immediate")


@pytest.fixture(scope="session")
def postgres():
    """A function that returns the URL of a new, empty PostgreSQL database."""
    if not postgres_programs():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("PostgreSQL is not installed")
    with running_postgres() as new_database:
        yield new_database


def _no_url():
    return None


@pytest.fixture(scope="session", params=["sqlite", "postgresql"])
def new_database(request):
    """Runs a test on both databases: `serving(folder, database=new_database())`."""
    return request.getfixturevalue("postgres") if request.param == "postgresql" else _no_url
