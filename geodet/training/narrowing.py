"""Carries a trained network's weights into a narrower one, which then needs little training to do as well."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

RIDGE = 1e-4
"""Of the channels' mean variance. It keeps a channel that is never active from making the regression singular."""


@torch.no_grad()
def narrowed_state(wide: nn.Module, narrow: nn.Module, samples: Iterable[Tensor]) -> dict[str, Tensor]:
    """The weights for `narrow`, in which some convolutions have fewer channels, each feeding just one other.

    The channels that say most about the `samples` of input are kept, and the others are regressed on them.
    """
    state = dict(wide.state_dict())
    shapes = {key: x.shape for key, x in narrow.state_dict().items()}
    kernels = [key for key, x in state.items() if x.ndim == 4]
    makers = [key for key in kernels if state[key].shape[0] != shapes[key][0]]
    readers = [key for key in kernels if state[key].shape[1] != shapes[key][1]]
    moments = _input_moments(wide, readers, samples)
    for maker, reader in zip(makers, readers, strict=True):
        moment = moments[reader]
        kept = _most_telling(moment, state[reader].flatten(2).double(), count=shapes[maker][0])
        from_kept = torch.linalg.solve(moment[kept][:, kept], moment[kept]).float()
        state[reader] = torch.einsum("ochw,kc->okhw", state[reader], from_kept)
        block = maker.removesuffix("0.weight")  # The convolution and its batch norm.
        state |= {key: x[kept] for key, x in state.items() if key.startswith(block) and x.ndim}
    return state


def _input_moments(network: nn.Module, kernels: list[str], samples: Iterable[Tensor]) -> dict[str, Tensor]:
    """For each of those convolutions, the (channels, channels) mean products of its input's channels."""
    names = {network.get_submodule(key.removesuffix(".weight")): key for key in kernels}
    products: dict[str, list[Tensor]] = {key: [] for key in kernels}

    def record(conv: nn.Module, inputs: tuple[Tensor]) -> None:
        channels = inputs[0].transpose(0, 1).flatten(1)
        products[names[conv]].append(channels @ channels.T / channels.shape[1])

    hooks = [conv.register_forward_pre_hook(record) for conv in names]
    for sample in samples:
        network(sample)
    for hook in hooks:
        hook.remove()
    means = {key: torch.stack(own).mean(0).double() for key, own in products.items()}
    return {key: x + RIDGE * x.diag().mean() * torch.eye(len(x)) for key, x in means.items()}


def _most_telling(moment: Tensor, kernel: Tensor, count: int) -> Tensor:
    """One by one, the channel that explains most of what the next convolution still lacks."""
    use = torch.einsum("oct,odt->cd", kernel, kernel)
    unexplained = moment.clone()
    kept: list[int] = []
    for _ in range(count):
        gain = (unexplained @ use @ unexplained).diag() / unexplained.diag()
        gain[kept] = -1
        best = int(gain.argmax())
        kept.append(best)
        unexplained -= torch.outer(unexplained[best], unexplained[best]) / unexplained[best, best]
    return torch.tensor(sorted(kept))
