"""The building blocks of YOLOv5 and LA-YOLOv5 (Liu et al. 2022)."""

import torch
from torch import Tensor, nn


class Conv(nn.Sequential):
    """Convolution, batch norm and, unless `linear`, ReLU."""

    def __init__(self, c_in: int, c_out: int, size: int = 1, stride: int = 1, groups: int = 1, linear: bool = False):
        super().__init__(
            nn.Conv2d(c_in, c_out, size, stride, (size - 1) // 2, groups=groups, bias=False),
            nn.BatchNorm2d(c_out, momentum=0.03),
            nn.Identity() if linear else nn.ReLU(),
        )


def conv3(c_in: int, c_out: int, stride: int = 1, separable: bool = False) -> nn.Module:
    """A 3 x 3 convolution, or its depthwise separable form (section 3.3.1)."""
    if separable:
        return nn.Sequential(Conv(c_in, c_in, 3, stride, groups=c_in), Conv(c_in, c_out))
    return Conv(c_in, c_out, 3, stride)


class Shortcut(nn.Sequential):
    """x + layers(x)."""

    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class Csp(nn.Module):
    """YOLOv5's cross-stage partial block: half the channels pass through `depth` bottlenecks."""

    def __init__(self, c_in: int, c_out: int, depth: int = 1, separable: bool = False):
        super().__init__()
        half = c_out // 2
        bottlenecks = (Shortcut(Conv(half, half), conv3(half, half, separable=separable)) for _ in range(depth))
        self.deep = nn.Sequential(Conv(c_in, half), *bottlenecks)
        self.shallow = Conv(c_in, half)
        self.join = Conv(c_out, c_out)

    def forward(self, x: Tensor) -> Tensor:
        return self.join(torch.cat([self.deep(x), self.shallow(x)], 1))


class PyramidPool(nn.Module):
    """YOLOv5's spatial pyramid pooling over 5, 9 and 13 cells."""

    def __init__(self, channels: int):
        super().__init__()
        self.narrow = Conv(channels, channels // 2)
        self.pool = nn.MaxPool2d(5, 1, 2)
        self.join = Conv(channels * 2, channels)

    def forward(self, x: Tensor) -> Tensor:
        levels = [self.narrow(x)]
        for _ in range(3):
            levels.append(self.pool(levels[-1]))
        return self.join(torch.cat(levels, 1))


class Ghost(nn.Module):
    """Half the channels come from a convolution, and their "ghosts" from a cheap depthwise one (Han et al. 2020)."""

    def __init__(self, c_in: int, c_out: int, linear: bool = False):
        super().__init__()
        half = c_out // 2
        self.primary = Conv(c_in, half, linear=linear)
        self.cheap = Conv(half, half, 3, groups=half, linear=linear)

    def forward(self, x: Tensor) -> Tensor:
        x = self.primary(x)
        return torch.cat([x, self.cheap(x)], 1)


class GhostBottleneck(nn.Module):
    """Two Ghost modules that widen and narrow, with a depthwise convolution between them at stride 2 (3.2.1)."""

    def __init__(self, c_in: int, c_out: int, stride: int = 1):
        super().__init__()
        hidden = 2 * c_in

        def halve(channels: int) -> nn.Module:
            return Conv(channels, channels, 3, stride, groups=channels, linear=True) if stride > 1 else nn.Identity()

        self.body = nn.Sequential(Ghost(c_in, hidden), halve(hidden), Ghost(hidden, c_out, linear=True))
        self.shortcut = nn.Sequential(halve(c_in), Conv(c_in, c_out, linear=True) if c_in != c_out else nn.Identity())

    def forward(self, x: Tensor) -> Tensor:
        return self.body(x) + self.shortcut(x)


class Cbam(nn.Module):
    """Channel attention, then spatial attention, each from a mean and a maximum (3.2.2; Woo et al. 2018)."""

    def __init__(self, channels: int):
        super().__init__()
        hidden = max(channels // 16, 8)
        self.what = nn.Sequential(nn.Conv2d(channels, hidden, 1), nn.ReLU(), nn.Conv2d(hidden, channels, 1))
        self.where = nn.Conv2d(2, 1, 7, padding=3)

    def forward(self, x: Tensor) -> Tensor:
        x = x * (self.what(x.mean((2, 3), keepdim=True)) + self.what(x.amax((2, 3), keepdim=True))).sigmoid()
        return x * self.where(torch.cat([x.mean(1, keepdim=True), x.amax(1, keepdim=True)], 1)).sigmoid()
