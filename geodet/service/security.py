"""The guard in front of every route: who may ask (Host, Origin, token), and the address that links are built on."""

import base64
import contextlib
import hmac
import secrets
from http import HTTPStatus
from urllib.parse import quote, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from geodet.hosts import is_loopback
from geodet.service.errors import error_response
from geodet.service.settings import ServiceSettings

TOKEN_PARAMETER = "access_token"  # `token` is taken by STAC's paging
PROBES = ("/health", "/ready")  # they hold no data, and an orchestrator calls them by address with no token
UPLOADS = "/uploads"  # streams to disk under a limit of its own
MAX_BODY_BYTES = 8_000_000  # room for a county's outline in a search
RESPONSE_HEADERS = {
    "x-content-type-options": "nosniff",
    "x-frame-options": "DENY",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
}


class Guard:
    def __init__(self, app: ASGIApp, settings: ServiceSettings) -> None:
        self.app = app
        self.limited = RequestBodyLimitMiddleware(app, MAX_BODY_BYTES)
        self.settings = settings
        self.token = settings.token.get_secret_value().encode() if settings.token else b""
        # The cookie's value tells nothing of the token, and its name differs between the servers of one host.
        digest = hmac.new(self.token, b"cookie", "sha256").hexdigest()
        self.cookie = f"geodet-{digest[:8]}", digest[8:]
        self.public = urlsplit(str(settings.public_url or ""))
        self.hosts = {name.lower() for name in (*settings.allowed_hosts, self.public.hostname) if name}
        # A server on a network cannot know its own names; a page that borrows one still lacks the token.
        self.any_host = not is_loopback(settings.host) and not settings.allowed_hosts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return

        host = Request(scope).headers.get("host", "")
        path = self._relocate(scope)
        added = RESPONSE_HEADERS | self._sign_in(Request(scope))

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in added.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        if path not in PROBES and (refusal := self._refusal(Request(scope), host)):
            await refusal(scope, receive, send_guarded)
        elif path.startswith(UPLOADS):
            await self.app(scope, receive, send_guarded)
        else:
            await self.limited(scope, receive, send_guarded)

    def _relocate(self, scope: Scope) -> str:
        """Make the request look as it did before any proxy. Returns its path without the proxy's prefix."""
        headers = MutableHeaders(scope=scope)
        scheme, host, prefix = (
            configured or headers.get(f"x-forwarded-{name}", "").split(",")[0].strip()
            for name, configured in zip(("proto", "host", "prefix"), self.public[:3], strict=True)
        )
        if host:
            headers["host"] = host
        if scheme in ("http", "https"):
            scope["scheme"] = scheme
        prefix = f"/{prefix.strip('/')}".rstrip("/")
        path = scope["path"]
        if f"{path}/".startswith(f"{prefix}/"):  # some proxies strip their prefix, and some do not
            path = path.removeprefix(prefix) or "/"
        scope.update(root_path=prefix, path=prefix + path)
        return path

    def _refusal(self, request: Request, host: str) -> Response | None:
        name = (host if host.endswith("]") else host.rsplit(":", 1)[0]).lower()
        if not (self.any_host or is_loopback(name) or name in self.hosts):
            return error_response(
                HTTPStatus.FORBIDDEN, f"Host `{name}` is not this server's. Add it with --allow-host."
            )
        origin = request.headers.get("origin")
        foreign = origin is not None and origin.partition("://")[2] not in (host, request.headers.get("host"))
        embedded = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if foreign or (embedded and request.headers.get("sec-fetch-dest") != "document"):
            return error_response(HTTPStatus.FORBIDDEN, "Other web pages may not use this server.")
        if self.token and not (self._has_token(request) or self._has_cookie(request)):
            ways = f"as a Bearer token, as the password of any user name, or as ?{TOKEN_PARAMETER}="
            challenge = {"www-authenticate": 'Basic realm="geodet"'}  # makes a browser ask for it
            return error_response(HTTPStatus.UNAUTHORIZED, f"Send this server's token {ways}", challenge)
        if "\0" in request.scope["path"] or b"%00" in request.scope["query_string"]:
            return error_response(HTTPStatus.BAD_REQUEST, "The address holds a NUL character.")
        return None

    def _has_token(self, request: Request) -> bool:
        return any(secrets.compare_digest(offer, self.token) for offer in _offered_tokens(request))

    def _has_cookie(self, request: Request) -> bool:
        name, value = self.cookie
        return secrets.compare_digest(request.cookies.get(name, "").encode(), value.encode())

    def _sign_in(self, request: Request) -> dict[str, str]:
        """A page whose link carries the token gets a cookie, since its scripts and tiles are asked for without it."""
        is_linked_page = TOKEN_PARAMETER in request.query_params and "text/html" in request.headers.get("accept", "")
        if not (self.token and is_linked_page and self._has_token(request)):
            return {}
        response = Response()
        path = quote(request.scope["root_path"]) or "/"
        response.set_cookie(*self.cookie, path=path, secure=request.scope["scheme"] == "https", httponly=True)
        return {"set-cookie": response.headers["set-cookie"]}


def _offered_tokens(request: Request) -> list[bytes]:
    scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    offers = [request.query_params.get(TOKEN_PARAMETER, "").encode()]
    if scheme.lower() == "bearer":
        offers.append(credentials.strip().encode("latin-1"))
    elif scheme.lower() == "basic":
        with contextlib.suppress(ValueError):
            offers.append(base64.b64decode(credentials).partition(b":")[2])
    return offers
