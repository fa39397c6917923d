"""VGG16, and the convolutional autoencoder that pretrains it (Li et al. 2019, section 3.2.3)."""

from torch import Tensor, nn

from geodet.nets.network import Normalise
from geodet.nets.spec import SsdSpec

# (channels, convolutions) of each block; the maps halve between blocks.
BLOCKS = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))


def width(spec: SsdSpec, channels: int) -> int:
    return max(8, round(channels * spec.width))


def layer(spec: SsdSpec, c_in: int, c_out: int, size: int = 3, **options: int) -> nn.Sequential:
    """A convolution and ReLU. The channels are those of the full-size network, except for the 3 of an image."""
    c_in = c_in if c_in == 3 else width(spec, c_in)
    c_out = width(spec, c_out)
    conv = nn.Conv2d(c_in, c_out, size, **{"padding": size // 2} | options)  # type: ignore[arg-type]
    nn.init.kaiming_normal_(conv.weight, nonlinearity="relu")
    return nn.Sequential(conv, nn.BatchNorm2d(c_out) if spec.batch_norm else nn.Identity(), nn.ReLU())


def encoder(spec: SsdSpec) -> list[nn.Module]:
    """VGG16's thirteen convolutions in two stages, which end at conv4_3 and conv5_3."""
    blocks: list[nn.Module] = []
    c_in = 3
    for channels, depth in BLOCKS:
        pool = nn.MaxPool2d(2, ceil_mode=True) if blocks else nn.Identity()
        blocks.append(nn.Sequential(pool, *(layer(spec, channels if n else c_in, channels) for n in range(depth))))
        c_in = channels
    return [nn.Sequential(*blocks[:4]), blocks[4]]


class Autoencoder(nn.Module):
    """The encoder and its mirror image. Its `backbone` has the same parameter names as the SSD's."""

    def __init__(self, spec: SsdSpec):
        super().__init__()
        self.normalise = Normalise()
        self.backbone = nn.Sequential(*encoder(spec))
        layers: list[nn.Module] = []
        for (channels, depth), (c_out, _) in zip(BLOCKS[:0:-1], BLOCKS[-2::-1], strict=True):
            layers += [layer(spec, channels, channels if n else c_out) for n in reversed(range(depth))]
            layers.append(nn.Upsample(scale_factor=2))
        self.decoder = nn.Sequential(*layers, layer(spec, 64, 64), nn.Conv2d(width(spec, 64), 3, 3, padding=1))

    def forward(self, batch: tuple[Tensor, ...]) -> Tensor:
        """The mean squared error, in normalised units, of rebuilding the pixels that come first in `batch`."""
        image = self.normalise(batch[0])
        rebuilt = self.decoder(self.backbone(image))[..., : image.shape[2], : image.shape[3]]
        return nn.functional.mse_loss(rebuilt.float(), image)
