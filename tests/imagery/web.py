"""A file server with byte ranges, run as `python web.py FOLDER [CERTIFICATE]`. It prints its address.

The first folder of a path says how the rest is served:

/plain/     as it is, and a folder as a page of links
/flaky/     every tenth request fails
/dropping/  every tenth response is cut short
/whole/     ranges are ignored
/signed/    needs `token=secret` in the query, and refuses HEAD
/login/     needs the user `me` and the password `secret`
/keyed/     needs the header `X-Page`, and sends the file that it names
/moved/     redirects to /plain/deep/
/anyname/   sends the file that the next folder names, whatever follows
/silent/    never answers
/stalling/  stops in the middle of any response from beyond the first 16 KB of a file
/trickling/ sends ten bytes a second
/store/     an S3 endpoint that checks signatures, made with the secret key `secret`

A POST is answered with the file that its body names. As a proxy, it needs the same login, and serves any host from the
same folder. Each request is a line of FOLDER/.requests.
"""

import base64
import hashlib
import hmac
import itertools
import json
import re
import ssl
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

FOLDER = Path(sys.argv[1])
LOGIN = f"Basic {base64.b64encode(b'me:secret').decode()}"
requests = itertools.count()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        with (FOLDER / ".requests").open("a") as log:
            headers = {name.lower(): value for name, value in self.headers.items()}
            log.write(json.dumps({"path": self.path} | headers) + "\n")
        _, mode, name = unquote(urlsplit(self.path).path).split("/", 2)
        unlucky = next(requests) % 10 == 0
        if status := self.refusal(mode, unlucky):
            self.answer(status, {"Content-Length": 0, "WWW-Authenticate": "Basic", "Proxy-Authenticate": "Basic"})
        elif mode == "silent":
            time.sleep(600)
        elif mode == "moved":
            self.answer(302, {"Content-Length": 0, "Location": f"/plain/deep/{name}"})
        elif (path := FOLDER / self.file_name(mode, name)).is_dir():
            self.send_index(path)
        elif path.is_file():
            self.send_file(path, mode, unlucky)
        else:
            self.send_error(404)

    do_HEAD = do_POST = do_GET

    def refusal(self, mode, unlucky):
        if self.path.startswith("http://") and self.headers["Proxy-Authorization"] != LOGIN:
            return 407
        if mode == "login" and self.headers["Authorization"] != LOGIN:
            return 401
        if mode == "flaky" and unlucky:
            return 503
        if mode == "signed" and (self.command == "HEAD" or "token=secret" not in self.path):
            return 403
        if mode == "keyed" and not self.headers["X-Page"]:
            return 403
        if mode == "store" and not self.is_signed():
            return 403
        return None

    def is_signed(self):
        """By AWS's Signature Version 4."""
        fields = dict(re.findall(r"(\w+)=([^,\s]+)", self.headers.get("Authorization", "")))
        if not fields:
            return False
        url = urlsplit(self.path)
        scope = fields["Credential"].partition("/")[2]
        headers = "".join(f"{name}:{self.headers[name]}\n" for name in fields["SignedHeaders"].split(";"))
        query = "&".join(sorted(url.query.split("&")))
        parts = self.command, url.path, query, headers, fields["SignedHeaders"], self.headers["x-amz-content-sha256"]
        request = hashlib.sha256("\n".join(parts).encode()).hexdigest()
        key = b"AWS4secret"
        for step in *scope.split("/"), f"AWS4-HMAC-SHA256\n{self.headers['x-amz-date']}\n{scope}\n{request}":
            key = hmac.digest(key, step.encode(), "sha256")
        return key.hex() == fields["Signature"]

    def file_name(self, mode, name):
        if self.command == "POST":
            return json.loads(self.rfile.read(int(self.headers["Content-Length"])))["page"]
        if mode == "keyed":
            return self.headers["X-Page"]
        return name.partition("/")[0] if mode == "anyname" else name

    def send_index(self, folder):
        names = ["../", "?sort=size", *(quote(path.name) + "/" * path.is_dir() for path in folder.iterdir())]
        page = "".join(f'<a href="{name}">{name}</a>' for name in names).encode()
        self.answer(200, {"Content-Length": len(page), "Content-Type": "text/html"})
        self.wfile.write(page)

    def send_file(self, path, mode, unlucky):
        size = path.stat().st_size
        wanted = mode != "whole" and re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        start, stop = (int(wanted[1]), min(int(wanted[2]) + 1, size)) if wanted else (0, size)
        headers = {
            "Content-Length": stop - start,
            "Content-Type": "application/json" if path.name.endswith(("search", "collections")) else "image/tiff",
            "ETag": f'"{path.stat().st_mtime_ns}"',
        }
        if wanted:
            headers["Content-Range"] = f"bytes {start}-{stop - 1}/{size}"
        self.answer(206 if wanted else 200, headers)
        if self.command == "HEAD":
            return
        with path.open("rb") as file:
            file.seek(start)
            body = file.read(stop - start)
        while mode == "trickling" and body:
            self.wfile.write(body[:1])
            body = body[1:]
            time.sleep(0.1)
        stalls = mode == "stalling" and stop > 1 << 14
        is_cut = stalls or (mode == "dropping" and unlucky)
        self.wfile.write(body[: len(body) // 2] if is_cut else body)
        if stalls:
            time.sleep(600)

    def answer(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    scheme = "http"
    if sys.argv[2:]:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(sys.argv[2])
        server.socket = context.wrap_socket(server.socket, server_side=True)
        scheme = "https"
    print(f"{scheme}://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
