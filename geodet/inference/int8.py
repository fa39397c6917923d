"""8-bit arithmetic, for convolutions that follow a ReLU or the normalisation of pixels.

A graph only marks the roundings. The CPU runtime acts on the marks.
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.onnx.ops import symbolic

from geodet.boxes import Floats
from geodet.nets.network import Normalise

# Weights use 7 bits: with 8, CPUs without VNNI overflow, and would give other results than those with it.
WEIGHT_LEVELS = 63
CLIPPED_SHARE = 1e-5
"""The share of an activation's values that may be clipped, for finer steps among the rest."""


@torch.no_grad()
def measure_ranges(
    network: nn.Module, batches: Iterable[Tensor | Sequence[Tensor]], module: str = ""
) -> dict[str, float]:
    """The top of each ReLU's range on real inputs. `module` is the network's path, as in its signature."""
    paths: dict[nn.Module, str] = {
        part: path for path, part in network.named_modules(prefix=module) if isinstance(part, nn.ReLU)
    }
    tops = dict.fromkeys(paths.values(), 1e-3)

    def record(relu: nn.Module, _: object, x: Tensor) -> None:
        top = x.flatten().topk(1 + int(x.numel() * CLIPPED_SHARE)).values[-1]
        tops[paths[relu]] = max(tops[paths[relu]], round(top.item(), 3))

    hooks = [relu.register_forward_hook(record) for relu in paths]
    for batch in batches:
        inputs = [batch] if isinstance(batch, Tensor) else batch
        network(*inputs)
    for hook in hooks:
        hook.remove()
    return tops


class _RoundActivation(nn.Module):
    """Only for export: its operators are ONNX's, which torch does not compute."""

    step: Tensor
    zero: Tensor

    def __init__(self, low: float, high: float):
        super().__init__()
        step = (high - low) / 255
        self.register_buffer("step", torch.tensor(step))
        self.register_buffer("zero", torch.tensor(round(-low / step), dtype=torch.uint8))

    def forward(self, x: Tensor) -> Tensor:
        rounded = symbolic("QuantizeLinear", (x, self.step, self.zero), dtype=torch.uint8, shape=x.shape)
        return symbolic("DequantizeLinear", (rounded, self.step, self.zero), dtype=x.dtype, shape=x.shape)


def round_activations(network: nn.Module, ranges: Mapping[str, float], module: str = "") -> bool:
    """Round, in place, the normalised pixels and each ReLU that has a range. Returns whether any has one."""
    parts = dict(network.named_modules(prefix=module))
    roundings = {path: _RoundActivation(0, ranges[path]) for path in parts if path in ranges}
    if not roundings:
        return False
    for path, part in parts.items():
        if isinstance(part, Normalise):
            reach = part(torch.tensor([0, 255]).view(1, 1, 2, 1)).abs().max().item()
            roundings[path] = _RoundActivation(-reach * 128 / 127, reach)
    for path, rounding in roundings.items():
        network.set_submodule(path.removeprefix(module).lstrip("."), nn.Sequential(parts[path], rounding))
    return True


def weight_steps(weight: Floats) -> Floats:
    """The step to which each output channel of a convolution's weights is rounded."""
    return np.abs(weight).max((1, 2, 3)).clip(min=1e-8) / WEIGHT_LEVELS
