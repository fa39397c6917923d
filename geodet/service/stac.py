"""/stac: the runs as a STAC API, and their files."""

# stac-fastapi passes `request` among the keywords, and the client's methods name it.
# mypy: disable-error-code="override"

import json
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from fastapi import APIRouter, FastAPI, Request
from fastapi.responses import FileResponse
from pydantic import ConfigDict, model_validator
from pydantic_core import from_json
from stac_fastapi.api.app import StacApi
from stac_fastapi.api.models import ItemCollectionUri, create_get_request_model, create_post_request_model
from stac_fastapi.extensions import FieldsExtension, FilterExtension, SortExtension, TokenPaginationExtension
from stac_fastapi.extensions.filter import FilterConformanceClasses
from stac_fastapi.extensions.filter.client import BaseFiltersClient
from stac_fastapi.types.config import ApiSettings
from stac_fastapi.types.core import BaseCoreClient
from stac_fastapi.types.search import BaseSearchPostRequest

from geodet.errors import InputError, NotFoundError
from geodet.index import items
from geodet.index.live import Index
from geodet.index.selection import Query, Row
from geodet.publish.stac import Json, new_collection
from geodet.publish.whereabouts import STATE_FOLDER
from geodet.service import ogc
from geodet.service.links import GEOJSON, SCHEMA, address, link
from geodet.service.security import TOKEN_PARAMETER
from geodet.service.state import Service

PREFIX = "/stac"
DEFAULT_LIMIT = 10
MOST_COUNTED = 2000  # testing more outlines than this, only to count them, would slow the page
PARAMETERS = {
    *("collections", "ids", "bbox", "intersects", "datetime", "filter", "filter-lang", "filter-crs"),
    *("sortby", "fields", "limit", "token", "f", TOKEN_PARAMETER),
}
SIGNS = {"asc": "", "desc": "-"}
ESSENTIALS = ("type", "stac_version", "id", "collection")  # an Item keeps these when `fields` names others
# A run folder may come from anyone, so a page in it may run no script and load nothing from elsewhere.
ASSET_POLICY = "default-src 'none'; img-src 'self' data:; media-src 'self'; style-src 'unsafe-inline'"

router = APIRouter(prefix=PREFIX, tags=["STAC"])


@router.head("/collections/{collection_id}/items/{item_id}/assets/{name:path}", include_in_schema=False)
@router.get("/collections/{collection_id}/items/{item_id}/assets/{name:path}", response_class=FileResponse)
def asset(collection_id: str, item_id: str, name: str, service: Service) -> FileResponse:
    """A file of a run. Range requests work."""
    with service.index.reading() as connection:
        listed = items.item(connection, collection_id, item_id)["assets"].get(name)
    served = service.index.folder.resolve()
    folder = (served / collection_id / item_id).resolve()
    path = (folder / name).resolve() if listed else folder
    if not (path.is_relative_to(folder) and path.is_file()) or path.is_relative_to(served / STATE_FOLDER):
        raise NotFoundError(name, f"is not a file of run {item_id}", "Take the address from the Item's assets")
    return FileResponse(path, media_type=listed.get("type"), headers={"content-security-policy": ASSET_POLICY})


class Search(BaseSearchPostRequest):
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _an_object(cls, body: Any) -> Json:
        if not isinstance(body, dict):  # stac-pydantic's own checks would crash
            raise ValueError("a search is a JSON object")
        if body.get("fields", {}) is None:
            raise ValueError("`fields` is an object with `include` and `exclude`")
        if isinstance(body.get("collections"), str):  # as stac-api-validator sends it
            body = body | {"collections": [body["collections"]]}
        return from_json(json.dumps(body))  # which refuses nesting too deep to write into a `next` link


