"""The links that the service's JSON documents hold."""

from typing import Any
from urllib.parse import quote

from fastapi import Request

from geodet.publish.stac import Json

REL = "http://www.opengis.net/def/rel/ogc/1.0/"
JSON = "application/json"
GEOJSON = "application/geo+json"
SCHEMA = "application/schema+json"


def address(request: Request, *parts: str) -> str:
    """The URL of a path on this server, as the client reaches it."""
    return f"{request.base_url}{quote('/'.join(parts))}"


def link(rel: str, href: object, kind: str = JSON, **more: Any) -> Json:
    return {"rel": rel, "href": str(href), "type": kind, **more}
