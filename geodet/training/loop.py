"""The one training loop: seeded, bounded in steps and time, and resumable."""

import copy
import math
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import cv2
import torch
from torch import nn

from geodet.errors import InputError
from geodet.training.crops import Batch, Crops
from geodet.training.photometry import vary
from geodet.training.recipe import Recipe

Progress = Callable[[float, float], None]
"""Called with the share of training done and the latest loss."""
M = TypeVar("M", bound=nn.Module)

CHECKPOINT = "checkpoint.pt"
CHECKPOINT_SECONDS, REPORT_SECONDS = 60, 1
WARM_UP, MAX_GRADIENT = 0.04, 10.0
GPU_LOADERS = 4
"""Processes that draw crops for a GPU. On a CPU, the network needs every core."""


def rate_factor(recipe: Recipe, done: float) -> float:
    """The share of the learning rate when `done` of the training has passed."""
    warm = min(1.0, 0.02 + done / WARM_UP)
    if recipe.optimiser == "sgd":
        return warm * 0.1 ** ((done >= 2 / 3) + (done >= 5 / 6))
    return warm * (0.01 + 0.99 * (1 + math.cos(math.pi * done)) / 2)


def _optimiser(module: nn.Module, recipe: Recipe) -> torch.optim.Optimizer:
    groups: dict[tuple[bool, bool], list[nn.Parameter]] = {}
    for name, parameter in module.named_parameters():
        groups.setdefault(("backbone." in name, parameter.ndim > 1), []).append(parameter)
    options = [
        {"params": group, "share": recipe.backbone_rate if backbone else 1, "weight_decay": recipe.weight_decay * big}
        for (backbone, big), group in groups.items()
    ]
    if recipe.optimiser == "sgd":
        return torch.optim.SGD(options, momentum=0.9)
    return torch.optim.AdamW(options, betas=(0.9, 0.99), fused=True)


def _resume(path: Path, recipe: Recipe, parts: dict[str, Any]) -> tuple[int, float]:
    """Restore `parts`, and return the steps and seconds already spent."""
    if not path.exists():
        return 0, 0.0
    saved = torch.load(path, "cpu", weights_only=True)
    if saved["recipe"] != recipe.model_dump_json():
        raise InputError(path, "was left by other settings", "Delete it to start again, or choose another --out")
    for name, part in parts.items():
        part.load_state_dict(saved[name])
    return saved["step"], saved["seconds"]


def fit(module: M, crops: Crops, out: Path, device: str, progress: Progress | None) -> tuple[M, int]:
    """Train `module`, which gives a batch's loss. Returns it with its weights averaged over late steps, and the steps."""
    recipe, gpu = crops.recipe, device == "cuda"
    torch.backends.cudnn.benchmark = True
    cv2.setNumThreads(0)
    module.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    for layer in module.modules():
        if recipe.freeze_batch_norm and isinstance(layer, nn.BatchNorm2d):
            layer.eval()
    optimiser = _optimiser(module, recipe)
    live = [x for x in module.state_dict().values() if x.is_floating_point()]
    average = nn.ParameterList(nn.Parameter(copy.deepcopy(x), requires_grad=False) for x in live)
    parts = {"module": module, "optimiser": optimiser, "average": average}
    step, seconds = _resume(out / CHECKPOINT, recipe, parts)
    loaders = min(GPU_LOADERS, os.cpu_count() or 1) * gpu
    batches = torch.utils.data.DataLoader(
        crops, None, sampler=range(step, recipe.steps), num_workers=loaders, pin_memory=gpu
    )

    clock, saved, reported = None, seconds, -math.inf
    for batch in batches:
        done = max(step / recipe.steps, seconds / 60 / (recipe.minutes or math.inf))
        if done >= 1:
            break
        for group in optimiser.param_groups:
            group["lr"] = recipe.learning_rate * group["share"] * rate_factor(recipe, done)
        torch.manual_seed(recipe.seed * 2**32 + step)
        batch = Batch(*(part.to(device, non_blocking=True) for part in batch))
        batch = batch._replace(pixels=vary(batch.pixels, recipe.augment))
        with torch.autocast(device, torch.bfloat16, enabled=gpu):
            loss = module(batch)
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(module.parameters(), MAX_GRADIENT)
        optimiser.step()
        step += 1
        torch._foreach_lerp_(list(average), live, min(1.0, 20 / step))  # Spans about the last twentieth of the steps.

        now = time.monotonic()
        seconds, clock = (
            seconds + now - (clock or now),
            now,
        )  # The clock starts after the first step, which may compile.
        if seconds - reported >= REPORT_SECONDS:
            reported = seconds
            if not loss.isfinite():
                raise InputError(recipe.name, "training diverged", "Lower `learning_rate`")
            if progress:
                progress(done, loss.item())
        if seconds - saved >= CHECKPOINT_SECONDS:
            saved, draft = seconds, out / f"{CHECKPOINT}.part"
            state = {name: part.state_dict() for name, part in parts.items()}  # type: ignore[attr-defined]
            torch.save(state | {"recipe": recipe.model_dump_json(), "step": step, "seconds": seconds}, draft)
            draft.replace(out / CHECKPOINT)
    torch._foreach_copy_(live, list(average))
    return module.eval(), step
