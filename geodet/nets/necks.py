"""Necks, which mix the backbone's three scales."""

import torch
from torch import Tensor, nn

from geodet.nets.blocks import Conv, Csp, conv3


def _up(x: Tensor) -> Tensor:
    return nn.functional.interpolate(x, scale_factor=2.0)


class Fusion(nn.Module):
    """Fast normalised fusion, sum(w x) / (sum(w) + 0.0001) with w >= 0 (Tan et al. 2020), then a convolution."""

    def __init__(self, inputs: int, channels: int, separable: bool):
        super().__init__()
        self.weights = nn.Parameter(torch.ones(inputs))
        self.conv = nn.Sequential(nn.ReLU(), conv3(channels, channels, separable=separable))

    def forward(self, first: Tensor, *others: Tensor) -> Tensor:
        weights = self.weights.relu()
        weights = weights / (weights.sum() + 1e-4)
        return self.conv(sum((weights[n] * x for n, x in enumerate(others, 1)), weights[0] * first))


class BiFpn(nn.Module):
    """Top-down, then bottom-up, with an extra edge from the middle input to the middle output (section 3.3.2)."""

    def __init__(self, channels: tuple[int, ...], width: int, separable: bool):
        super().__init__()
        self.channels = (width,) * 3
        self.lateral = nn.ModuleList(Conv(c, width) for c in channels)
        self.middle, self.out3, self.out4, self.out5 = (Fusion(n, width, separable) for n in (2, 2, 3, 2))
        self.down3, self.down4 = (conv3(width, width, 2, separable) for _ in range(2))

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        p3, p4, p5 = (lateral(x) for lateral, x in zip(self.lateral, features, strict=True))
        middle = self.middle(p4, _up(p5))
        p3 = self.out3(p3, _up(middle))
        p4 = self.out4(p4, middle, self.down3(p3))
        return [p3, p4, self.out5(p5, self.down4(p4))]


class PaNet(nn.Module):
    """YOLOv5's own neck, which concatenates scales."""

    def __init__(self, channels: tuple[int, ...], separable: bool):
        super().__init__()
        self.channels = c3, c4, c5 = channels
        self.narrow5 = Conv(c5, c4)
        self.narrow4 = Conv(c4, c3)
        self.middle, self.out3, self.out4, self.out5 = (
            Csp(2 * c_in, c_out, separable=separable) for c_in, c_out in ((c4, c4), (c3, c3), (c3, c4), (c4, c5))
        )
        self.down3 = conv3(c3, c3, 2, separable)
        self.down4 = conv3(c4, c4, 2, separable)

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        p3, p4, p5 = features
        p5 = self.narrow5(p5)
        p4 = self.narrow4(self.middle(torch.cat([p4, _up(p5)], 1)))
        p3 = self.out3(torch.cat([p3, _up(p4)], 1))
        p4 = self.out4(torch.cat([p4, self.down3(p3)], 1))
        return [p3, p4, self.out5(torch.cat([p5, self.down4(p4)], 1))]
