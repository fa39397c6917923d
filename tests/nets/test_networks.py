import math

import pytest
import torch

from geodet.nets.blocks import Cbam, Ghost, GhostBottleneck
from geodet.nets.build import build
from geodet.nets.geometry import centre, iou, size
from geodet.nets.necks import BiFpn, Fusion
from geodet.nets.network import IGNORED, Targets
from geodet.nets.spec import SsdSpec, YoloSpec
from geodet.nets.ssd import default_boxes
from geodet.nets.vgg import Autoencoder

SMALL = {"backbone": "residual", "cbam": False, "separable": False, "neck_width": 16}
HEADS = [
    YoloSpec(**SMALL, head="points"),
    YoloSpec(**SMALL, head="anchors"),
    SsdSpec(width=0.03, batch_norm=True, min_scale=0.055, max_scale=0.5),
]
BOXES = torch.tensor([[8.0, 12, 38, 36], [24, 28, 60, 58]])


def parameters(module):
    return sum(parameter.numel() for parameter in module.parameters())


def two_pictures(spec):
    """A red box in one, and a green box in the other."""
    pixels = torch.zeros(2, spec.padded(64), spec.padded(64), 3)
    for n, (left, top, right, bottom) in enumerate(BOXES.int().tolist()):
        pixels[n, top:bottom, left:right, n] = 255
    return pixels


def test_la_yolov5_is_within_the_papers_size_and_yolov5s_has_its_known_one():
    assert parameters(build(YoloSpec(), 4)) <= 3.18e6
    plain = YoloSpec(ghost=False, cbam=False, bifpn=False, separable=False)
    assert parameters(build(plain, 4)) == pytest.approx(7e6, rel=0.05)


@pytest.mark.parametrize(("change", "kind"), [("ghost", Ghost), ("cbam", Cbam), ("bifpn", BiFpn)])
def test_each_change_can_be_switched_off(change, kind):
    for on in (True, False):
        assert any(isinstance(module, kind) for module in build(YoloSpec(**{change: on}), 3).modules()) == on


@pytest.mark.parametrize("bifpn", [True, False])
def test_separable_convolutions_shrink_either_neck(bifpn):
    separable, dense = (parameters(build(YoloSpec(bifpn=bifpn, separable=on), 3).neck) for on in (True, False))
    assert separable < 0.6 * dense


def test_a_ghost_bottleneck_keeps_or_halves_the_map():
    x = torch.rand(2, 8, 12, 12)
    assert GhostBottleneck(8, 8)(x).shape == x.shape
    assert GhostBottleneck(8, 16, stride=2)(x).shape == (2, 16, 6, 6)


def test_fusion_is_a_weighted_mean_that_drops_negative_weights():
    fusion = Fusion(3, 1, separable=False)
    fusion.conv, fusion.weights.data = torch.nn.Identity(), torch.tensor([1.0, 3, -2])
    assert fusion(*torch.tensor([4.0, 8, 100])).item() == pytest.approx(7, abs=1e-3)


def test_default_boxes_follow_the_papers_equations():
    boxes = default_boxes(SsdSpec())
    assert len(boxes) == 6 * (38**2 + 19**2 + 10**2 + 5**2 + 3**2 + 1)
    for first, scale in ((0, 0.2), (6 * 38**2, 0.35), (len(boxes) - 6, 0.95)):
        wanted = [[300 * scale * math.sqrt(r), 300 * scale / math.sqrt(r)] for r in (1, 2, 3, 1 / 2, 1 / 3)]
        torch.testing.assert_close(size(boxes[first : first + 5]), torch.tensor(wanted))
    assert centre(boxes[-1]).tolist() == pytest.approx([150, 150])


def test_the_full_size_ssd_has_vgg16_and_six_maps_and_takes_the_autoencoders_weights():
    network = build(SsdSpec(), 3)
    assert parameters(network.backbone) == 14_714_688
    network.backbone.load_state_dict(Autoencoder(SsdSpec()).backbone.state_dict())
    with torch.no_grad():
        _, pyramid, _ = network.layers(torch.zeros(1, 300, 300, 3))
    assert [x.shape[1:3] for x in pyramid] == [(512, 38), (1024, 19), (512, 10), (256, 5), (256, 3), (256, 1)]


@pytest.mark.parametrize("spec", HEADS, ids=["points", "anchors", "ssd"])
def test_each_head_learns_where_and_what(spec):
    torch.manual_seed(0)
    network, pixels, both = build(spec, 2), two_pictures(spec), torch.arange(2)
    optimiser = torch.optim.Adam(network.parameters(), 3e-3)
    for _ in range(70):
        optimiser.zero_grad()
        network.head.loss(network.layers(pixels)[2], Targets(BOXES, both, both, 2)).backward()
        optimiser.step()
    boxes, scores = network(pixels)
    best = scores.amax(-1).argmax(1)
    assert iou(boxes[both, best], BOXES).min() > 0.55
    assert scores[both, best].argmax(1).tolist() == [0, 1]


@pytest.mark.parametrize("spec", HEADS, ids=["points", "anchors", "ssd"])
def test_ignored_ground_teaches_nothing(spec):
    network = build(spec, 2)
    maps = network.layers(two_pictures(spec))[2]
    everything, ignored = torch.tensor([[-1.0, -1, 999, 999]] * 2), torch.full((2,), IGNORED)
    assert network.head.loss(maps, Targets(everything, ignored, torch.arange(2), 2)) == 0
    assert network.head.loss(maps, Targets(BOXES * 0, ignored, torch.arange(2), 2)) > 0


def test_a_mirrored_network_gives_mirrored_boxes_for_the_mirror_image():
    torch.manual_seed(0)
    network, pixels = build(YoloSpec(**SMALL, head="points", mirror=True), 2), torch.rand(2, 64, 64, 3) * 255
    plain, mirrored = (network(x)[0][0, :64].view(8, 8, 4) for x in (pixels, pixels.flip(2)))
    torch.testing.assert_close(64 - mirrored.flip(1)[..., [2, 0]], plain[..., [0, 2]], atol=1e-3, rtol=0)
