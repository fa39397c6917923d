"""The parts of geodet that need torch, which a plain install leaves out."""

from importlib.util import find_spec
from typing import Literal

from geodet.errors import DeviceError

Extra = Literal["train", "cuda"]
_MODULES: dict[Extra, tuple[str, ...]] = {
    "train": ("torch", "safetensors", "onnxscript"),
    "cuda": ("torch", "safetensors"),
}


def has_extra(extra: Extra) -> bool:
    return all(find_spec(module) for module in _MODULES[extra])


def install_command(extra: Extra) -> str:
    return f'`pip install "geodet[{extra}]"`'


def require_extra(extra: Extra, where: object) -> None:
    if not has_extra(extra):
        raise DeviceError(where, f"needs the `{extra}` extra, which brings torch", f"Run {install_command(extra)}")
