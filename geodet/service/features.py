"""/features: each collection's buildings as OGC API Features, and as files."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import fastapi
from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse, JSONResponse
from geopandas import GeoDataFrame
from pydantic import BaseModel, ConfigDict, Field
from stac_fastapi.types.conformance import OAFConformanceClasses
from starlette.background import BackgroundTask

from geodet.database import state_folder
from geodet.errors import InputError
from geodet.event.schemes import NAMES, scheme_named
from geodet.index.buildings import TIMES, LiveLayer, layer, layers
from geodet.index.selection import MAX_LIMIT, Query
from geodet.publish.formats import FORMATS, MEDIA_TYPES, write_features
from geodet.publish.stac import Json
from geodet.publish.tree import explained_writes
from geodet.publish.whereabouts import STATE_FOLDER
from geodet.service import ogc
from geodet.service.field_types import xml_schema
from geodet.service.links import GEOJSON, SCHEMA, address, link
from geodet.service.security import TOKEN_PARAMETER
from geodet.service.state import Service
from geodet.vectors.columns import free_names

Format = Literal["geojson", "gpkg", "parquet", "csv", "kml", "shp"]
OPENAPI = "application/vnd.oai.openapi+json;version=3.0"
XML = "application/xml"
DEFAULT_LIMIT = 1000  # a GIS that sets no page size then needs few requests

router = APIRouter(prefix="/features", tags=["Features"])


class Question(BaseModel):
    """Any other parameter names a property and its value, as in `class=damaged,destroyed`."""

    model_config = ConfigDict(extra="allow")

    bbox: str | None = Field(None, description="west,south,east,north in degrees")
    datetime: str | None = Field(None, description="When the imagery was captured: a time, a date, or START/END")
    filter: str | None = Field(None, description="CQL2, such as `class = 'destroyed' AND score >= 0.5`")
    filter_lang: Literal["cql2-text", "cql2-json"] = Field("cql2-text", alias="filter-lang")
    filter_crs: str | None = Field(None, alias="filter-crs")
    bbox_crs: str | None = Field(None, alias="bbox-crs")
    crs: str | None = None

    def query(self, buildings: LiveLayer, request: Request) -> Query:
        ogc.check_crs(self.crs, self.bbox_crs, self.filter_crs)
        conditions = ogc.filters(self.filter, self.filter_lang)
        ours = {TOKEN_PARAMETER, *(field.alias or name for name, field in type(self).model_fields.items())}
        for name in request.query_params.keys() - ours:
            options = _values(name, request.query_params.getlist(name), buildings.fields.value(name).kind)
            conditions.append({"op": "in", "args": [{"property": name}, options]})
        return Query(self.bbox, None, self.datetime, conditions)


class Page(Question):
    limit: int = Field(DEFAULT_LIMIT, ge=1, json_schema_extra={"maximum": MAX_LIMIT})
    token: str | None = Field(None, description="From a `next` link")
    f: Literal["json", "geojson"] = "json"


class Download(Question):
    f: Format = Field("gpkg", description="`shp` is a zipped shapefile")
    scheme: str | None = Field(None, description=f"Adds an agency's terms, which are indicative: {', '.join(NAMES)}")


class Count(BaseModel):
    rows: int


@router.get("/", include_in_schema=False)
@router.get("")
def landing(request: Request) -> Json:
    root = _url(request)
    links = [link("self", root), link("conformance", f"{root}/conformance"), link("data", f"{root}/collections")]
    links.append(link("service-desc", request.url_for("openapi"), OPENAPI))
    links.append(link("service-doc", request.url_for("swagger_ui_html"), "text/html"))
    return {"title": "geodet", "description": "The buildings of each collection", "links": links}


@router.get("/conformance")
def conformance() -> Json:
    return {"conformsTo": [*OAFConformanceClasses, *ogc.FILTER_CLASSES]}


@router.get("/collections")
def collections(request: Request, service: Service) -> Json:
    with service.index.reading() as connection:
        found = [_describe(request, each, service) for each in layers(connection)]
    links = [link("self", _url(request, "collections"))]
    # A collection whose runs are all damaged has no layer to name them.
    return {"collections": found, "links": links, "geodet:unreadable_runs": service.index.problems}


@router.get("/collections/{collection_id}")
def collection(collection_id: str, request: Request, service: Service) -> Json:
    """A layer's extent, its counts by class, and any of its runs that could not be read."""
    with service.index.reading() as connection:
        return _describe(request, layer(connection, collection_id), service)


