"""YOLOv5's head and loss: three anchor boxes per cell."""

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as bce

from geodet.nets.geometry import cell_centres, centre, complete_iou, corners, per_box, size
from geodet.nets.network import Head, Targets

STRIDES = (8, 16, 32)
# YOLOv5's published defaults: anchor sizes in pixels per level, and the weights of the loss.
ANCHORS = (((10, 13), (16, 30), (33, 23)), ((30, 61), (62, 45), (59, 119)), ((116, 90), (156, 198), (373, 326)))
BOX_WEIGHT = 0.05
CLASS_WEIGHT = 0.5 / 80
OBJECT_WEIGHTS = (4.0, 1.0, 0.4)
MAX_RATIO = 4
"""An anchor answers for a box whose sides are within this factor of its own: as far as decoding can stretch it."""


class AnchorHead(Head):
    anchors: Tensor

    def __init__(self, channels: tuple[int, ...], classes: int, anchor_scale: float):
        super().__init__()
        self.values = 5 + classes
        self.register_buffer("anchors", torch.tensor(ANCHORS) * anchor_scale, persistent=False)
        self.outputs = nn.ModuleList(nn.Conv2d(c, 3 * self.values, 1) for c in channels)
        for output in self.outputs:
            output.get_parameter("bias").data[4 :: self.values] = -5  # Nearly every cell is background.

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        return [output(x) for output, x in zip(self.outputs, features, strict=True)]

    def _level(self, level: int, feature_map: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Each anchor's raw values, decoded box, centre and size."""
        raw = per_box(feature_map, self.values)
        cells = cell_centres(feature_map)
        points = cells[:, None].expand(-1, 3, -1).reshape(-1, 2) * STRIDES[level]
        anchors = self.anchors[level].float().repeat(cells.shape[0], 1)
        shift = (2 * raw[..., :2].sigmoid() - 1) * STRIDES[level]
        stretch = (2 * raw[..., 2:4].sigmoid()) ** 2
        return raw, corners(points + shift, anchors * stretch), points, anchors

    def decode(self, maps: list[Tensor]) -> tuple[Tensor, Tensor]:
        levels = [self._level(level, feature_map) for level, feature_map in enumerate(maps)]
        raw, boxes = (torch.cat([level[part] for level in levels], 1) for part in (0, 1))
        return boxes, raw[..., 4:5].sigmoid() * raw[..., 5:].sigmoid()

    def loss(self, maps: list[Tensor], targets: Targets) -> Tensor:
        """A box is taught to the fitting anchors of its own cell and of the two nearest cells beside it."""
        total = maps[0].new_zeros((), dtype=torch.float32)
        for level, feature_map in enumerate(maps):
            raw, boxes, points, anchors = self._level(level, feature_map)
            offset = (centre(targets.boxes)[:, None] - points).abs() / STRIDES[level]
            near = (offset.amax(-1) < 1) & (offset.amin(-1) <= 0.5)
            ratio = size(targets.boxes)[:, None] / anchors
            fits = torch.maximum(ratio, 1 / ratio).amax(-1) < MAX_RATIO
            truth, anchor = (near & fits & (targets.labels >= 0)[:, None]).nonzero(as_tuple=True)
            image = targets.image[truth]
            quality = torch.zeros_like(raw[..., 4])
            if len(image):
                overlap = complete_iou(boxes[image, anchor], targets.boxes[truth])
                quality.view(-1).scatter_reduce_(0, image * len(points) + anchor, overlap.detach(), "amax")
                wanted = nn.functional.one_hot(targets.labels[truth], self.values - 5).float()
                total += BOX_WEIGHT * (1 - overlap).mean()
                total += CLASS_WEIGHT * wanted.shape[1] * bce(raw[image, anchor, 5:], wanted)
            counted = (quality > 0) | ~targets.ignores(points)
            total += OBJECT_WEIGHTS[level] * bce(raw[..., 4], quality, counted.float())
        return total * targets.batch
