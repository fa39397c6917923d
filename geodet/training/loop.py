"""The one training loop: seeded, bounded in steps and time, and resumable."""

import io
import math
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import torch
from torch import Tensor, nn

from geodet.disk import remove_drafts, write_whole
from geodet.errors import InputError, writing
from geodet.training.optimisers import has_bfloat16, learning_rate, optimisers
from geodet.training.schedule import Schedule

Progress = Callable[[float, float], None]
"""Called with the share of training done and the latest loss."""

CHECKPOINT = "checkpoint.pt"
CHECKPOINT_SECONDS = 60
REPORT_SECONDS = 1
MAX_GRADIENT = 10.0
AVERAGED_SHARE = 0.05
"""The final weights are a moving average over about this share of the steps."""
GPU_LOADERS = 8
"""Processes that draw batches for a GPU. On a CPU, the network needs every core."""


class Batches(torch.utils.data.Dataset[Any]):
    """Item n is step n's batch, a named tuple of tensors. It depends only on the seed and n, so a run can resume."""

    recipe: Schedule


@dataclass
class _State:
    """All that a resumed run needs."""

    recipe: Schedule
    parts: list[Any]
    """Modules and optimisers."""
    step: int = 0
    seconds: float = 0

    @property
    def done(self) -> float:
        return max(self.step / self.recipe.steps, self.seconds / 60 / (self.recipe.minutes or math.inf))

    def save(self, path: Path) -> None:
        states = [part.state_dict() for part in self.parts]
        saved = io.BytesIO()
        torch.save((self.recipe.model_dump_json(), states, self.step, self.seconds), saved)
        with writing(path):  # torch itself would hide a full disk in a RuntimeError.
            write_whole(path, saved.getvalue())

    def restore(self, path: Path) -> None:
        recipe, states, self.step, self.seconds = torch.load(path, "cpu", weights_only=True)
        if recipe != self.recipe.model_dump_json():
            raise InputError(path, "was left by other settings", "Delete it to start again, or choose another --out")
        for part, state in zip(self.parts, states, strict=True):
            part.load_state_dict(state)


def _descend(loss: Tensor, module: nn.Module, steppers: list[torch.optim.Optimizer], rate: float) -> None:
    module.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(module.parameters(), MAX_GRADIENT)
    for stepper in steppers:
        for group in stepper.param_groups:
            group["lr"] = rate * group["share"]
        stepper.step()


def fit(module: nn.Module, batches: Batches, out: Path, device: str, progress: Progress | None) -> int:
    """Train `module`, which gives a batch's loss, and return the number of steps taken.

    The last checkpoint stays in `out`, for the caller to delete once its results are written.
    """
    with writing(out):
        out.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out).close()
        remove_drafts(out)
    recipe = batches.recipe
    gpu = device == "cuda"
    cv2.setNumThreads(0)  # Its threads would not survive the loaders' fork.
    module.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    for layer in module.modules():
        if recipe.freeze_batch_norm and isinstance(layer, nn.BatchNorm2d):
            layer.eval()
    steppers = optimisers(module, recipe)
    live = [x for x in module.state_dict().values() if x.is_floating_point()]
    average = [nn.Parameter(x.clone(), requires_grad=False) for x in live]
    state = _State(recipe, [module, nn.ParameterList(average), *steppers])
    if (out / CHECKPOINT).exists():
        state.restore(out / CHECKPOINT)

    steps = range(state.step, recipe.steps)
    loaders = GPU_LOADERS if gpu else 0
    clock = None
    saved = state.seconds
    reported = -math.inf
    for drawn in torch.utils.data.DataLoader(batches, None, sampler=steps, num_workers=loaders, pin_memory=gpu):
        if state.done >= 1:
            break
        torch.manual_seed(recipe.seed * 2**32 + state.step)
        batch = drawn._make(part.to(device, non_blocking=True) for part in drawn)
        with torch.autocast(device, torch.bfloat16, enabled=has_bfloat16(device)):
            loss = module(batch)
        _descend(loss, module, steppers, learning_rate(recipe, state.done))
        state.step += 1
        torch._foreach_lerp_(list(average), live, min(1.0, 1 / AVERAGED_SHARE / state.step))

        now = time.monotonic()
        state.seconds += now - (clock or now)  # The first step, which may compile, is not counted.
        clock = now
        if state.seconds - reported >= REPORT_SECONDS or state.done >= 1:
            reported = state.seconds
            if not loss.isfinite():
                raise InputError(recipe.name, "training diverged", "Lower `learning_rate`")
            if progress:
                progress(min(state.done, 1), loss.item())
        if state.seconds - saved >= CHECKPOINT_SECONDS or state.done >= 1:
            saved = state.seconds
            state.save(out / CHECKPOINT)
    torch._foreach_copy_(live, list(average))
    module.eval()
    return state.step
