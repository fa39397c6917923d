"""Optimisers and their learning-rate schedules."""

import math
from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

from geodet.training.schedule import Schedule

WARM_UP = 0.04
SGD_DROPS = (2 / 3, 5 / 6)
MUON_MOMENTUM = 0.95
MUON_MIN_SIDE = 16
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


def has_bfloat16(device: str) -> bool:
    """Whether the device computes in bfloat16 natively. Elsewhere it is emulated, and slower than float32."""
    return device == "cuda" or torch.cpu._is_avx512_bf16_supported()


def _orthogonal(matrices: Tensor) -> Tensor:
    """Move every singular value of (n, rows, columns) near to 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonal(matrices.mT).mT
    a, b, c = NEWTON_SCHULZ
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    x = x.bfloat16() if has_bfloat16(x.device.type) else x
    for _ in range(5):
        gram = x @ x.mT
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=b, alpha=c), x, beta=a)
    return x.float()


class Muon(torch.optim.Optimizer):
    """Orthogonalised momentum (Jordan et al. 2024), scaled to AdamW's step size. Torch's own takes no convolutions.

    Each group holds weights of one shape, which are updated together.
    """

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            weights = group["params"]
            gradients = torch.stack([weight.grad for weight in weights]).flatten(2)
            state = self.state[weights[0]]
            state["mean"] = state.get("mean", gradients).lerp(gradients, 1 - MUON_MOMENTUM)
            update = _orthogonal(gradients.lerp(state["mean"], MUON_MOMENTUM)) * 0.2 * max(gradients.shape[1:]) ** 0.5
            torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])
            torch._foreach_add_(weights, update.reshape(-1, *weights[0].shape).unbind(), alpha=-group["lr"])


def optimisers(module: nn.Module, recipe: Schedule) -> list[torch.optim.Optimizer]:
    """Each parameter group has `share`, its part of the learning rate. Only weight matrices decay."""
    plain = defaultdict(list)
    by_shape = defaultdict(list)
    for name, weight in module.named_parameters():
        share = recipe.backbone_rate if "backbone." in name else 1
        is_matrix = weight.ndim > 1
        if recipe.optimiser == "muon" and share == 1 and is_matrix and min(weight.shape[:2]) >= MUON_MIN_SIDE:
            by_shape[weight.shape].append(weight)
        else:
            decay = recipe.weight_decay if is_matrix else 0.0
            plain[share, decay].append(weight)
    groups = [{"params": group, "share": share, "weight_decay": decay} for (share, decay), group in plain.items()]
    if recipe.optimiser == "sgd":
        return [torch.optim.SGD(groups, momentum=0.9)]
    adam = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)
    shapes = [{"params": group} for group in by_shape.values()]
    return [adam, Muon(shapes, {"share": 1, "weight_decay": recipe.weight_decay})] if shapes else [adam]


def learning_rate(recipe: Schedule, done: float) -> float:
    """The rate when `done` of the training has passed."""
    rate = recipe.learning_rate * min(1.0, 0.02 + done / WARM_UP)
    if recipe.optimiser == "sgd":
        drops = [point for point in SGD_DROPS if done >= point]
        return rate * 0.1 ** len(drops)
    return rate * (0.01 + 0.99 * (1 + math.cos(math.pi * done)) / 2)
