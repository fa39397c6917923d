"""A proxy with TLS and a prefix, as a team puts before the server."""

import contextlib
import ssl
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PREFIX = "/team/geodet"


class Proxy(BaseHTTPRequestHandler):
    """While the server's `is_down` is set, it answers as a proxy does whose upstream has stopped."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.server.asked.append(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        forwarded = {"X-Forwarded-Prefix": PREFIX, "X-Forwarded-Proto": "https"}
        address = self.server.upstream + self.path.removeprefix(PREFIX)
        request = httpx.Request(self.command, address, content=body, headers=dict(self.headers) | forwarded)
        with contextlib.suppress(OSError, httpx.TransportError):
            if self.server.is_down:
                self.send_error(502)
                return
            answer = self.server.transport.handle_request(request)  # A client would keep cookies.
            content = b"".join(answer.iter_raw())
            self.send_response_only(answer.status_code)
            for name, value in answer.headers.items():
                if name not in ("content-length", "transfer-encoding"):
                    self.send_header(name, value)
            self.send_header("Content-Length", len(content))
            self.end_headers()
            self.wfile.write(content)

    do_POST = do_DELETE = do_GET

    def log_message(self, *_):
        pass


def self_signed(path):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=127.0.0.1")
    now = datetime.now(UTC)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(private + builder.sign(key, hashes.SHA256()).public_bytes(pem))
    return path


@contextlib.contextmanager
def proxying(upstream, folder):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(self_signed(folder / "proxy.pem"))
    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy, httpx.HTTPTransport() as transport:
        proxy.socket = context.wrap_socket(proxy.socket, server_side=True, do_handshake_on_connect=False)
        proxy.handle_error = lambda *_: None  # A browser drops connections at will.
        proxy.upstream = upstream
        proxy.transport = transport
        proxy.asked = []
        proxy.is_down = False
        proxy.url = f"https://127.0.0.1:{proxy.server_port}{PREFIX}"
        threading.Thread(target=proxy.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
    assert all(path.startswith(PREFIX) for path in proxy.asked)
