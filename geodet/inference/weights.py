"""Moves a network's weights between torch and a model folder."""

from safetensors.torch import load_file, save
from torch import nn

from geodet.errors import ModelError
from geodet.inference.models import Model
from geodet.nets.build import build
from geodet.nets.network import Network, Normalise


def weights_bytes(network: nn.Module) -> bytes:
    """Safetensors, with the large tensors in half precision."""
    state = network.state_dict()
    return save({key: (x.half() if x.ndim > 1 else x).cpu().contiguous() for key, x in state.items()})


def load_network(model: Model) -> Network:
    network = build(model.card.network, len(model.card.classes))
    network.normalise = Normalise(model.card.mean, model.card.std)
    try:
        network.load_state_dict(load_file(model.weights))
    except RuntimeError:
        raise ModelError(model.folder, "its card describes another network than its weights", "Restore it") from None
    return network.eval().requires_grad_(False)


def fold_batch_norms(network: nn.Module) -> None:
    """Fold each batch norm into the convolution before it. The network can then no longer be trained."""
    for block in network.modules():
        if isinstance(block, nn.Sequential) and len(block) > 1 and isinstance(block[1], nn.BatchNorm2d):
            block[0], block[1] = nn.utils.fuse_conv_bn_eval(block[0], block[1]), nn.Identity()  # type: ignore[type-var]
