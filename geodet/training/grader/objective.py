"""What a chip network is trained to do."""

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as bce
from torch.nn.functional import cosine_similarity, cross_entropy

from geodet.nets.chip_network import ChipNetwork, Description
from geodet.nets.network import IGNORED
from geodet.nets.spec import DESCRIPTOR
from geodet.training.grader.batches import ChipBatch
from geodet.training.grader.buildings import NO_BUILDING

LABEL_SMOOTHING = 0.04
"""People disagree on many grades."""
PAIRED_WEIGHT = 0.5
OUTLINE_WEIGHT = 2.0
TEACHER_WEIGHT = 1.5


def _mean(losses: Tensor, counted: Tensor) -> Tensor:
    return (losses * counted).sum() / counted.sum().clamp(min=1)


def _outline_loss(description: Description, batch: ChipBatch) -> Tensor:
    """For the outline itself, and for the network's estimate of how well that fits."""
    logits = description.outline.float()
    truth = batch.outlines / 255

    def iou(mask: Tensor) -> Tensor:
        shared = (mask * truth).sum((1, 2))
        return shared / ((mask + truth).sum((1, 2)) - shared + 1e-3)

    wrong = bce(logits, truth, reduction="none").mean((1, 2)) * 2 + 1 - iou(logits.sigmoid())
    misjudged = bce(description.fit.float(), iou((logits > 0).float()), reduction="none")
    return _mean(OUTLINE_WEIGHT * wrong + misjudged, batch.exact)


class Objective(nn.Module):
    """Holds the network, and the layer that only training needs."""

    def __init__(self, network: ChipNetwork, taught: Tensor | None, class_weight: float):
        """`taught` is a teacher's features of each place; a row of zeros where it gave none."""
        super().__init__()
        self.network = network
        self._class_weight = class_weight
        self.register_buffer("taught", taught, persistent=False)
        self.adapter = None if taught is None else nn.Linear(DESCRIPTOR, taught.shape[1])

    def forward(self, batch: ChipBatch) -> Tensor:
        network = self.network
        description = network.describe(batch.pixels, batch.prompts)
        descriptor = description.descriptor
        alone = network.embed(descriptor, torch.zeros_like(descriptor))
        paired = network.embed(descriptor[batch.after], descriptor[batch.before])
        loss = self._verdict_loss(alone, batch.labels)
        loss = loss + PAIRED_WEIGHT * self._verdict_loss(paired, batch.paired_labels)
        loss = loss + _outline_loss(description, batch)
        if self.adapter:
            wanted = self.get_buffer("taught")[batch.places]
            unlike = 1 - cosine_similarity(self.adapter(descriptor).float(), wanted)
            loss = loss + TEACHER_WEIGHT * _mean(unlike, (batch.places != IGNORED) & wanted.any(1))
        return loss

    def _verdict_loss(self, embedding: Tensor, labels: Tensor) -> Tensor:
        """For whether there is a building, and for its class if there is."""
        is_building = labels != NO_BUILDING
        absent = bce(self.network.presence(embedding)[:, 0].float(), is_building.float(), reduction="none")
        logits = self.network.classes(embedding).float()
        wrong = cross_entropy(logits, labels.clamp(min=0), reduction="none", label_smoothing=LABEL_SMOOTHING)
        return _mean(absent, torch.ones_like(is_building)) + self._class_weight * _mean(wrong, is_building)
