"""ConvNeXt (Liu et al. 2022), with its parameters named as in the ImageNet weights that timm publishes."""

from collections import OrderedDict

import torch
from torch import Tensor, nn

# name: (channels of the first stage, blocks per stage)
SIZES = {"convnext-atto": (40, (2, 2, 6, 2)), "convnext-tiny": (96, (3, 3, 9, 3))}
# The share of images that skip a block in training. Without it, a few hundred images are soon memorised.
DROP_PATH = 0.15


def _named(**layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(layers))


class _ChannelNorm(nn.LayerNorm):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class _Block(nn.Module):
    def __init__(self, channels: int):
        super().__init__()
        self.gamma = nn.Parameter(torch.full((channels,), 1e-6))
        self.conv_dw = nn.Conv2d(channels, channels, 7, padding=3, groups=channels)
        self.norm = nn.LayerNorm(channels, 1e-6)
        self.mlp = _named(fc1=nn.Linear(channels, 4 * channels), act=nn.GELU(), fc2=nn.Linear(4 * channels, channels))

    def forward(self, x: Tensor) -> Tensor:
        change = self.mlp(self.norm(self.conv_dw(x).permute(0, 2, 3, 1))) * self.gamma
        if self.training:
            change = change * nn.functional.dropout(torch.ones_like(change[:, :1, :1, :1]), DROP_PATH)
        return x + change.permute(0, 3, 1, 2)


def stages(name: str) -> tuple[list[nn.Module], tuple[int, ...]]:
    """The network in three parts that end at strides 8, 16 and 32, and their channels."""
    width, depths = SIZES[name]

    def stage(number: int) -> nn.Module:
        c = width * 2**number
        down = nn.Sequential(_ChannelNorm(c // 2, 1e-6), nn.Conv2d(c // 2, c, 2, 2)) if number else nn.Identity()
        return _named(downsample=down, blocks=nn.Sequential(*(_Block(c) for _ in range(depths[number]))))

    stem = nn.Sequential(nn.Conv2d(3, width, 4, 4), _ChannelNorm(width, 1e-6))
    parts: list[nn.Module] = [
        _named(stem=stem, stages=_named(**{"0": stage(0), "1": stage(1)})),
        _named(stages=_named(**{"2": stage(2)})),
        _named(stages=_named(**{"3": stage(3)})),
    ]
    return parts, (2 * width, 4 * width, 8 * width)


def load_imagenet(backbone: nn.Module, weights: dict[str, Tensor]) -> None:
    """Fill the ConvNeXt parts of `backbone`. Some checkpoints hold linear layers as 1 x 1 convolutions."""
    for part in backbone.modules():
        if hasattr(part, "stages"):
            part.load_state_dict({key: weights[key].view_as(own) for key, own in part.state_dict().items()})
