"""Local HTTP and S3 servers. Each has its own process, because GDAL sometimes holds the GIL while it waits."""

import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
import urllib3


@contextmanager
def serving(*command):
    """Start a server that prints its address, and give that address."""
    with tempfile.NamedTemporaryFile() as log, subprocess.Popen(command, stdout=log, stderr=log) as server:
        try:
            while not (url := re.search(r"(http://127.0.0.1:\d+)\s", Path(log.name).read_text())):
                assert server.poll() is None, Path(log.name).read_text()
                time.sleep(0.05)
            yield url[1]
        finally:
            server.kill()


@pytest.fixture(scope="module")
def web(tmp_path_factory):
    """`web.folder` is served under `web.url`/plain/, and as web.py describes."""
    folder = tmp_path_factory.mktemp("web")
    with serving(sys.executable, Path(__file__).with_name("web.py"), folder) as url:
        yield SimpleNamespace(folder=folder, url=url)


@pytest.fixture(scope="module")
def s3():
    """A function that stores a file and gives its s3:// URL. The environment leads to this server and no other."""
    if not shutil.which("moto_server"):
        pytest.skip("moto_server is not on the PATH")
    with serving("moto_server", "-H", "127.0.0.1", "-p", "0") as url, pytest.MonkeyPatch.context() as patch:
        for name in ("AWS_PROFILE", "AWS_S3_ENDPOINT", "AWS_NO_SIGN_REQUEST"):
            patch.delenv(name, raising=False)
        patch.setenv("AWS_ENDPOINT_URL", url)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_ACCESS_KEY_ID", "test")
        patch.setenv("AWS_SECRET_ACCESS_KEY", "secret")
        urllib3.request("PUT", f"{url}/imagery")

        def store(path, key):
            headers = {"Content-Type": "application/octet-stream", "x-amz-acl": "public-read"}
            urllib3.request("PUT", f"{url}/imagery/{key}", body=path.read_bytes(), headers=headers)
            return f"s3://imagery/{key}"

        yield store
