"""Finds the GPUs that geodet can use, without the cost of importing torch where there are none."""

import ctypes
import logging
import os
import subprocess
import sys
from collections.abc import Callable
from functools import cache

from geodet.errors import DeviceError
from geodet.extras import has_extra, install_command
from geodet.inference.card import ModelCard
from geodet.inference.models import Model
from geodet.inference.signature import Arrays

log = logging.getLogger(__name__)

TRIAL_SECONDS = 120
# torch counts GPUs that it cannot use: under an old driver, with no code for their chips, or when they are taken.
_TRIAL = """
import torch
for number in range(max(1, torch.cuda.device_count())):
    try:
        ones = torch.ones(1, 8, 8, 8, dtype=torch.half, device=f"cuda:{number}")
        torch.nn.functional.conv2d(ones, ones).sum().item()
        print("works", number)
    except Exception as error:
        print("fails", str(error).strip().partition("\\n")[0])
"""


def _driver() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return None


@cache
def has_gpu() -> bool:
    """Whether the driver sees one, which takes no torch to tell: it starts only if one is visible."""
    driver = _driver()
    return driver is not None and driver.cuInit(0) == 0


def cuda_devices() -> list[str]:
    """One value of CUDA_VISIBLE_DEVICES for each GPU on which torch can run."""
    return _tried_gpus()[0]


def _tried_gpus() -> tuple[list[str], str]:
    """Those that work, and why another does not."""
    if not (_driver() and has_extra("cuda")):
        return [], ""
    return _try_gpus(os.environ.get("CUDA_VISIBLE_DEVICES"))


@cache
def _try_gpus(visible: str | None) -> tuple[list[str], str]:
    """In another process, so that this one holds no GPU that a worker is to have."""
    variables = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    command = [sys.executable, "-P", "-c", _TRIAL]
    try:
        trial = subprocess.run(command, capture_output=True, errors="replace", env=variables, timeout=TRIAL_SECONDS)
    except subprocess.TimeoutExpired:
        return [], f"it did not answer in {TRIAL_SECONDS} s"
    answers = [line.partition(" ")[::2] for line in trial.stdout.splitlines()]
    numbers = [number for word, number in answers if word == "works"]
    faults = [fault for word, fault in answers if word == "fails"] or trial.stderr.strip().splitlines()[-1:]
    names = [visible.split(",")[int(number)] for number in numbers] if visible else numbers
    return names, faults[0].rstrip(".") if faults else ""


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
        raise _no_gpu()
    _mention_idle_gpu()
    return "cpu"


def require_device(device: str) -> str:
    """For a worker, whose device was chosen and tried before."""
    if device == "cuda" and not (has_gpu() and has_extra("cuda")):
        raise _no_gpu()
    return device


def open_network(model: Model[ModelCard], name: str, device: str, threads: int = 1) -> Callable[[Arrays], Arrays]:
    """One of the model's networks, as a function of a batch that is not empty. Threads may share it."""
    if device == "cuda":
        from geodet.inference.cuda import CudaNetwork

        return CudaNetwork(model, name)
    from geodet.inference.cpu import CpuNetwork

    return CpuNetwork(model, name, threads)


def _no_gpu() -> DeviceError:
    if not _driver():  # Installing torch would not help.
        return DeviceError("--device cuda", "no usable GPU was found (there is no NVIDIA driver)", "Use --device cpu")
    return DeviceError("--device cuda", f"no usable GPU was found{_fault()}", f"{_cuda_fix()}, or use --device cpu")


def _fault() -> str:
    fault = _tried_gpus()[1]
    return f" ({fault})" if fault else ""


def _cuda_fix() -> str:
    if has_extra("cuda"):
        return "Check the NVIDIA driver, and that torch is a build for CUDA"
    return f"Run {install_command('cuda')}"


@cache
def _mention_idle_gpu() -> None:
    if has_gpu():
        log.warning("This machine has a GPU that geodet cannot use%s, so it uses the CPU. %s.", _fault(), _cuda_fix())
