"""Files for jobs, and a web server that hands them out."""

import contextlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import rasterio
from rasterio.transform import from_origin

from tests.service.servers import wait_for

ASYNC = {"Prefer": "respond-async"}


def write_scene(path, pixels=None, crs="EPSG:32615", transform=None, **profile):
    """By default, 128 m of grey noise in Joplin."""
    pixels = np.random.default_rng(0).integers(90, 140, (3, 256, 256), np.uint8) if pixels is None else pixels
    shape = dict(zip(("count", "height", "width"), pixels.shape, strict=True))
    transform = transform or from_origin(366_000, 4_103_000, 0.5, 0.5)
    with rasterio.open(
        path, "w", "GTiff", crs=crs, transform=transform, dtype=pixels.dtype, **shape, **profile
    ) as file:
        file.write(pixels)
    return path


def upload(server, path, name=None):
    response = server.http.post("/uploads", params={"name": name or path.name}, content=path.read_bytes())
    assert response.status_code == 201, response.text
    return response.json()["href"]


def submit(server, scene, **inputs):
    return server.http.post("/processes/detect/execution", json={"inputs": {"scene": scene, **inputs}}, headers=ASYNC)


def status(server, job):
    return server.http.get(f"/jobs/{job}").json()


def ended(server, job):
    wait_for(lambda: status(server, job)["status"] not in ("accepted", "running"), "the job's end")
    return status(server, job)


class Host(BaseHTTPRequestHandler):
    """Sends the server's `body` for any path: `slow` ones wait for its gate, `short` ones stop half-way."""

    def do_GET(self):
        self.server.asked.append(self.path)
        body, target = self.server.body, self.path.partition("?to=")[2]
        if "slow" in self.path:
            self.server.gate.wait()
        with contextlib.suppress(ConnectionError):
            self.send_response(302 if target else 200)
            self.send_header("Location", target)
            self.send_header("Content-Length", len(body))
            self.end_headers()
            self.wfile.write(body[: len(body) // 2] if "short" in self.path else body)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def hosting(body=b"", handler=Host):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as host:
        host.body, host.asked, host.gate = body, [], threading.Event()
        host.url = f"http://127.0.0.1:{host.server_port}"
        threading.Thread(target=host.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield host
        finally:
            host.gate.set()
            host.shutdown()
