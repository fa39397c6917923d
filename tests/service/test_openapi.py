import jsonschema
from schemathesis.specs.openapi.definitions import OPENAPI_30


def test_the_reference_is_the_openapi_3_0_that_the_landing_pages_promise(server):
    for landing in ("/features", "/stac/"):
        (link,) = [each for each in server.http.get(landing).json()["links"] if each["rel"] == "service-desc"]
        assert link["type"].endswith("version=3.0")
        answer = server.http.get(link["href"])
        assert answer.json()["openapi"].startswith("3.0.")
        jsonschema.Draft4Validator(OPENAPI_30).validate(answer.json())


def test_a_mistaken_request_gets_the_documented_status_and_body(server):
    document = server.http.get("/openapi.json").json()
    assert not any("422" in each["responses"] for path in document["paths"].values() for each in path.values())
    answer = server.http.get("/jobs?limit=0")
    assert str(answer.status_code) in document["paths"]["/jobs"]["get"]["responses"]
    jsonschema.validate(answer.json(), document["components"]["schemas"]["Problem"])
