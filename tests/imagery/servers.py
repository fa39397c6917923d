"""Local HTTP and S3 servers. Each has its own process, because GDAL sometimes holds the GIL while it waits."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest
import urllib3


@contextmanager
def serving(*command):
    """Start a server that prints its address, and give that address."""
    with tempfile.NamedTemporaryFile() as log, subprocess.Popen(command, stdout=log, stderr=log) as server:
        try:
            while not (url := re.search(r"(https?://127.0.0.1:\d+)\s", Path(log.name).read_text())):
                assert server.poll() is None, Path(log.name).read_text()
                time.sleep(0.05)
            yield url[1]
        finally:
            server.kill()


@dataclass
class Web:
    """`folder` is served under `url`/plain/, and as web.py describes."""

    folder: Path
    url: str

    def requests(self):
        """The path and headers of each request since this was last asked."""
        log = self.folder / ".requests"
        lines = log.read_text().splitlines() if log.exists() else []
        log.write_text("")
        return [json.loads(line) for line in lines]


@contextmanager
def web_server(folder, *certificate):
    with serving(sys.executable, Path(__file__).with_name("web.py"), folder, *certificate) as url:
        yield Web(folder, url)


@pytest.fixture(scope="module")
def web(tmp_path_factory):
    with web_server(tmp_path_factory.mktemp("web")) as server:
        yield server


def local_cloud(endpoint):
    """An environment that leads to one local store, and never to a metadata service or the user's own keys."""
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "secret",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "CPL_AWS_EC2_API_ROOT_URL": endpoint,
        "CPL_GS_ENDPOINT": f"{endpoint}/",
        "CPL_MACHINE_IS_GCE": "NO",
    }


def use_local_cloud(patch, endpoint):
    for name in [name for name in os.environ if name.startswith(("AWS_", "GS_"))]:
        patch.delenv(name)
    for name, value in local_cloud(endpoint).items():
        patch.setenv(name, value)


def put_object(endpoint, path, key):
    headers = {"Content-Type": "application/octet-stream", "x-amz-acl": "public-read"}
    urllib3.request("PUT", f"{endpoint}/imagery/{key}", body=path.read_bytes(), headers=headers, timeout=300)
    return f"s3://imagery/{key}"


@contextmanager
def s3_server():
    """The endpoint of a store with one public bucket, `imagery`."""
    with serving("moto_server", "-H", "127.0.0.1", "-p", "0") as endpoint:
        urllib3.request("PUT", f"{endpoint}/imagery", headers={"x-amz-acl": "public-read"}, timeout=60)
        yield endpoint


@pytest.fixture(scope="module")
def s3():
    """A function that stores a file and gives its s3:// URL. The environment leads to this server and no other."""
    if not shutil.which("moto_server"):
        pytest.skip("moto_server is not on the PATH")
    with s3_server() as endpoint, pytest.MonkeyPatch.context() as patch:
        use_local_cloud(patch, endpoint)
        yield lambda path, key: put_object(endpoint, path, key)
