"""The network that training starts from: new, on a pretrained backbone, or an existing model with other classes."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from geodet.errors import ModelError
from geodet.inference.models import Model
from geodet.inference.weights import load_network
from geodet.nets import convnext
from geodet.nets.build import build
from geodet.nets.network import Network
from geodet.nets.spec import NetworkSpec, SsdSpec


def pretrained_weights(pretrained: str) -> dict[str, Tensor]:
    """From a safetensors file, or from a Hugging Face repository."""
    try:
        if pretrained.endswith(".safetensors"):
            return load_file(Path(pretrained))
        from huggingface_hub import hf_hub_download

        return load_file(hf_hub_download(pretrained, "model.safetensors"))
    except (OSError, ValueError, SafetensorError) as error:
        cause = f"cannot be read ({str(error).splitlines()[0]})"
        raise ModelError(pretrained, cause, "Check `pretrained`; `geodet pretrain` makes an SSD's") from None


@contextmanager
def fitting(pretrained: str) -> Iterator[None]:
    """Explain a failure to put pretrained weights into a backbone."""
    try:
        yield
    except (KeyError, RuntimeError):
        raise ModelError(pretrained, "holds the weights of another backbone", "Match it to `network`") from None


def new_network(spec: NetworkSpec, classes: int, pretrained: str | None) -> Network:
    network = build(spec, classes)
    if pretrained is None:
        return network
    weights = pretrained_weights(pretrained)
    with fitting(pretrained):
        if isinstance(spec, SsdSpec) or spec.backbone not in convnext.SIZES:
            network.backbone.load_state_dict(weights)
        else:
            convnext.load_imagenet(network.backbone, weights)
    return network


def with_classes(model: Model, classes: list[str]) -> Network:
    """The model's network, giving `classes`. A class that the model knows keeps its output weights."""
    old = load_network(model)
    known = model.card.classes
    network = model.card.model_copy(update={"classes": classes}).build()
    assert isinstance(network, Network)
    state = old.state_dict()
    first = old.head.first_class_row
    for key in [key for key in state if key.startswith("head.outputs.")]:
        rows = state[key].unflatten(0, (-1, first + len(known)))
        # An unknown class starts from the mean of the known ones.
        wanted = [rows[:, first + known.index(c)] if c in known else rows[:, first:].mean(1) for c in classes]
        state[key] = torch.stack([*rows[:, :first].unbind(1), *wanted], 1).flatten(0, 1)
    network.load_state_dict(state)
    return network


def favour(network: Network, odds: list[float]) -> None:
    """Multiply the odds of each class."""
    first = network.head.first_class_row
    for key, bias in network.head.state_dict().items():
        if key.startswith("outputs.") and key.endswith(".bias"):
            bias.view(-1, first + len(odds))[:, first:] += bias.new_tensor(odds).log()
