"""The cache of compiled networks."""

import os
import shutil
import subprocess
import sys
from unittest import mock

import numpy as np
import pytest

from geodet.inference import cpu
from geodet.inference.card import DETECTOR
from geodet.inference.models import find_model

PIXELS = np.random.default_rng(0).integers(0, 255, (1, 64, 64, 3), np.uint8)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache"


def boxes_and_compilations(model="swift"):
    with mock.patch.object(cpu, "compile_graph", wraps=cpu.compile_graph) as compiling:
        network = cpu.CpuNetwork(find_model(model), DETECTOR, threads=1)
    return network({"pixels": PIXELS})["boxes"].tolist(), compiling.call_count


def test_a_shipped_network_is_compiled_once_and_again_if_its_copy_is_damaged(cache):
    boxes, _ = boxes_and_compilations()
    assert boxes_and_compilations() == (boxes, 0)
    (copy,) = cache.rglob("*.compiled")
    content = bytearray(copy.read_bytes())
    content[len(content) // 2] ^= 1
    copy.write_bytes(content)
    assert boxes_and_compilations() == (boxes, 1)
    assert boxes_and_compilations() == (boxes, 0)


def test_a_copy_that_was_compiled_for_another_cpu_is_replaced(cache):
    code = "from tests.inference.test_compiled import boxes_and_compilations as run; run()"
    subprocess.run([sys.executable, "-c", code], env=os.environ | {"ONEDNN_MAX_CPU_ISA": "SSE41"}, check=True)
    assert list(cache.rglob("*.compiled"))
    assert boxes_and_compilations()[1] == 1
    assert boxes_and_compilations()[1] == 0


def test_a_cache_that_cannot_be_written_costs_only_time(cache):
    cache.write_text("A file is in its way.")
    assert boxes_and_compilations()[1] == 1


def test_a_users_model_leaves_nothing_in_the_cache(cache, tmp_path):
    boxes_and_compilations(shutil.copytree(find_model("swift").folder, tmp_path / "mine"))
    assert not cache.exists()