class Client(BaseCoreClient, BaseFiltersClient):
    def __init__(self, index: Index) -> None:
        super().__init__(landing_page_id="geodet")
        self.index = index

    def landing_page(self, **given: Any) -> Any:
        page = super().landing_page(**given)
        for each in self.all_collections(**given)["collections"]:
            page["links"].append(link("child", _url(given["request"], each["id"]), title=each["id"]))
        return page

    def all_collections(self, request: Request, **_: Any) -> Any:
        with self.index.reading() as connection:
            found = [_collection(request, row) for row in items.collections(connection)]
        return {"collections": found, "links": [link("root", _root(request)), link("self", request.url)]}

    def get_collection(self, collection_id: str, request: Request, **_: Any) -> Any:
        with self.index.reading() as connection:
            return _collection(request, items.collection(connection, collection_id))

    def get_queryables(self, request: Request, collection_id: str | None = None, **_: Any) -> Json:
        with self.index.reading() as connection:
            if collection_id is not None:
                items.collection(connection, collection_id)
            return items.fields(connection).schema(str(request.url.replace(query="")))

    def get_item(self, item_id: str, collection_id: str, request: Request, **_: Any) -> Any:
        with self.index.reading() as connection:
            return ogc.GeoJSON(_item(request, items.item(connection, collection_id, item_id)))

    def item_collection(self, collection_id: str, **given: Any) -> Any:
        self.get_collection(collection_id, given["request"])
        parent = link("collection", _url(given["request"], collection_id))
        return self._search(given | {"collections": [collection_id]}, more_links=[parent])

    def get_search(self, **given: Any) -> Any:
        return self._search(given)

    def post_search(self, search_request: Any, **given: Any) -> Any:
        given |= search_request.model_dump(mode="json", exclude_none=True)
        wanted = given.get("fields", {})
        given["fields"] = [*wanted.get("include", ()), *(f"-{name}" for name in wanted.get("exclude", ()))]
        given["sortby"] = [SIGNS[key["direction"]] + key["field"] for key in given.get("sortby", ())]
        body = search_request.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude_none=True)
        return self._search(given, body)

    def _search(self, given: Json, body: Json | None = None, more_links: Sequence[Json] = ()) -> ogc.GeoJSON:
        request = given["request"]
        get = given.get
        if get("bbox") and get("intersects"):
            raise InputError("bbox", "cannot be given with `intersects`", "Give one of the two")
        for name in request.query_params.keys() - PARAMETERS:  # a condition that is ignored gives a wrong answer
            raise InputError(f"`{name}`", "is not a parameter of a search", "Check its name, or use `filter`")
        ogc.check_crs(get("filter_crs"))
        conditions = ogc.filters(get("filter_expr"), get("filter_lang"))
        conditions += items.one_of("collection", get("collections")) + items.one_of("id", get("ids"))
        query = Query(get("bbox"), get("intersects"), get("datetime"), conditions)
        with self.index.reading() as connection:
            selection = items.search(connection, query, get("sortby") or ())
            rows, token = selection.page(connection, get("limit") or DEFAULT_LIMIT, get("token"))
            matched = None  # only the first page has it
            if not get("token"):
                matched = selection.count(connection, MOST_COUNTED) if token else len(rows)
        found = [_trimmed(_item(request, items.document(row)), get("fields") or ()) for row in rows]
        return ogc.feature_collection(
            found, matched, [link("root", _root(request)), *more_links, *ogc.page_links(request, token, body)]
        )


def add_stac(app: FastAPI, index: Index) -> None:
    client = Client(index)
    versions = [
        f"https://api.stacspec.org/v1.0.0/{api}#{part}"
        for api in ("item-search", "ogcapi-features")
        for part in ("sort", "fields")
    ]
    extensions = [
        FilterExtension(client=client, conformance_classes=[FilterConformanceClasses.SEARCH, *ogc.FILTER_CLASSES]),
        SortExtension(conformance_classes=versions),
        FieldsExtension(),
        TokenPaginationExtension(),
    ]
    names: Json = {"title": app.title, "description": app.description, "version": app.version, "landing_id": "geodet"}
    StacApi(
        app=app,
        router=APIRouter(prefix=PREFIX, tags=["STAC"]),
        settings=ApiSettings(_env_file=None, **{f"stac_fastapi_{key}": value for key, value in names.items()}),
        client=client,
        extensions=extensions,
        search_get_request_model=create_get_request_model(extensions),
        search_post_request_model=create_post_request_model(extensions, Search),
        items_get_request_model=create_get_request_model(extensions, ItemCollectionUri),
        middlewares=[],  # its own would let every web page in
    )
    app.include_router(router)


def _root(request: Request) -> str:
    return address(request, "stac/")


def _url(request: Request, collection: str, *more: str) -> str:
    return address(request, "stac/collections", collection, *more)


def _collection(request: Request, row: Row) -> Json:
    url = _url(request, row.id)
    links = [link("self", url), link("root", _root(request)), link("parent", _root(request))]
    links += [link("items", f"{url}/items", GEOJSON), link(ogc.QUERYABLES, f"{url}/queryables", SCHEMA)]
    return new_collection(row.id) | {"license": row.license, "extent": row.extent, "links": links}


def _item(request: Request, item: Json) -> Json:
    parent = _url(request, item["collection"])
    url = _url(request, item["collection"], "items", item["id"])
    links = [
        link("self", url, GEOJSON),
        link("root", _root(request)),
        link("parent", parent),
        link("collection", parent),
    ]
    links += [each for each in item["links"] if "://" in each["href"]]  # paths on the server mean nothing elsewhere
    assets = {name: each | {"href": f"{url}/assets/{quote(name)}"} for name, each in item["assets"].items()}
    return item | {"links": links, "assets": assets}


def _trimmed(item: Json, fields: Sequence[str]) -> Json:
    """Apply the fields extension: `name` includes and `-name` excludes, and the longer of two paths decides."""
    rules = {name.strip().lstrip("+-"): name[:1] != "-" for name in sorted(fields, key=lambda name: name[:1] != "-")}
    selective = any(rules.values())
    if selective:
        rules = dict.fromkeys(ESSENTIALS, True) | rules

    def trim(value: Json, path: str, inherited: bool) -> Json:
        kept = {}
        for key, inner in value.items():
            keep = rules.get(path + key, inherited)
            if isinstance(inner, dict) and any(name.startswith(f"{path}{key}.") for name in rules):
                inner = trim(inner, f"{path}{key}.", keep)
                keep = keep or bool(inner)
            if keep:
                kept[key] = inner
        return kept

    return trim(item, "", not selective) if rules else item
