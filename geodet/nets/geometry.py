"""Box arithmetic on tensors, for heads and losses. Boxes are (..., 4) left, top, right, bottom, and broadcast."""

import math

import torch
from torch import Tensor

EPS = 1e-7


def size(boxes: Tensor) -> Tensor:
    return boxes[..., 2:] - boxes[..., :2]


def centre(boxes: Tensor) -> Tensor:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def corners(centres: Tensor, sizes: Tensor) -> Tensor:
    return torch.cat([centres - sizes / 2, centres + sizes / 2], -1)


def _area(sides: Tensor) -> Tensor:
    return sides[..., 0] * sides[..., 1]


def iou(a: Tensor, b: Tensor) -> Tensor:
    shared = _area((torch.minimum(a[..., 2:], b[..., 2:]) - torch.maximum(a[..., :2], b[..., :2])).clamp(min=0))
    return shared / (_area(size(a)) + _area(size(b)) - shared + EPS)


def complete_iou(a: Tensor, b: Tensor) -> Tensor:
    """IoU less penalties for the distance between centres and for unlike shapes (Zheng et al. 2020)."""
    overlap = iou(a, b)
    hull = torch.maximum(a[..., 2:], b[..., 2:]) - torch.minimum(a[..., :2], b[..., :2])
    distance = (centre(a) - centre(b)).square().sum(-1) / (hull.square().sum(-1) + EPS)
    angle_a, angle_b = (torch.atan(size(x)[..., 0] / (size(x)[..., 1] + 1e-3)) for x in (a, b))
    shape = (2 / math.pi * (angle_a - angle_b)).square()
    return overlap - distance - shape * (shape / (1 - overlap + shape + EPS)).detach()


def contains(boxes: Tensor, points: Tensor) -> Tensor:
    return ((points > boxes[..., :2]) & (points < boxes[..., 2:])).all(-1)


def cell_centres(feature_map: Tensor) -> Tensor:
    """(cells, 2): x and y of each cell's centre, in cells, row by row."""
    rows, columns = (torch.arange(n, device=feature_map.device).float() + 0.5 for n in feature_map.shape[2:])
    y, x = torch.meshgrid(rows, columns, indexing="ij")
    return torch.stack([x, y], -1).reshape(-1, 2)


def per_box(feature_map: Tensor, values: int) -> Tensor:
    """(batch, boxes per cell * values, h, w) as float32 (batch, cells * boxes per cell, values)."""
    return feature_map.permute(0, 2, 3, 1).reshape(feature_map.shape[0], -1, values).float()
