"""Moves a network's weights between torch and a model folder."""

from typing import overload

from safetensors.torch import load_file, save
from torch import Tensor, nn

from geodet.errors import ModelError
from geodet.inference.card import Card, ModelCard
from geodet.inference.models import Model
from geodet.nets.network import Network


def weights_bytes(network: nn.Module) -> bytes:
    """Safetensors, with the large tensors in half precision."""
    state = network.state_dict()
    return save({key: (x.half() if x.ndim > 1 else x).cpu().contiguous() for key, x in state.items()})


@overload
def load_network(model: Model[Card]) -> Network: ...
@overload
def load_network(model: Model[ModelCard]) -> nn.Module: ...
def load_network(model: Model[ModelCard]) -> nn.Module:
    network = model.card.build()
    try:
        network.load_state_dict(load_file(model.weights))
    except RuntimeError:
        raise ModelError(model.folder, "its card describes another network than its weights", "Restore it") from None
    return network.eval().requires_grad_(False)


def fold_batch_norms(network: nn.Module) -> dict[str, Tensor]:
    """Fold each batch norm into the convolution before it. The network can then no longer be trained.

    Returns the gain by which each output channel of those convolutions' weights was multiplied, by the weights' name.
    """
    gains = {}
    for path, block in list(network.named_modules()):
        if isinstance(block, nn.Sequential) and len(block) > 1:
            conv = block[0]
            norm = block[1]
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d) and norm.running_var is not None:
                gains[f"{path}.0.weight".lstrip(".")] = norm.weight * (norm.running_var + norm.eps).rsqrt()
                block[0] = nn.utils.fuse_conv_bn_eval(conv, norm)
                block[1] = nn.Identity()
    return gains
