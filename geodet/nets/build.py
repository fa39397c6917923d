"""Builds the network that a spec describes."""

from geodet.nets.anchor_head import AnchorHead
from geodet.nets.backbones import backbone
from geodet.nets.necks import BiFpn, PaNet
from geodet.nets.network import Network
from geodet.nets.point_head import MirroredNetwork, PointHead
from geodet.nets.spec import NetworkSpec, SsdSpec
from geodet.nets.ssd import ExtraLayers, MultiBoxHead
from geodet.nets.vgg import encoder


def build(spec: NetworkSpec, classes: int) -> Network:
    if isinstance(spec, SsdSpec):
        return Network(encoder(spec), ExtraLayers(spec), MultiBoxHead(spec, classes))
    stages, channels = backbone(spec)
    neck = BiFpn(channels, spec.neck_width, spec.separable) if spec.bifpn else PaNet(channels, spec.separable)
    if spec.head == "anchors":
        return Network(stages, neck, AnchorHead(neck.channels, classes, spec.anchor_scale))
    head = PointHead(neck.channels, classes, spec.separable, spec.inner_share)
    return MirroredNetwork(stages, neck, head) if spec.mirror else Network(stages, neck, head)
