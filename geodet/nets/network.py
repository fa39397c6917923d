"""What every detection network has in common."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from geodet.nets.geometry import contains

# ImageNet's, which pretrained backbones expect.
MEAN = (123.675, 116.28, 103.53)
STD = (58.395, 57.12, 57.375)
IGNORED = -1


class Targets(NamedTuple):
    """The true boxes of a whole batch, in pixels, each with its class (or `IGNORED`) and the number of its image."""

    boxes: Tensor
    labels: Tensor
    image: Tensor
    batch: int

    def best(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """From (boxes, places) values of 0 or more, the (batch, places) largest in each image, and whose it is."""
        rows = self.image[:, None].expand_as(values)
        top = values.new_zeros(self.batch, values.shape[1]).scatter_reduce_(0, rows, values, "amax")
        numbers = torch.arange(len(values), device=values.device)[:, None] * (values == top[self.image])
        return top, numbers.new_zeros(top.shape).scatter_reduce_(0, rows, numbers, "amax")

    def ignores(self, points: Tensor) -> Tensor:
        """(batch, points): whether each point lies in an ignored box."""
        inside = (contains(self.boxes[:, None], points) & (self.labels == IGNORED)[:, None]).float()
        return inside.new_zeros(self.batch, len(points)).index_add_(0, self.image, inside) > 0


class Head(nn.Module):
    """Turns features into raw maps, and knows how to read those and how wrong they are.

    Its last convolutions are `outputs`. They give each box `first_class_row` values, then one for each class.
    """

    first_class_row = 5

    def decode(self, maps: list[Tensor]) -> tuple[Tensor, Tensor]:
        """(batch, n, 4) boxes in pixels and (batch, n, classes) scores."""
        raise NotImplementedError

    def loss(self, maps: list[Tensor], targets: Targets) -> Tensor:
        raise NotImplementedError


class Normalise(nn.Module):
    """(batch, h, w, 3) RGB from 0 to 255, of any type, to the (batch, 3, h, w) floats that a network works on."""

    mean: Tensor
    std: Tensor

    def __init__(self, mean: tuple[float, ...] = MEAN, std: tuple[float, ...] = STD):
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean).view(3, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(std).view(3, 1, 1), persistent=False)

    def forward(self, pixels: Tensor) -> Tensor:
        return (pixels.permute(0, 3, 1, 2).to(self.mean.dtype) - self.mean) / self.std


class Network(nn.Module):
    """Normalisation, backbone stages, a neck and a head. Calling it on pixels gives boxes and scores."""

    def __init__(self, stages: list[nn.Module], neck: nn.Module, head: Head):
        super().__init__()
        self.normalise = Normalise()
        self.backbone = nn.ModuleList(stages)
        self.neck = neck
        self.head = head

    def layers(self, pixels: Tensor) -> tuple[list[Tensor], list[Tensor], list[Tensor]]:
        """The outputs of the backbone, of the neck and of the head."""
        x = self.normalise(pixels)
        features = []
        for stage in self.backbone:
            x = stage(x)
            features.append(x)
        pyramid = self.neck(features)
        return features, pyramid, self.head(pyramid)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        return self.head.decode(self.layers(pixels)[2])
