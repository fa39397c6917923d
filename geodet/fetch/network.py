"""Proxies, certificates, logins and patience. They are read from GDAL's settings, so that both clients agree."""

import os
import re
from pathlib import Path
from urllib.parse import quote, urlsplit

RETRIES = 5
"""A server that fails one request in ten then loses one in a million."""
RETRY_DELAY_S = 0.1
TIMEOUT_S = 30
SLOWEST_BYTES_PER_S = 100
"""A server that sends less than this for a whole timeout has stalled."""
THREADS = 16
"""Requests made at once, since each mostly waits."""
FIX = "Check the address, your connection and your credentials"

_CA_SETTINGS = ("GDAL_CURL_CA_BUNDLE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE")
_HEADER_SETTINGS = {"GDAL_HTTP_COOKIE": "Cookie", "GDAL_HTTP_USERAGENT": "User-Agent"}


def setting(name: str) -> str | None:
    """What GDAL sees: the environment, its configuration file, or the caller's `rasterio.Env`."""
    from rasterio.env import get_gdal_config

    return get_gdal_config(name, normalize=False) or None


def is_on(value: str | None, default: bool = False) -> bool:
    """GDAL's reading of a switch."""
    if not value:
        return default
    return value.upper() not in {"NO", "FALSE", "OFF", "0"}


def timeout_s() -> int:
    value = setting("GDAL_HTTP_LOW_SPEED_TIME") or ""
    return int(value) if value.isdigit() and int(value) else TIMEOUT_S


def proxy_for(url: str) -> str | None:
    """GDAL's own settings come first, then curl's, which leave out the upper-case HTTP_PROXY."""
    from requests.utils import should_bypass_proxies

    if url.startswith("https://"):
        names = ["GDAL_HTTPS_PROXY", "GDAL_HTTP_PROXY", "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"]
    else:
        names = ["GDAL_HTTP_PROXY", "http_proxy", "all_proxy", "ALL_PROXY"]
    values = (setting(name) if name.startswith("GDAL") else os.environ.get(name) for name in names)
    proxy = next(filter(None, values), None)
    if not proxy or should_bypass_proxies(url, no_proxy=None):
        return None
    if "://" not in proxy:
        proxy = f"http://{proxy}"
    login = setting("GDAL_HTTP_PROXYUSERPWD")
    if login and "@" not in proxy:
        return proxy.replace("://", f"://{quote(login, safe=':')}@", 1)
    return proxy


def ca_bundle(for_bucket: bool) -> str | None:
    """The file of certificates that the user named, if any."""
    names = ("AWS_CA_BUNDLE", *_CA_SETTINGS) if for_bucket else _CA_SETTINGS
    for name in names:
        path = setting(name)
        # rasterio names certifi's file itself, which would hide the user's other settings.
        if path and Path(path).parent.name != "certifi":
            return path
    return None


def verification(for_bucket: bool) -> str | bool:
    if is_on(setting("GDAL_HTTP_UNSAFESSL")):
        return False
    return ca_bundle(for_bucket) or True


def client_certificate() -> str | tuple[str, str] | None:
    certificate = setting("GDAL_HTTP_SSLCERT")
    key = setting("GDAL_HTTP_SSLKEY")
    return (certificate, key) if certificate and key else certificate


def login_for(url: str) -> tuple[str, str] | None:
    """The user and password for a URL that carries none itself."""
    from requests.utils import get_netrc_auth

    if "@" in urlsplit(url).netloc:
        return None
    if login := setting("GDAL_HTTP_USERPWD"):
        user, _, password = login.partition(":")
        return user, password
    return get_netrc_auth(url) if is_on(setting("GDAL_HTTP_NETRC"), default=True) else None


def extra_headers() -> dict[str, str]:
    headers = {header: value for name, header in _HEADER_SETTINGS.items() if (value := setting(name))}
    if token := setting("GDAL_HTTP_BEARER"):
        headers["Authorization"] = f"Bearer {token}"
    lines = re.split(r"\r\n|,(?=\s*\"?[\w-]+:)", setting("GDAL_HTTP_HEADERS") or "")
    if path := setting("GDAL_HTTP_HEADER_FILE"):
        lines += Path(path).read_text().splitlines()
    for line in lines:
        name, colon, value = line.strip(' "').partition(":")
        if colon:
            headers[name] = value.strip()
    return headers


def gdal_options(for_bucket: bool) -> dict[str, str | int]:
    """The same for GDAL. What the user has set in the environment wins."""
    options: dict[str, str | int] = {
        "GDAL_HTTP_MAX_RETRY": RETRIES,
        "GDAL_HTTP_RETRY_DELAY": str(RETRY_DELAY_S),
        "GDAL_HTTP_CONNECTTIMEOUT": timeout_s(),
        "GDAL_HTTP_LOW_SPEED_TIME": timeout_s(),
        "GDAL_HTTP_LOW_SPEED_LIMIT": SLOWEST_BYTES_PER_S,
        # Or else a file's old bytes, and a failure to reach it, are remembered until the process ends.
        "CPL_VSIL_CURL_NON_CACHED": "/vsicurl/:/vsis3/:/vsigs/",
    }
    options = {name: value for name, value in options.items() if name not in os.environ}
    if bundle := ca_bundle(for_bucket):
        options["GDAL_CURL_CA_BUNDLE"] = bundle
    return options
