"""The parts of OGC API Features that /stac and /features share: filters, and pages of GeoJSON."""

from typing import Any

from fastapi import Request
from fastapi.responses import JSONResponse
from pydantic_core import to_json

from geodet.errors import InputError
from geodet.publish.stac import Json
from geodet.query.cql import parse
from geodet.service.links import GEOJSON, REL, link

QUERYABLES = f"{REL}queryables"
CRS84 = "http://www.opengis.net/def/crs/OGC/1.3/CRS84"
FILTER_CLASSES = [
    *(
        f"http://www.opengis.net/spec/ogcapi-features-3/1.0/conf/{name}"
        for name in ("filter", "features-filter", "queryables")
    ),
    *(
        f"http://www.opengis.net/spec/cql2/1.0/conf/{name}"
        for name in (
            "cql2-text",
            "cql2-json",
            "basic-cql2",
            "advanced-comparison-operators",
            "case-insensitive-comparison",
            "basic-spatial-functions",
            "basic-spatial-functions-plus",
        )
    ),
]


class GeoJSON(JSONResponse):
    """Returned by a route, it skips FastAPI's own walk over every value."""

    media_type = GEOJSON

    def render(self, content: Any) -> bytes:
        return to_json(content)


def check_crs(*given: str | None) -> None:
    for crs in set(given) - {None, CRS84}:
        raise InputError(f"CRS `{crs}`", "is not supported", f"Use {CRS84}")


def filters(expression: Any, language: str | None) -> list[Any]:
    """The `filter` parameters as a list of CQL2 JSON."""
    if expression in (None, ""):
        return []
    return [parse(expression, language) if isinstance(expression, str) else expression]


def page_links(request: Request, token: str | None, body: Json | None = None) -> list[Json]:
    links = [link("self", request.url, GEOJSON)]
    if token and body is None:
        links.append(link("next", request.url.include_query_params(token=token), GEOJSON))
    elif token and body is not None:
        links.append(link("next", request.url, GEOJSON, method="POST", body=body | {"token": token}))
    return links


def feature_collection(features: list[Json], matched: int | None, links: list[Json]) -> GeoJSON:
    counts = {"numberReturned": len(features)} | ({} if matched is None else {"numberMatched": matched})
    return GeoJSON({"type": "FeatureCollection", **counts, "links": links, "features": features})
