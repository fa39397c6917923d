"""A teacher for a chip network: the features that DINOv2 (Oquab et al. 2023) gives each building.

A few thousand labels teach a small network to tell their own events apart, and little else. Learning to give these
features too keeps in it what a new event, or a reviewer's answers, will need.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from geodet.nets.network import Normalise
from geodet.nets.spec import ChipSpec
from geodet.training.grader.buildings import Place
from geodet.training.grader.chips import plain
from geodet.training.optimisers import has_bfloat16

CHIP = ChipSpec(backbone="resnet18", side=112, margin_m=4)
"""Eight of DINOv2's patches a side, close around the building."""
PATCHES = 8
COMPONENTS = 96
BATCH = 64


@torch.no_grad()
def teach(repository: str, places: Sequence[Place], device: str) -> Tensor:
    """For each place, the principal components of its features. Repeats of a building under a box get zeros."""
    from transformers import AutoModel

    teacher = AutoModel.from_pretrained(repository).to(device).eval()
    normalise = Normalise().to(device)
    shown = [number for number, place in enumerate(places) if place.box is None]
    features = []
    for start in range(0, len(shown), BATCH):
        own = [places[number] for number in shown[start : start + BATCH]]
        chips = [plain(place, CHIP) for place in own]
        pixels = torch.from_numpy(np.stack([chip.pixels for chip in chips])).to(device)
        prompts = torch.from_numpy(np.stack([chip.masks(place)[0] for chip, place in zip(chips, own, strict=True)]))
        with torch.autocast(device, torch.bfloat16, enabled=has_bfloat16(device)):
            patches = teacher(normalise(pixels)).last_hidden_state[:, 1:].float().cpu()
        under = functional.adaptive_avg_pool2d(prompts.float() + 0.01, PATCHES).flatten(1)[..., None]
        features.append(torch.cat([(patches * under).sum(1) / under.sum(1), patches.mean(1)], 1))
    taught = torch.zeros(len(places), COMPONENTS)
    taught[shown] = _components(torch.cat(features))
    return taught


def _components(features: Tensor) -> Tensor:
    """Half whitened, so that the few largest components, which tell events apart, do not drown the rest."""
    centred = features - features.mean(0)
    variances, directions = torch.linalg.eigh(centred.T @ centred)
    return centred @ directions[:, -COMPONENTS:] / variances[-COMPONENTS:].clamp(min=1e-6) ** 0.25
