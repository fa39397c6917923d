import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

# Or an S3 client with no keys would go on to ask for those of a cloud machine.
os.environ.update(AWS_EC2_METADATA_DISABLED="true", CPL_MACHINE_IS_GCE="NO")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real imagery."""
    if not os.environ.get("GEODET_TEST_DATA"):
        pytest.skip("GEODET_TEST_DATA is not set")
    return Path(os.environ["GEODET_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def cli():
    """Runs the geodet command as a user does, checking its exit status and that it shows no traceback."""

    def run(*arguments, status=0, **options):
        command = [sys.executable, "-m", "geodet", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, **options)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run
