"""The links that the service's JSON documents hold."""

from typing import Any

Json = dict[str, Any]
JSON, GEOJSON, SCHEMA = "application/json", "application/geo+json", "application/schema+json"


def link(rel: str, href: object, kind: str = JSON, **more: Any) -> Json:
    return {"rel": rel, "href": str(href), "type": kind, **more}
