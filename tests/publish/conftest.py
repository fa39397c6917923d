import json

import pytest
from jsonschema import Draft7Validator
from referencing import Registry, Resource
from referencing.jsonschema import DRAFT7


@pytest.fixture(scope="session")
def validate(data):
    """Checks a STAC file against the core schema and each extension that it declares, with no network."""

    def retrieve(url):
        text = (data.parent / "schemas" / url.split("://")[1].rstrip("#")).read_bytes()
        return Resource.from_contents(json.loads(text), DRAFT7)

    def check(path):
        document = json.loads(path.read_bytes())
        kind = {"Feature": "item"}.get(document["type"], document["type"].lower())
        core = f"https://schemas.stacspec.org/v1.1.0/{kind}-spec/json-schema/{kind}.json"
        for url in [core, *document.get("stac_extensions", [])]:
            Draft7Validator({"$ref": url}, registry=Registry(retrieve=retrieve)).validate(document)

    return check
