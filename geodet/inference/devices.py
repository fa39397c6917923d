"""Finds the GPUs that geodet can use, without the cost of importing torch where there are none."""

import ctypes
import os

from geodet.errors import DeviceError


def cuda_devices() -> list[str]:
    """One value of CUDA_VISIBLE_DEVICES for each usable GPU."""
    try:
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return []
    import torch

    count, visible = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    return visible.split(",")[:count] if visible else [str(number) for number in range(count)]


def choose_device(device: str) -> str:
    """`cpu` or `cuda`, from one of those or `auto`."""
    if device not in ("auto", "cpu", "cuda"):
        raise DeviceError(f"--device {device}", "is not a device", "Use auto, cpu or cuda")
    if device != "cpu" and cuda_devices():
        return "cuda"
    if device == "cuda":
        raise DeviceError("--device cuda", "no usable GPU was found", "Check the driver and torch, or use --device cpu")
    return "cpu"
