"""Runs the manifests' containers as local processes, changing only their addresses and mounted folders."""

import contextlib
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import httpx

from tests.service.servers import wait_for

K8S = Path(__file__).parents[2] / "k8s"


def one(resources, kind):
    (found,) = (resource for resource in resources if resource["kind"] == kind)
    return found


def pods(resources):
    """The pod specs, by the name of their container."""
    specs = []
    for resource in resources:
        if resource["kind"] == "DaskCluster":
            specs += [resource["spec"][role]["spec"] for role in ("scheduler", "worker")]
        elif resource["kind"] in ("Deployment", "Job"):
            specs.append(resource["spec"]["template"]["spec"])
    return {spec["containers"][0]["name"]: spec for spec in specs}


class Node:
    def __init__(self, resources, root):
        self.root, self.containers = root, {name: pod["containers"][0] for name, pod in pods(resources).items()}
        subprocess.run([K8S / "make-secrets.sh", root / "tls"], check=True, capture_output=True)
        self.token = (root / "tls/token").read_text()
        config = one(resources, "ConfigMap")
        self.sources = {config["metadata"]["name"]: config["data"], "geodet-api": {"GEODET_TOKEN": self.token}}
        self.scheduler_service = one(resources, "DaskCluster")["metadata"]["name"] + "-scheduler"
        numbers = [port["containerPort"] for each in self.containers.values() for port in each.get("ports", [])]
        with contextlib.ExitStack() as held:
            free = (held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in numbers)
            self.ports = dict(zip(numbers, free, strict=True))

    def url(self, name, port="http"):
        (number,) = (each["containerPort"] for each in self.containers[name]["ports"] if each["name"] == port)
        return f"http://127.0.0.1:{self.ports[number]}"

    def local(self, name, text):
        mounts = "|".join(mount["mountPath"] for mount in self.containers[name]["volumeMounts"])
        text = re.sub(rf"0\.0\.0\.0|(?<=//){self.scheduler_service}(?=:)", "127.0.0.1", text)
        text = re.sub(r"(?<=[:=])\d{4}$", lambda port: str(self.ports[int(port[0])]), text)
        return re.sub(rf"(?:^|(?<==))({mounts})", lambda path: f"{self.root}{path[0]}", text)

    def start(self, name, **options):
        container = self.containers[name]
        env = {"DASK_WORKER_NAME": "worker-1", "DASK_SCHEDULER_ADDRESS": f"tcp://{self.scheduler_service}:8786"}
        env = env if name == "worker" else {}  # What the operator adds.
        for (source,) in (entry.values() for entry in container["envFrom"]):
            env |= {} if source.get("optional") else self.sources[source["name"]]
        env |= {entry["name"]: entry["value"] for entry in container.get("env", [])}
        for mount in container["volumeMounts"]:
            Path(self.local(name, mount["mountPath"])).mkdir(exist_ok=True)
        words = container["command"] + container["args"]
        command = [self.local(name, re.sub(r"\$\((\w+)\)", lambda key: env[key[1]], word)) for word in words]
        env = os.environ | {key: self.local(name, value) for key, value in env.items()}
        return subprocess.Popen([sys.executable, "-m", *command], env=env, cwd=self.root / "tmp", **options)

    @contextlib.contextmanager
    def running(self, *names):
        """Start containers, and wait until all their probes pass."""
        with contextlib.ExitStack() as stack:
            processes = {name: stack.enter_context(self.start(name)) for name in names}
            for process in processes.values():
                stack.callback(process.kill)
            for name, process in processes.items():
                wait_for(lambda name=name, process=process: self._probes_pass(name, process), name)
            yield

    def _probes_pass(self, name, process):
        assert process.poll() is None, f"{name} has stopped"
        probes = [probe["httpGet"] for key, probe in self.containers[name].items() if key.endswith("Probe")]
        with contextlib.suppress(httpx.TransportError):
            return all(httpx.get(self.url(name, p["port"]) + p["path"], trust_env=False).is_success for p in probes)
