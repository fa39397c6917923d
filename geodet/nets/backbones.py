"""Backbones: three stages that end at strides 8, 16 and 32."""

from torch import nn

from geodet.nets import convnext
from geodet.nets.blocks import Cbam, Conv, Csp, GhostBottleneck, PyramidPool, Shortcut
from geodet.nets.spec import YoloSpec

Stages = tuple[list[nn.Module], tuple[int, ...]]
"""The stages, and the channels that each gives."""


def _yolov5s(ghost: bool) -> Stages:
    def body(channels: int, depth: int) -> list[nn.Module]:
        if ghost:
            return [GhostBottleneck(channels, channels) for _ in range(min(depth, 2))]
        return [Csp(channels, channels, depth)]

    def down(c_in: int) -> nn.Module:
        return GhostBottleneck(c_in, 2 * c_in, stride=2) if ghost else Conv(c_in, 2 * c_in, 3, 2)

    return [
        nn.Sequential(Conv(3, 32, 6, 2), Conv(32, 64, 3, 2), *body(64, 1), down(64), *body(128, 3)),
        nn.Sequential(down(128), *body(256, 3)),
        nn.Sequential(down(256), PyramidPool(512), *body(512, 1)),
    ], (128, 256, 512)


def residual(inner_share: float = 1) -> Stages:
    """Only dense 3 x 3 convolutions and ReLU, which CPUs run near their peak in 8 bits."""

    def stage(c_in: int, c_out: int, depth: int) -> list[nn.Module]:
        layers: list[nn.Module] = [Conv(c_in, c_out, 3, 2)]
        inner = round(c_out * inner_share)
        for _ in range(depth):
            layers += [Shortcut(Conv(c_out, inner, 3), Conv(inner, c_out, 3, linear=True)), nn.ReLU()]
        return layers

    return [
        nn.Sequential(Conv(3, 16, 3, 2), Conv(16, 32, 3, 2), Conv(32, 32, 3), *stage(32, 64, 2)),
        nn.Sequential(*stage(64, 128, 3)),
        nn.Sequential(*stage(128, 192, 2), PyramidPool(192)),
    ], (64, 128, 192)


def backbone(spec: YoloSpec) -> Stages:
    if spec.backbone == "yolov5s":
        stages, channels = _yolov5s(spec.ghost)
    elif spec.backbone == "residual":
        stages, channels = residual(spec.inner_share)
    else:
        stages, channels = convnext.stages(spec.backbone)
    if spec.cbam:
        stages = [nn.Sequential(stage, Cbam(c)) for stage, c in zip(stages, channels, strict=True)]
    return stages, channels
