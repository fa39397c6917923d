"""What a detector is trained to do: match the labels and, if the recipe says so, the outlines and a teacher."""

import torch
from torch import Tensor, nn

from geodet.nets.network import IGNORED, Network, Targets
from geodet.nets.point_head import PointHead
from geodet.training.crops import Batch
from geodet.training.recipe import Recipe

FEATURE_WEIGHT = 2.0
"""Of each backbone stage's squared error from the teacher's, whose variance is scaled to 1."""


@torch.no_grad()
def _channels(network: Network, side: int) -> tuple[list[int], list[int]]:
    """The channels of the backbone's and the neck's outputs."""
    features, pyramid, _ = network.eval().layers(network.normalise.mean.new_zeros(1, side, side, 3))
    return [x.shape[1] for x in features], [x.shape[1] for x in pyramid]


class Objective(nn.Module):
    """Holds the network, and the layers that only training needs."""

    def __init__(self, network: Network, teacher: Network | None, classes: int, recipe: Recipe):
        super().__init__()
        self.network = network
        self.outline_weight = recipe.outline_weight
        features, pyramid = _channels(network, recipe.crop)
        self.outlines = nn.Conv2d(pyramid[0], 1 + classes, 1)
        taught = zip(features, _channels(teacher, recipe.crop)[0], strict=True) if teacher else ()
        self.adapters = nn.ModuleList(nn.Conv2d(own, theirs, 1) for own, theirs in taught)
        for adapter in self.adapters:
            if adapter.in_channels == adapter.out_channels:  # As when the network was narrowed from its teacher.
                nn.init.dirac_(adapter.get_parameter("weight"))
        self._teachers = [teacher] if teacher else []  # A list keeps it out of the checkpoint and of train().
        self._layers = torch.compile(self._all_layers, dynamic=False) if recipe.compile else self._all_layers

    def _all_layers(self, pixels: Tensor) -> tuple[list[Tensor], Tensor, list[Tensor], Tensor]:
        """The head's maps, the outline logits, the teacher's maps, and the loss on the teacher's features."""
        features, pyramid, maps = self.network.layers(pixels)
        taught_maps: list[Tensor] = []
        loss = torch.zeros((), device=pixels.device)
        for teacher in self._teachers:
            with torch.no_grad():
                taught, _, taught_maps = teacher.layers(pixels)
            for adapter, own, theirs in zip(self.adapters, features, taught, strict=True):
                variance, mean = torch.var_mean(theirs.float(), (0, 2, 3), keepdim=True)
                wanted = (theirs - mean) * (variance + 1e-6).rsqrt()
                loss = loss + FEATURE_WEIGHT * nn.functional.mse_loss(adapter(own).float(), wanted)
        return maps, self.outlines(pyramid[0]), taught_maps, loss

    def forward(self, batch: Batch) -> Tensor:
        maps, outlines, taught_maps, loss = self._layers(batch.pixels)
        head = self.network.head
        loss = loss + head.loss(maps, Targets(batch.boxes, batch.labels, batch.image, len(batch.pixels)))
        if taught_maps and isinstance(head, PointHead):
            loss = loss + head.imitation_loss(maps, taught_maps)
        if self.outline_weight:
            wrong = nn.functional.cross_entropy(outlines, batch.outlines.long(), ignore_index=IGNORED)
            loss = loss + self.outline_weight * wrong
        return loss
