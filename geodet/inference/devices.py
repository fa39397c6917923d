"""Finds the GPUs that geodet can use, without the cost of importing torch where there are none."""

import ctypes
import logging
import os
from collections.abc import Callable
from functools import cache

from geodet.errors import DeviceError
from geodet.extras import has_extra, install_command
from geodet.inference.card import ModelCard
from geodet.inference.models import Model
from geodet.inference.signature import Arrays

log = logging.getLogger(__name__)


def _driver() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return None


def cuda_devices() -> list[str]:
    """One value of CUDA_VISIBLE_DEVICES for each usable GPU."""
    if not (_driver() and has_extra("cuda")):
        return []
    import torch

    count = torch.cuda.device_count()
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return visible.split(",")[:count] if visible else [str(number) for number in range(count)]


def choose_device(device: str, card: ModelCard | None = None) -> str:
    """`cpu` or `cuda`, from one of those or `auto`. With a card, one on which that model runs."""
    if device not in ("auto", "cpu", "cuda"):
        raise DeviceError(f"--device {device}", "is not a device", "Use auto, cpu or cuda")
    if card and card.imported:
        if device == "cuda":
            raise DeviceError("--device cuda", "an imported model runs on the CPU only", "Use --device cpu")
        return "cpu"
    if device == "cpu":
        return "cpu"
    if cuda_devices():
        return "cuda"
    if device == "cuda":
        raise DeviceError("--device cuda", "no usable GPU was found", f"{_cuda_fix()}, or use --device cpu")
    _mention_idle_gpu()
    return "cpu"


def open_network(model: Model[ModelCard], name: str, device: str, threads: int = 1) -> Callable[[Arrays], Arrays]:
    """One of the model's networks, as a function of a batch that is not empty. Threads may share it."""
    if device == "cuda":
        from geodet.inference.cuda import CudaNetwork

        return CudaNetwork(model, name)
    from geodet.inference.cpu import CpuNetwork

    return CpuNetwork(model, name, threads)


def _cuda_fix() -> str:
    if has_extra("cuda"):
        return "Check the NVIDIA driver, and that torch is a build for CUDA"
    return f"Run {install_command('cuda')}"


@cache
def _mention_idle_gpu() -> None:
    """The driver alone says whether there is a GPU: it starts only if one is visible."""
    driver = _driver()
    if driver and driver.cuInit(0) == 0:
        log.warning("This machine has a GPU that geodet cannot use yet, so it uses the CPU. %s.", _cuda_fix())
