"""The grader's network: from a chip and a rough outline to a class, a true outline and an embedding.

The backbone sees only pixels, so that pretrained weights fit it. The prompt, a mask of the footprint or the detected
box, joins in the neck and says which building is meant.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from geodet.nets import resnet
from geodet.nets.backbones import residual
from geodet.nets.blocks import Conv
from geodet.nets.network import Normalise
from geodet.nets.spec import DESCRIPTOR, EMBEDDING, MASK_STRIDE, ChipSpec

NECK_WIDTH = 64
_MASK_CELLS = 8 // MASK_STRIDE
"""Mask cells along one cell of the neck."""


class Description(NamedTuple):
    """What one chip shows by itself."""

    descriptor: Tensor
    outline: Tensor
    """(batch, side / MASK_STRIDE, side / MASK_STRIDE) logits."""
    fit: Tensor
    """The logit of the IoU that the outline is expected to have with the true one."""


def _mean_under(features: Tensor, mask: Tensor) -> Tensor:
    return (features * mask).sum((2, 3)) / (mask.sum((2, 3)) + 1e-3)


class ChipNetwork(nn.Module):
    def __init__(self, spec: ChipSpec, classes: int):
        super().__init__()
        stages, channels = residual() if spec.backbone == "residual" else resnet.stages()
        self.normalise = Normalise()
        self.backbone = nn.ModuleList(stages)
        self.lateral = nn.ModuleList(Conv(c, NECK_WIDTH, linear=True) for c in channels)
        self.prompt = nn.Conv2d(1, NECK_WIDTH, _MASK_CELLS, _MASK_CELLS)
        self.neck = nn.Sequential(nn.ReLU(), *(Conv(NECK_WIDTH, NECK_WIDTH, 3) for _ in range(3)))
        self.outline = nn.Conv2d(NECK_WIDTH, _MASK_CELLS**2, 1)
        pooled = 3 * NECK_WIDTH + channels[0] + channels[1] + channels[-1]
        self.describe_pooled = nn.Sequential(nn.LayerNorm(pooled), nn.Linear(pooled, DESCRIPTOR), nn.GELU())
        self.fit = nn.Linear(DESCRIPTOR, 1)
        self.alone = nn.Linear(DESCRIPTOR, EMBEDDING)
        self.change = nn.Linear(2 * DESCRIPTOR, EMBEDDING)
        self.presence = nn.Linear(EMBEDDING, 1)
        self.classes = nn.Linear(EMBEDDING, classes)

    def describe(self, pixels: Tensor, prompt: Tensor) -> Description:
        """`pixels` is (batch, side, side, 3) and `prompt` (batch, side / MASK_STRIDE, ...), both from 0 to 255."""
        x = self.normalise(pixels)
        mask = prompt[:, None].to(x.dtype) / 255
        mixed = self.prompt(mask)
        features = []
        for stage, lateral in zip(self.backbone, self.lateral, strict=True):
            x = stage(x)
            features.append(x)
            mixed = mixed + functional.interpolate(lateral(x), size=mixed.shape[2:])
        neck = self.neck(mixed)
        outline = functional.pixel_shuffle(self.outline(neck), _MASK_CELLS)

        mask_8 = functional.avg_pool2d(mask, _MASK_CELLS)
        mask_16 = functional.avg_pool2d(mask_8, 2)
        pooled = [
            _mean_under(neck, mask_8),
            (neck * mask_8).amax((2, 3)),  # One torn corner makes a roof damaged.
            neck.mean((2, 3)),
            _mean_under(features[0], mask_8),
            _mean_under(features[1], mask_16),
            features[-1].mean((2, 3)),
        ]
        descriptor = self.describe_pooled(torch.cat(pooled, 1))
        return Description(descriptor, outline[:, 0], self.fit(descriptor)[:, 0])

    def embed(self, descriptor: Tensor, before: Tensor) -> Tensor:
        """The input of the last layer. `before` is the descriptor of the before chip, or zeros where there is none."""
        has_before = before.abs().amax(1, keepdim=True) > 0
        change = self.change(torch.cat([before, (descriptor - before).abs()], 1))
        return functional.gelu(self.alone(descriptor) + change * has_before)

    def forward(self, pixels: Tensor, prompt: Tensor, before: Tensor) -> tuple[Tensor, ...]:
        """The fields of `Description`, the embedding, the logit of there being or having been a building, and the
        class logits.
        """
        description = self.describe(pixels, prompt)
        embedding = self.embed(description.descriptor, before)
        return *description, embedding, self.presence(embedding)[:, 0], self.classes(embedding)
