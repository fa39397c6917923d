"""The reference of the routes, as OpenAPI 3.0: what OGC API Features and STAC promise. FastAPI writes only 3.1."""

from functools import cache
from typing import Any

from fastapi import FastAPI

from geodet.publish.stac import Json
from geodet.service.errors import Problem
from geodet.service.links import JSON

VERSION = "3.0.3"
_NULL = {"type": "null"}
_PROBLEM = {
    "description": "The cause of the error and its fix. A request that is not valid gets 400",
    "content": {JSON: {"schema": {"$ref": "#/components/schemas/Problem"}}},
}
_NOT_IN_3_0 = ("propertyNames", "contentMediaType", "contentEncoding", "contentSchema", "patternProperties")


def describe_as_3_0(app: FastAPI) -> None:
    original = app.openapi

    @cache
    def openapi() -> Json:
        return _document(original())

    app.openapi = openapi  # type: ignore[method-assign]


def _document(document: Json) -> Json:
    schemas = document["components"]["schemas"]
    for operations in document["paths"].values():
        for operation in operations.values():
            operation["responses"].pop("422", None)  # FastAPI's own answer, which errors.py replaces
            operation["responses"] |= {"400": _PROBLEM, "default": _PROBLEM}
    for name in ("HTTPValidationError", "ValidationError"):
        schemas.pop(name, None)
    schemas["Problem"] = Problem.model_json_schema()
    components = document["components"] | {"schemas": {name: _schema(each) for name, each in schemas.items()}}
    return document | {"openapi": VERSION, "paths": _with_schemas(document["paths"]), "components": components}


def _with_schemas(node: Any) -> Any:
    """Convert every `schema` in a part of the document."""
    if isinstance(node, list):
        return [_with_schemas(each) for each in node]
    if isinstance(node, dict):
        return {key: _schema(each) if key == "schema" else _with_schemas(each) for key, each in node.items()}
    return node


def _schema(new: Json) -> Json:
    """Write a JSON Schema of 2020 in the dialect of OpenAPI 3.0."""
    old = {key: value for key, value in new.items() if key not in _NOT_IN_3_0}
    if "prefixItems" in old:
        old["items"] = {"anyOf": old.pop("prefixItems")}
    if "const" in old:
        old["enum"] = [old.pop("const")]
    if examples := old.pop("examples", None):
        old["example"] = examples[0]
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if exclusive in old:
            old |= {bound: old[exclusive], exclusive: True}
    if _NULL in old.get("anyOf", ()):
        old["anyOf"] = [choice for choice in old["anyOf"] if choice != _NULL]
        old["nullable"] = True
        if len(old["anyOf"]) == 1:
            (only,) = old.pop("anyOf")
            return _schema(only | old)
    if "$ref" in old and len(old) > 1:  # 3.0 ignores whatever stands beside a reference
        old["allOf"] = [{"$ref": old.pop("$ref")}]

    for key in old.keys() & {"anyOf", "oneOf", "allOf"}:
        old[key] = [_schema(choice) for choice in old[key]]
    for key in ("items", "additionalProperties"):
        if isinstance(old.get(key), dict):
            old[key] = _schema(old[key])
    if "properties" in old:
        old["properties"] = {name: _schema(each) for name, each in old["properties"].items()}
    return old
