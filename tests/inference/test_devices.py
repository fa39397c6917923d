"""The choice of device, with a stand-in for the driver, and for torch in the process that tries the GPUs."""

from types import SimpleNamespace

import pytest

from geodet.errors import DeviceError
from geodet.inference import devices
from geodet.inference.models import find_model
from geodet.pipeline import hardware
from geodet.pipeline.plan import make_plan
from geodet.settings import RunSettings
from tests.pipeline.painted import paint, save

TORCH = """
from unittest.mock import MagicMock

cuda = MagicMock(device_count=lambda: 2)
nn = half = MagicMock()

def ones(*shape, dtype, device):
    if device not in {working}:
        raise RuntimeError("The NVIDIA driver on your system is too old.\\nPlease update it.")
"""


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Gives the machine two GPUs, of which the named ones work."""

    def build(*working):
        (tmp_path / "torch.py").write_text(TORCH.format(working=working))
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6")
        monkeypatch.setattr(devices, "_driver", lambda: SimpleNamespace(cuInit=lambda flags: 0))

    cached = devices.has_gpu, devices._try_gpus, devices._mention_idle_gpu
    for function in cached:
        function.cache_clear()
    yield build
    for function in cached:
        function.cache_clear()


def test_a_gpu_that_torch_counts_but_cannot_use_is_passed_over_with_the_reason(machine, caplog):
    machine()
    assert devices.choose_device("auto") == "cpu"
    assert "(The NVIDIA driver on your system is too old), so it uses the CPU" in caplog.text
    with pytest.raises(DeviceError, match=r"--device cuda: no usable GPU.*too old"):
        devices.choose_device("cuda")


def test_torch_is_advised_only_where_there_is_a_driver_for_it(machine, monkeypatch, caplog):
    machine()
    monkeypatch.setattr(devices, "has_extra", lambda extra: False)
    assert devices.choose_device("auto") == "cpu"
    assert "so it uses the CPU. Run `pip install" in caplog.text
    with pytest.raises(DeviceError, match=r"no usable GPU.*pip install"):
        devices.choose_device("cuda")
    monkeypatch.setattr(devices, "_driver", lambda: None)
    with pytest.raises(DeviceError, match=r"there is no NVIDIA driver\)\. Use --device cpu"):
        devices.choose_device("cuda")


def test_only_the_gpus_that_work_are_used(machine):
    machine("cuda:1")
    assert devices.cuda_devices() == ["6"]


def test_only_a_large_run_goes_to_the_gpu(machine, tmp_path, monkeypatch, caplog):
    machine("cuda:0")
    settings = RunSettings(inputs=[save(tmp_path / "a.tif", paint([], 600))], workers=1)
    plan = make_plan(settings, find_model(settings.model), None, untrusted=False)
    assert hardware.device_for(plan) == "cpu"
    assert "too small" in caplog.text
    monkeypatch.setattr(hardware, "GPU_START_S", 0.01)
    assert hardware.device_for(plan) == "cuda"
