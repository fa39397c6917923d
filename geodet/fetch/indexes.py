"""Lists a folder on a web server, from the pages of links that servers make for folders."""

import re
from html.parser import HTMLParser
from urllib.parse import unquote, urljoin

from geodet.fetch import client
from geodet.hrefs import file_name

MOST_DEPTH = 8
"""A link that leads back to its own folder would otherwise never end."""
_AMAZON_BUCKET = re.compile(r"https://([^/]+?)\.s3[.\w-]*\.amazonaws\.com/([^?]*)")


class _Links(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.links: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a" and (link := dict(attrs).get("href")):
            self.links.append(link)


def as_bucket(url: str) -> str | None:
    """The s3:// form of a bucket's web address. A bucket has no index pages, but can be listed."""
    match = _AMAZON_BUCKET.fullmatch(url)
    return f"s3://{match[1]}/{unquote(match[2])}" if match else None


def list_below(folder: str, depth: int = MOST_DEPTH) -> list[str]:
    """The URL of every file that the folder's page, or the page of a folder in it, links to."""
    answer = client.fetch(client.Request(folder))
    page = _Links()
    page.feed(answer.body.decode(errors="replace"))
    files = []
    for url in sorted({urljoin(answer.url, link) for link in page.links if not re.search("[?#]", link)}):
        is_inside = unquote(url).startswith(unquote(answer.url)) and unquote(url) != unquote(answer.url)
        if not is_inside or file_name(url).startswith("."):
            continue
        if not url.endswith("/"):
            files.append(url)
        elif depth:
            files += list_below(url, depth - 1)
    return sorted(set(files))