@router.get("/collections/{collection_id}/queryables")
def queryables(collection_id: str, request: Request, service: Service) -> JSONResponse:
    with service.index.reading() as connection:
        fields = layer(connection, collection_id).fields
    return JSONResponse(fields.schema(_url(request, "collections", collection_id, "queryables")), media_type=SCHEMA)


@router.get("/collections/{collection_id}/schema.xsd", response_class=Response, responses={200: {"content": {XML: {}}}})
def field_types(collection_id: str, service: Service) -> Response:
    """The type of each property, for GDAL, which would otherwise guess from the first page."""
    with service.index.reading() as connection:
        buildings = layer(connection, collection_id)
        first, _ = buildings.select(connection, Query()).page(connection, 1, None)
    kinds = dict(buildings.kinds)
    kinds |= dict.fromkeys(TIMES, "time")
    # Where the first feature has no property `id`, GDAL makes a text field of that name, and would then have two.
    if any(feature["properties"].get("id") is None for feature in buildings.features(first)):
        kinds.pop("id", None)
    return Response(xml_schema(kinds), media_type=XML)


@router.get("/collections/{collection_id}/items", response_class=ogc.GeoJSON)
def items(
    collection_id: str, page: Annotated[Page, fastapi.Query()], request: Request, service: Service
) -> ogc.GeoJSON:
    """Buildings. Any further parameter names a property and its values, as in `class=damaged,destroyed`."""
    with service.index.reading() as connection:
        buildings = layer(connection, collection_id)
        query = page.query(buildings, request)
        selection = buildings.select(connection, query)
        rows, token = selection.page(connection, page.limit, page.token)
        matched = None
        if query == Query(filters=[]):
            matched = buildings.size
        elif not page.token:
            matched = selection.count(connection) if token else len(rows)
    return ogc.feature_collection(buildings.features(rows), matched, ogc.page_links(request, token))


@router.get("/collections/{collection_id}/removed", response_class=ogc.GeoJSON)
def removed(
    collection_id: str, page: Annotated[Page, fastapi.Query()], request: Request, service: Service
) -> ogc.GeoJSON:
    """Damage that one scene showed and another overruled, each with its reason. It takes the filters of `items`."""
    with service.index.reading() as connection:
        buildings = layer(connection, collection_id)
        selection = buildings.select_removed(connection, page.query(buildings, request))
        rows, token = selection.page(connection, page.limit, page.token)
    return ogc.feature_collection(buildings.removals(rows), None, ogc.page_links(request, token))


@router.get("/collections/{collection_id}/items/{feature_id}", response_class=ogc.GeoJSON)
def item(collection_id: str, feature_id: str, request: Request, service: Service) -> ogc.GeoJSON:
    with service.index.reading() as connection:
        feature = layer(connection, collection_id).feature(connection, feature_id)
    links = [link("self", request.url, GEOJSON), link("collection", _url(request, "collections", collection_id))]
    return ogc.GeoJSON(feature | {"links": links})


@router.get("/collections/{collection_id}/count")
def count(collection_id: str, asked: Annotated[Download, fastapi.Query()], request: Request, service: Service) -> Count:
    """How many rows the download with these parameters would hold."""
    with service.index.reading() as connection:
        buildings = layer(connection, collection_id)
        query = asked.query(buildings, request)
        is_whole = query == Query(filters=[])
        return Count(rows=buildings.size if is_whole else buildings.select(connection, query).total(connection))


