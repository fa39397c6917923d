"""The settings that describe a network. A card stores them, so a model is rebuilt without unpickling anything."""

from typing import Annotated, Literal

from pydantic import Field

from geodet.config import Settings

SSD_INPUT_SIZE = 300
MASK_STRIDE = 2
"""Chip pixels along one cell of a chip network's prompt and outline."""
DESCRIPTOR = 128
"""The length of a chip network's summary of one chip."""
EMBEDDING = 64
"""The length of its summary of one building, before and after."""
InnerShare = Annotated[float, Field(ge=0.25, le=1)]
"""The width inside the `residual` backbone's blocks, and inside the `points` head, as a share of that around them."""


class YoloSpec(Settings):
    """The defaults are LA-YOLOv5; with `ghost`, `cbam`, `bifpn` and `separable` off it is YOLOv5s."""

    kind: Literal["yolo"] = "yolo"
    backbone: Literal["yolov5s", "residual", "convnext-atto", "convnext-tiny"] = "yolov5s"
    ghost: bool = True
    """Ghost bottlenecks in the `yolov5s` backbone."""
    cbam: bool = True
    bifpn: bool = True
    separable: bool = True
    neck_width: int = Field(96, gt=0, le=1024)
    """Channels of the BiFPN."""
    head: Literal["anchors", "points"] = "anchors"
    inner_share: InnerShare = 1
    mirror: bool = False
    """With the `points` head: look at the mirror image too and average, for twice the time."""
    anchor_scale: float = Field(1.0, gt=0)
    """Multiplies YOLOv5's anchors, which were fitted to everyday photos."""

    def padded(self, side: int) -> int:
        """The side to which an image's side is padded: a multiple of the coarsest stride."""
        return -(-side // 32) * 32


class SsdSpec(Settings):
    """The defaults are the paper's SSD300."""

    kind: Literal["ssd"] = "ssd"
    width: float = Field(1.0, gt=0, le=2)
    batch_norm: bool = False
    min_scale: float = Field(0.2, gt=0)
    max_scale: float = Field(0.95, gt=0)
    easy_negatives: float = Field(0.0, ge=0)
    """The weight of the mean loss over all background boxes. With hard ones alone, a new network stalls for long."""

    def padded(self, side: int) -> int:
        return SSD_INPUT_SIZE


NetworkSpec = Annotated[YoloSpec | SsdSpec, Field(discriminator="kind")]


class ChipSpec(Settings):
    """A network that looks at one building, and the chip that it is shown."""

    backbone: Literal["residual", "resnet18"]
    side: int = Field(gt=0, le=512, multiple_of=16)
    """The chip's side in pixels."""
    margin_m: float = Field(gt=0)
    """The least ground that the chip shows on each side of the building."""
