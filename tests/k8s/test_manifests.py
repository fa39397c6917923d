import re
from importlib.metadata import version

import jsonschema
import kubernetes_validate
import pytest
import yaml

from tests.k8s.pods import K8S, one, pods

FOLDERS = ["base", "gpu", "job"]
KUBERNETES = "1.30"


def closed(schema):
    """Kubernetes drops a custom resource's unknown fields without a word, so here they are errors."""
    if isinstance(schema, dict):
        schema = {key: closed(value) for key, value in schema.items()}
        if schema.get("type") == "object" and "properties" in schema:
            schema.setdefault("additionalProperties", False)
    return schema


@pytest.mark.parametrize("folder", FOLDERS)
def test_resources_and_the_pods_inside_them_are_valid(build, folder):
    builtin = [resource for resource in build(folder) if "dask.org" not in resource["apiVersion"]]
    inside = [
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": n}, "spec": s} for n, s in pods(build(folder)).items()
    ]
    assert builtin and inside
    for resource in builtin + inside:
        kubernetes_validate.validate(resource, KUBERNETES, strict=True)


@pytest.mark.parametrize("folder", ["base", "gpu"])
@pytest.mark.parametrize("kind", ["DaskCluster", "DaskAutoscaler"])
def test_dask_resources_fit_the_operators_schemas(build, data, folder, kind):
    definition = yaml.load(
        (data.parent / f"schemas/dask-kubernetes/{kind.lower()}.yaml").read_bytes(), yaml.CSafeLoader
    )
    schema = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
    jsonschema.Draft4Validator(closed(schema)).validate(one(build(folder), kind)["spec"])


@pytest.mark.parametrize("folder", FOLDERS)
def test_every_pod_is_confined_and_runs_this_version(build, folder):
    user = int(re.search(r"^USER (\d+)", (K8S.parent / "Dockerfile").read_text(), re.MULTILINE)[1])
    for pod in pods(build(folder)).values():
        (container,) = pod["containers"]
        assert pod["securityContext"]["runAsNonRoot"] and pod["securityContext"]["runAsUser"] == user
        assert container["securityContext"]["readOnlyRootFilesystem"] and not pod["automountServiceAccountToken"]
        assert {"cpu", "memory"} <= container["resources"]["limits"].keys()
        assert {mount["name"] for mount in container["volumeMounts"]} == {volume["name"] for volume in pod["volumes"]}
        assert container["image"].removesuffix("-cuda") == f"geodet:{version('geodet')}"


def test_the_gpu_overlay_changes_only_the_workers(build):
    cpu, gpu = pods(build("base")), pods(build("gpu"))
    assert [name for name in cpu if cpu[name] != gpu[name]] == ["worker"]
    (worker,) = gpu["worker"]["containers"]
    assert worker["resources"]["limits"]["nvidia.com/gpu"] == "1"
    assert [word for word in worker["args"] if "nthreads" in word] == ["--nthreads=4"]


def test_the_network_policies_open_every_port_but_the_workers_probe(build):
    policies = [resource["spec"] for resource in build("base") if resource["kind"] == "NetworkPolicy"]
    opened = {port["port"] for policy in policies for rule in policy["ingress"] for port in rule["ports"]}
    listening = {
        port["containerPort"]
        for name, pod in pods(build("base")).items()
        for port in pod["containers"][0]["ports"]
        if (name, port["name"]) != ("worker", "http")
    }
    assert opened == listening
