import os
import shutil
import subprocess
from functools import cache

import pytest
import yaml

from tests.k8s.pods import K8S


@pytest.fixture(scope="session")
def build():
    """Gives the resources of a folder of k8s/, as Kustomize builds them."""
    command = ["kustomize", "build"] if shutil.which("kustomize") else ["kubectl", "kustomize"]
    if not shutil.which(command[0]):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("neither kustomize nor kubectl is installed")
    return cache(lambda folder: list(yaml.safe_load_all(subprocess.check_output([*command, K8S / folder]))))
