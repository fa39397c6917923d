import subprocess
import sys

from tests.service.conftest import fill
from tests.service.servers import serving

# Most requests name things that exist, or they would all end at a 404.
CONFIG = """
[dictionaries]
collections.values = ["storm"]
runs.values = ["first", "again"]
processes.values = ["detect", "survey"]

[parameters]
"path.collection_id" = {dictionary = "collections", probability = 0.9}
"path.collection" = {dictionary = "collections", probability = 0.9}
"path.process_id" = {dictionary = "processes", probability = 0.9}
"path.item_id" = {dictionary = "runs", probability = 0.9}
"path.run_id" = {dictionary = "runs", probability = 0.9}
"""


def test_no_request_gives_a_server_error(tmp_path, new_database):
    (tmp_path / "schemathesis.toml").write_text(CONFIG)
    with serving(fill(tmp_path / "out"), database=new_database()) as server:
        options = "--checks not_a_server_error --phases coverage,fuzzing --max-examples 5 --seed 1 --max-redirects 0"
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json", *options.split()]
        done = subprocess.run([*command, "--suppress-health-check=all"], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        assert " passed" in done.stdout