@router.get("/collections/{collection_id}/download", response_class=FileResponse)
def download(
    collection_id: str, asked: Annotated[Download, fastapi.Query()], request: Request, service: Service
) -> FileResponse:
    """Every building that matches, as one file. It takes the same filters as `items`."""
    with service.index.reading() as connection, explained_writes(Path(STATE_FOLDER)):
        buildings = layer(connection, collection_id)
        classes = buildings.classes
        pieces = buildings.pieces(connection, asked.query(buildings, request))
        if asked.scheme:
            scheme = scheme_named(asked.scheme)
            terms = scheme.terms(classes)
            pieces = (_with_terms(piece, scheme.column, terms) for piece in pieces)
        scratch = tempfile.TemporaryDirectory(prefix="download-", dir=state_folder(service.index.folder))
        path = Path(scratch.name, f"buildings{FORMATS[asked.f]}")
        write_features(path, pieces, {name: classes.colours[name] for name in classes.by_severity})
    name = f"{collection_id}{path.suffix}"
    cleanup = BackgroundTask(scratch.cleanup)
    return FileResponse(path, media_type=MEDIA_TYPES[path.suffix], filename=name, background=cleanup)


def _with_terms(piece: GeoDataFrame, column: str, terms: Mapping[str, str]) -> GeoDataFrame:
    """A footprint's own column of that name gives way."""
    piece = piece.set_axis(free_names(list(piece.columns), [column]), axis=1)
    return piece.assign(**{column: piece["class"].map(terms).astype("string")})


def _url(request: Request, *parts: str) -> str:
    return address(request, "features", *parts)


def _describe(request: Request, buildings: LiveLayer, service: Service) -> Json:
    url = _url(request, "collections", buildings.id)
    links = [
        link("self", url),
        link("items", f"{url}/items", GEOJSON),
        link(ogc.QUERYABLES, f"{url}/queryables", SCHEMA),
        link("describedby", f"{url}/schema.xsd", XML),
        link("describedBy", f"{url}/schema.xsd", XML),  # GDAL 3.6 knows only this spelling.
        link("related", f"{url}/removed", GEOJSON, title="Damage that another scene overruled"),
    ]
    links += [link("enclosure", f"{url}/download?f={f}", MEDIA_TYPES[FORMATS[f]], title=f) for f in get_args(Format)]
    damaged = {run: cause for run, cause in service.index.problems.items() if run.startswith(f"{buildings.id}/")}
    description = "Buildings graded by a model"
    if buildings.reviewed:
        description += f", of which people have reviewed {buildings.reviewed:,}"
    if damaged:
        description += f". Incomplete: {len(damaged)} run(s) or file(s) unreadable"
    return {
        "id": buildings.id,
        "title": buildings.id,
        "description": description,
        "itemType": "feature",
        "crs": [ogc.CRS84],
        "extent": buildings.extent,
        "links": links,
        "geodet:counts": buildings.counts,
        "geodet:unmatched": buildings.unmatched,
        "geodet:damage_removed": buildings.damage_removed,
        "geodet:reviewed": buildings.reviewed,
        "geodet:conflicts": buildings.conflicts,
        "geodet:classes": buildings.meanings,
        "geodet:unreadable_runs": damaged,
    }


def _values(name: str, texts: list[str], kind: str) -> list[Any]:
    """What a plain parameter stands for. Text with commas is also tried whole, as an address would need."""
    parts = [part for text in texts for part in text.split(",")]
    try:
        if kind == "boolean":
            return [{"true": True, "false": False}[part.lower()] for part in parts]
        return [float(part) for part in parts] if kind in ("integer", "number") else [*texts, *parts]
    except (ValueError, KeyError):
        raise InputError(name, f"takes a value of type {kind}", "Use `filter` for comparisons") from None
