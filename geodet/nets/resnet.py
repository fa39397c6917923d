"""ResNet-18 (He et al. 2016) as far as stride 16, and the ImageNet weights that timm publishes for it."""

from torch import Tensor, nn

from geodet.nets.blocks import Conv


class _Block(nn.Module):
    def __init__(self, c_in: int, c_out: int):
        super().__init__()
        stride = c_out // c_in
        self.first = Conv(c_in, c_out, 3, stride)
        self.second = Conv(c_out, c_out, 3, linear=True)
        self.shortcut = Conv(c_in, c_out, 1, stride, linear=True) if stride > 1 else nn.Identity()
        self.relu = nn.ReLU()

    def forward(self, x: Tensor) -> Tensor:
        return self.relu(self.second(self.first(x)) + self.shortcut(x))


def stages() -> tuple[list[nn.Module], tuple[int, ...]]:
    """The network in two parts that end at strides 8 and 16, and their channels."""
    stem = [Conv(3, 64, 7, 2), nn.MaxPool2d(3, 2, 1)]
    return [
        nn.Sequential(*stem, _Block(64, 64), _Block(64, 64), _Block(64, 128), _Block(128, 128)),
        nn.Sequential(_Block(128, 256), _Block(256, 256)),
    ], (128, 256)


def load_imagenet(backbone: nn.Module, weights: dict[str, Tensor]) -> None:
    def fill(layers: nn.Module, conv: str, norm: str) -> None:
        for part, name in zip(layers.children(), (conv, norm), strict=False):
            part.load_state_dict({key: weights[f"{name}.{key}"] for key in part.state_dict()})

    fill(backbone.get_submodule("0.0"), "conv1", "bn1")
    blocks = [module for module in backbone.modules() if isinstance(module, _Block)]
    for number, block in enumerate(blocks):
        name = f"layer{number // 2 + 1}.{number % 2}"
        fill(block.first, f"{name}.conv1", f"{name}.bn1")
        fill(block.second, f"{name}.conv2", f"{name}.bn2")
        fill(block.shortcut, f"{name}.downsample.0", f"{name}.downsample.1")
