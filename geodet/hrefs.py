"""An href is a path or a URL. This takes them apart, joins them, and shows them without their credentials."""

import os
import re
from pathlib import Path, PurePath
from urllib.parse import unquote, urljoin, urlsplit

from geodet.errors import InputError

BUCKET_SCHEMES = ("s3://", "gs://")
SCHEMES = ("http://", "https://", *BUCKET_SCHEMES)

# `Path` turns `s3://x` into `s3:/x`. One letter before the colon is a Windows drive.
_ANY_URL = re.compile(r"\s*[A-Za-z][A-Za-z0-9+.-]+:[/\\]|/vsi(s3|gs|az|curl)/")
_HOST_AND_PORT = re.compile(r"(\[[^]]*\]|[^:@]*)(:\d*)?")
_LOGIN_LIKE_A_PORT = re.compile(r"(?!localhost:)[\w-]+:\d*[/?#][^@]*@[\w.:-]+/")
"""As in `me:12/34@host/`, where the user would otherwise pass for a host."""
_BROKEN_URL = re.compile(r"https?:/|[^/]+:[^/]+@|[^?*]*[^/?]\?[\w-]+=")
_PATH_PARAMETER = re.compile(r";[^/;]*=[^/]*")
_LOGIN_IN_TEXT = re.compile(r"(?<=://)(?:[^/:\s@\[]*:(?!\d+[/\s])[^\n@]*@)?(?:[^/\s]*@)?")
_QUERY_IN_TEXT = re.compile(r"(://[^\s?]*)\?.*|\?(?=\S).*=.*")


def is_remote(href: str) -> bool:
    return href.startswith(SCHEMES)


def looks_like_url(text: str) -> bool:
    return bool(_ANY_URL.match(text))


def refuse_url_as_out(out: str | os.PathLike[str], where: str = "--out") -> None:
    if looks_like_url(os.fspath(out)):
        fix = "Give a folder, and then copy the catalog with `geodet publish`"
        raise InputError(where, "is a URL, and results are written on this machine", fix)


def in_bucket(href: str) -> bool:
    return href.startswith(BUCKET_SCHEMES)


def from_user(text: str) -> str:
    """The href that a user means by `text`."""
    scheme, separator, rest = text.partition("://")
    if not separator:
        return _local_path(text)
    href = f"{scheme.strip().lower()}://{rest.rstrip()}"
    if href.startswith("file://"):
        return resolve(".", href)
    if not is_remote(href):
        raise InputError(redact(href), "is a kind of URL that geodet does not read", "Use https://, s3:// or gs://")
    return href


def _local_path(text: str) -> str:
    """A URL that has lost its scheme, or a slash of it as in a `Path`, would be shown whole as a missing file."""
    path = os.path.normpath(os.path.expanduser(text))  # noqa: PTH111 (never raises)
    if _BROKEN_URL.match(text) and not os.path.exists(path):  # noqa: PTH110 (never raises)
        address = redact(f"https://{re.sub('^https?:/', '', text)}").removeprefix("https://")
        raise InputError(address, "is neither a file nor a whole URL", "Begin a URL with https://, and give it as text")
    return path


def redact(href: str) -> str:
    """One href without its login, query and fragment: a signed URL's query is a credential."""
    if href.startswith("/vsicurl?"):
        return "/vsicurl"
    scheme, separator, rest = href.partition("://")
    if not separator or href.startswith("file://"):
        return href
    rest = _without_login(rest)
    if not in_bucket(href):  # An object's key may hold any character.
        rest = re.split("[?#]", rest)[0]
        rest = _PATH_PARAMETER.sub("", rest)
    return f"{scheme}://{redact(rest)}"  # A gateway's path may hold a second URL.


def _without_login(address: str) -> str:
    """`address` is what follows `://`. A password that was pasted unescaped may hold `/`, `?`, `#` or `@`."""
    authority = re.split("[/?#]", address)[0]
    has_login = "@" in authority or not _HOST_AND_PORT.fullmatch(authority) or _LOGIN_LIKE_A_PORT.match(address)
    if not has_login or "@" not in address:
        return address
    after_login = address.partition("@")[2]
    before_query, _, query = after_login.partition("?")
    if "@" in query and "/" not in before_query:
        return "..."  # There is no telling where the password ends and the query begins.
    return before_query.rpartition("@")[2]


def redact_text(text: str) -> str:
    """A message without the credentials of any URL in it. A query may hold spaces, so the rest of its line goes too."""
    return _QUERY_IN_TEXT.sub(r"\1", _LOGIN_IN_TEXT.sub("", text))


def file_name(href: str) -> str:
    if is_remote(href) and not in_bucket(href):
        return PurePath(unquote(redact(href))).name
    return PurePath(href).name


def suffix(href: str) -> str:
    return PurePath(file_name(href)).suffix.lower()


def resolve(base: str, link: str) -> str:
    """Where a link leads from the document at `base`."""
    if link.startswith("file://"):
        link = urlsplit(link).path
    if "://" in link.partition("?")[0]:
        return link
    if not is_remote(base):
        return _resolve_local(Path(base).parent, link)
    if not in_bucket(base):
        return urljoin(base, link)
    scheme, _, path = base.partition("://")  # urljoin does not know buckets.
    bucket, _, key = path.partition("/")
    return f"{scheme}://{bucket}{os.path.normpath(PurePath('/', key).parent / unquote(link))}"


def _resolve_local(folder: Path, link: str) -> str:
    """A link should be percent-encoded, but many programs write a file's name as it is."""
    as_written = os.path.normpath(folder / link)
    if os.path.exists(as_written):  # noqa: PTH110 (never raises)
        return as_written
    return os.path.normpath(folder / unquote(link))
