"""8-bit arithmetic for networks in which every convolution but the first follows a ReLU."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn.utils.parametrize import register_parametrization

from geodet.nets.network import Network

# Weights use 7 bits: with 8, CPUs without VNNI overflow, and would give other results than those with it.
WEIGHT_LEVELS = 63
CLIPPED_SHARE = 1e-5
"""The share of an activation's values that may be clipped, for finer steps among the rest."""


def _activations(network: Network) -> dict[str, nn.Module]:
    return {name: module for name, module in network.named_modules() if isinstance(module, nn.ReLU)}


@torch.no_grad()
def measure_ranges(network: Network, batches: Iterable[Tensor]) -> dict[str, float]:
    """The top of each activation's range on real pixels."""
    names = {module: name for name, module in _activations(network).items()}
    tops = dict.fromkeys(names.values(), 1e-3)

    def record(module: nn.Module, _: object, x: Tensor) -> None:
        top = x.flatten().topk(1 + int(x.numel() * CLIPPED_SHARE)).values[-1]
        tops[names[module]] = max(tops[names[module]], round(top.item(), 3))

    hooks = [module.register_forward_hook(record) for module in names]
    for pixels in batches:
        network(pixels)
    for hook in hooks:
        hook.remove()
    return tops


class _RoundActivation(nn.Module):
    def __init__(self, low: float, high: float):
        super().__init__()
        self.step = (high - low) / 255
        self.zero = round(-low / self.step)

    def forward(self, x: Tensor) -> Tensor:
        return torch.fake_quantize_per_tensor_affine(x, self.step, self.zero, 0, 255)


class _RoundWeights(nn.Module):
    def __init__(self, weight: Tensor):
        super().__init__()
        self.steps = weight.detach().abs().amax((1, 2, 3)).clamp(min=1e-8) / WEIGHT_LEVELS
        self.zeros = torch.zeros(len(weight), dtype=torch.int32)

    def forward(self, weight: Tensor) -> Tensor:
        return torch.fake_quantize_per_channel_affine(weight, self.steps, self.zeros, 0, -128, 127)


def quantise(network: Network, ranges: dict[str, float]) -> None:
    """Round weights and activations in place. An ONNX export marks the roundings, and the runtime acts on them."""
    for conv in [module for module in network.modules() if isinstance(module, nn.Conv2d)]:
        register_parametrization(conv, "weight", _RoundWeights(conv.weight))
    for name, relu in _activations(network).items():
        network.set_submodule(name, nn.Sequential(relu, _RoundActivation(0, ranges[name])))
    reach = network.normalise(torch.tensor([0, 255]).view(1, 1, 2, 1)).abs().max().item()
    network.set_submodule("normalise", nn.Sequential(network.normalise, _RoundActivation(-reach * 128 / 127, reach)))
