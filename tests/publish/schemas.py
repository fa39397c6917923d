"""Validates STAC documents with no network, by the schemas that pystac installs."""

import json
import re
from importlib.resources import files

import pytest
from jsonschema import Draft7Validator
from pystac.validation.local_validator import get_local_schema_cache
from referencing import Registry, Resource
from referencing.jsonschema import DRAFT7

EXTENSION = re.compile(r"https://stac-extensions\.github\.io/([\w-]+)/(v[\d.]+)/schema\.json")
TEXT = {"type": "string"}


def _only(prefix, fields):
    """An Item whose properties with that prefix are all among `fields`."""
    properties = {
        "properties": {f"{prefix}:{name}": schema for name, schema in fields.items()},
        "patternProperties": {f"^(?!{prefix}:)": {}},
        "additionalProperties": False,
    }
    return {"properties": {"properties": properties}}


# pystac has no schema for these, so they check the fields that geodet writes.
OWN = {
    "https://stac-extensions.github.io/processing/v1.2.0/schema.json": _only(
        "processing", {"lineage": TEXT, "software": {"type": "object", "additionalProperties": TEXT}}
    ),
}
# And it has only an earlier version of this one, which knows every field that geodet writes.
EARLIER = {("mlm", "v1.5.2"): "v1.4.0"}


def _retrieve(url):
    url = url.rstrip("#")
    schema = OWN.get(url) or get_local_schema_cache().get(url)
    if schema is None:
        name, version = EXTENSION.fullmatch(url).groups()
        installed = EARLIER.get((name, version), version)
        text = (files("pystac.extensions") / "json-schema" / name / f"{installed}.json").read_text("utf-8")
        schema = json.loads(text.replace(f"/{name}/{installed}/", f"/{name}/{version}/"))
    return Resource.from_contents(schema, DRAFT7)


@pytest.fixture(scope="session")
def validate():
    """Checks a STAC file against the core schema and each extension that it declares."""

    def check(path):
        document = json.loads(path.read_bytes())
        kind = {"Feature": "item"}.get(document["type"], document["type"].lower())
        core = f"https://schemas.stacspec.org/v1.1.0/{kind}-spec/json-schema/{kind}.json"
        for url in [core, *document.get("stac_extensions", [])]:
            Draft7Validator({"$ref": url}, registry=Registry(retrieve=_retrieve)).validate(document)

    return check
