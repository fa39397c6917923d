"""An anchor-free head with task-aligned assignment (Feng et al. 2021).

Each cell gives the distances to its box's sides, whether there is an object, and which class it would be.
Keeping the last two apart lets a plain building of doubtful grade still be found.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as bce
from torch.nn.functional import cross_entropy

from geodet.nets.anchor_head import STRIDES
from geodet.nets.blocks import conv3
from geodet.nets.geometry import cell_centres, centre, complete_iou, contains, corners, iou, per_box, size
from geodet.nets.network import Head, Network, Targets

CELLS_PER_BOX = 10
BOX_WEIGHT = 2.5
MIN_SIDE = 12
"""Smaller boxes draw their cells from a square of this many pixels, or some would hold no cell centre."""


class Guess(NamedTuple):
    """Per cell: a box, and the logits of there being an object and of its class."""

    points: Tensor
    boxes: Tensor
    presence: Tensor
    classes: Tensor


class PointHead(Head):
    first_class_row = 0

    def __init__(self, channels: tuple[int, ...], classes: int, separable: bool, inner_share: float):
        super().__init__()
        self.values = 5 + classes
        self.where = nn.ModuleList()
        self.what = nn.ModuleList()
        self.outputs = nn.ModuleList()
        for width in channels:
            inner = round(width * inner_share)
            self.where.append(nn.Sequential(conv3(width, inner, 1, separable), nn.Conv2d(inner, 5, 1)))
            self.what.append(conv3(width, inner, 1, separable))
            self.outputs.append(nn.Conv2d(inner, classes, 1))
        for where in self.where:
            where.get_parameter("1.bias").data[:] = torch.tensor([1, 1, 1, 1, -4.5])  # Small boxes, and rare.

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        levels = zip(self.where, self.what, self.outputs, features, strict=True)
        return [torch.cat([where(x), output(what(x))], 1) for where, what, output, x in levels]

    def guess(self, maps: list[Tensor]) -> Guess:
        levels = [(per_box(x, self.values), cell_centres(x), stride) for x, stride in zip(maps, STRIDES, strict=True)]
        points = torch.cat([cells * stride for _, cells, stride in levels])
        reach = torch.cat([raw[..., :4].clamp(max=5).exp() * stride for raw, _, stride in levels], 1)
        logits = torch.cat([raw[..., 4:] for raw, _, _ in levels], 1)
        boxes = torch.cat([points - reach[..., :2], points + reach[..., 2:]], -1)
        return Guess(points, boxes, logits[..., 0], logits[..., 1:])

    def decode(self, maps: list[Tensor]) -> tuple[Tensor, Tensor]:
        guess = self.guess(maps)
        return guess.boxes, guess.presence.sigmoid()[..., None] * guess.classes.softmax(-1)

    def loss(self, maps: list[Tensor], targets: Targets) -> Tensor:
        guess = self.guess(maps)
        truth, quality = _assign(guess, targets)
        classes = nn.functional.one_hot(targets.labels.clamp(min=0), self.values - 5).float()[truth]
        return _loss(guess, quality, targets.boxes[truth], classes, (quality > 0) | ~targets.ignores(guess.points))

    def imitation_loss(self, maps: list[Tensor], teacher_maps: list[Tensor]) -> Tensor:
        """The same loss, with a teacher's guesses in place of the truth."""
        taught = self.guess(teacher_maps)
        return _loss(self.guess(maps), taught.presence.sigmoid(), taught.boxes, taught.classes.softmax(-1), None)


class MirroredNetwork(Network):
    """Detects from the mean of a `PointHead`'s maps for the image and for its mirror image. It trains as usual."""

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        maps = []
        for plain, mirrored in zip(self.layers(pixels)[2], self.layers(pixels.flip(2))[2], strict=True):
            x = mirrored.flip(3)
            maps.append(
                (plain + torch.cat([x[:, 2:3], x[:, 1:2], x[:, :1], x[:, 3:]], 1)) / 2
            )  # Left swaps with right.
        return self.head.decode(maps)


@torch.no_grad()
def _assign(guess: Guess, targets: Targets) -> tuple[Tensor, Tensor]:
    """For each cell, the true box that it answers for and the score that it should give (0 for background)."""
    reach = corners(centre(targets.boxes), size(targets.boxes).clamp(min=MIN_SIDE))
    inside = contains(reach[:, None], guess.points) & (targets.labels >= 0)[:, None]
    overlap = iou(targets.boxes[:, None], guess.boxes[targets.image]) * inside
    fitness = guess.presence.sigmoid().sqrt()[targets.image] * overlap**6
    overlap = overlap * (fitness >= fitness.topk(CELLS_PER_BOX).values[:, -1:])
    fitness = fitness * (overlap > 0) * (overlap == targets.best(overlap)[0][targets.image])
    quality, truth = targets.best(fitness / (fitness.amax(1, keepdim=True) + 1e-30) * overlap.amax(1, keepdim=True))
    return truth, quality


def _loss(guess: Guess, quality: Tensor, boxes: Tensor, classes: Tensor, counted: Tensor | None) -> Tensor:
    presence = bce(guess.presence, quality, None if counted is None else counted.float(), reduction="sum")
    wrong_box = 1 - complete_iou(guess.boxes, boxes)
    wrong_class = cross_entropy(guess.classes.transpose(1, 2), classes.transpose(1, 2), reduction="none")
    return (presence + (quality * (BOX_WEIGHT * wrong_box + wrong_class)).sum()) / (quality.sum() + 1)
