"""A file server with byte ranges, run as `python web.py FOLDER`. It prints its address.

Under /flaky/ every tenth request fails, under /dropping/ every tenth is cut short, /whole/ ignores ranges, and
/signed/ needs `?token=secret`. A POST is answered with the file that its body names.
"""

import itertools
import json
import re
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

requests = itertools.count()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        _, mode, name = unquote(url.path).split("/", 2)
        if self.command == "POST":
            name = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["page"]
        path, unlucky = Path(sys.argv[1], name), next(requests) % 10 == 0
        if mode == "flaky" and unlucky:
            return self.send_error(503)
        if mode == "signed" and url.query != "token=secret":
            return self.send_error(403)
        if not path.is_file():
            return self.send_error(404)
        size = path.stat().st_size
        wanted = mode != "whole" and re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        start, stop = (int(wanted[1]), min(int(wanted[2]) + 1, size)) if wanted else (0, size)
        self.send_response(206 if wanted else 200)
        if wanted:
            self.send_header("Content-Range", f"bytes {start}-{stop - 1}/{size}")
        self.send_header("Content-Length", stop - start)
        self.send_header("Content-Type", "application/geo+json" if name.endswith("search") else "image/tiff")
        self.send_header("ETag", f'"{path.stat().st_mtime_ns}"')
        self.end_headers()
        if self.command != "HEAD":
            with path.open("rb") as file:
                file.seek(start)
                self.wfile.write(file.read((stop - start) // (2 if mode == "dropping" and unlucky else 1)))
        return None

    do_HEAD = do_POST = do_GET


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
