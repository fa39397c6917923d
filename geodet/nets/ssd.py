"""SSD300's extra layers, default boxes and MultiBox loss (Liu et al. 2016; Li et al. 2019)."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, smooth_l1_loss

from geodet.nets.geometry import cell_centres, centre, corners, iou, per_box, size
from geodet.nets.network import Head, Targets
from geodet.nets.spec import SSD_INPUT_SIZE, SsdSpec
from geodet.nets.vgg import layer, width

# (cells a side, pixels between them, channels) of conv4_3, conv7, conv8_2, conv9_2, conv10_2 and conv11_2.
MAPS = ((38, 8, 512), (19, 16, 1024), (10, 30, 512), (5, 60, 256), (3, 100, 256), (1, 300, 256))
RATIOS = (1, 2, 3, 1 / 2, 1 / 3)
# SSD's own constants.
CENTRE_VARIANCE = 0.1
SIZE_VARIANCE = 0.2
MATCH_IOU = 0.5
NEGATIVES_PER_POSITIVE = 3


def default_boxes(spec: SsdSpec) -> Tensor:
    """(n, 4) boxes in pixels, by the paper's equations 1 to 3, plus SSD's square between each scale and the next."""
    step = (spec.max_scale - spec.min_scale) / (len(MAPS) - 1)
    boxes = []
    for k, (cells, stride, _) in enumerate(MAPS):
        scale = spec.min_scale + step * k
        between = math.sqrt(scale * (scale + step))
        sizes = torch.tensor([*((scale * math.sqrt(r), scale / math.sqrt(r)) for r in RATIOS), (between, between)])
        centres = cell_centres(torch.empty(1, 1, cells, cells)) * stride
        boxes.append(corners(centres[:, None], sizes * SSD_INPUT_SIZE).reshape(-1, 4))
    return torch.cat(boxes)


class ExtraLayers(nn.Module):
    """From conv4_3 and conv5_3 to the six prediction maps."""

    def __init__(self, spec: SsdSpec):
        super().__init__()
        self.scale = nn.Parameter(torch.full((width(spec, 512), 1, 1), 20.0))
        conv6 = layer(spec, 512, 1024, padding=6, dilation=6)
        self.blocks = nn.ModuleList(
            [
                nn.Sequential(nn.MaxPool2d(3, 1, 1), conv6, layer(spec, 1024, 1024, 1)),
                nn.Sequential(layer(spec, 1024, 256, 1), layer(spec, 256, 512, stride=2)),
                nn.Sequential(layer(spec, 512, 128, 1), layer(spec, 128, 256, stride=2)),
                nn.Sequential(layer(spec, 256, 128, 1), layer(spec, 128, 256, padding=0)),
                nn.Sequential(layer(spec, 256, 128, 1), layer(spec, 128, 256, padding=0)),
            ]
        )

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        conv4, x = features
        maps = [nn.functional.normalize(conv4, dim=1, eps=1e-4) * self.scale]
        for block in self.blocks:
            x = block(x)
            maps.append(x)
        return maps


class MultiBoxHead(Head):
    """Per default box: four offsets, then the logits of background and of each class."""

    defaults: Tensor

    def __init__(self, spec: SsdSpec, classes: int):
        super().__init__()
        self.values = 5 + classes
        self.easy_negatives = spec.easy_negatives
        self.register_buffer("defaults", default_boxes(spec), persistent=False)
        outputs = (len(RATIOS) + 1) * self.values
        self.outputs = nn.ModuleList(nn.Conv2d(width(spec, c), outputs, 3, padding=1) for _, _, c in MAPS)

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        return [output(x) for output, x in zip(self.outputs, features, strict=True)]

    def _split(self, maps: list[Tensor]) -> tuple[Tensor, Tensor]:
        raw = torch.cat([per_box(x, self.values) for x in maps], 1)
        return raw[..., :4], raw[..., 4:]

    def decode(self, maps: list[Tensor]) -> tuple[Tensor, Tensor]:
        offsets, logits = self._split(maps)
        centres = centre(self.defaults) + offsets[..., :2] * CENTRE_VARIANCE * size(self.defaults)
        sizes = size(self.defaults) * (offsets[..., 2:] * SIZE_VARIANCE).exp()
        return corners(centres, sizes), logits.softmax(-1)[..., 1:]

    def loss(self, maps: list[Tensor], targets: Targets) -> Tensor:
        offsets, logits = self._split(maps)
        overlap = iou(targets.boxes[:, None], self.defaults) * (targets.labels >= 0)[:, None]
        best_for_box = (overlap == overlap.amax(1, keepdim=True)) & (overlap > 0)
        match, truth = targets.best(overlap + best_for_box)
        positive = match >= MATCH_IOU
        boxes = targets.boxes[truth]

        shift = (centre(boxes) - centre(self.defaults)) / size(self.defaults) / CENTRE_VARIANCE
        stretch = (size(boxes).clamp(min=1) / size(self.defaults)).log() / SIZE_VARIANCE
        wrong_box = smooth_l1_loss(offsets, torch.cat([shift, stretch], -1), reduction="none").sum(-1)
        labels = (targets.labels[truth] + 1) * positive
        wrong_class = cross_entropy(logits.transpose(1, 2), labels, reduction="none")

        # Hard negatives are mined over the batch, so that an image without buildings teaches too.
        negatives = (wrong_class * ~(positive | targets.ignores(centre(self.defaults)))).flatten()
        count = positive.sum().clamp(min=1)
        hardest = torch.arange(len(negatives), device=count.device) < NEGATIVES_PER_POSITIVE * count
        mined = (negatives.sort(descending=True).values * hardest).sum()
        return (((wrong_box + wrong_class) * positive).sum() + mined) / count + self.easy_negatives * negatives.mean()
