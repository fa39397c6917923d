"""Makes a batch look as if other cameras had taken it in other light. Runs on the training device."""

import torch
from torch import Tensor

from geodet.training.recipe import Augmentation

BLUR_RADIUS = 3


def _blurred(x: Tensor, sigma: Tensor) -> Tensor:
    """A Gaussian blur of (batch, h, w, 3), with one sigma per image."""
    taps = torch.arange(-BLUR_RADIUS, BLUR_RADIUS + 1, device=x.device)
    kernel = (-((taps / sigma.view(-1, 1)) ** 2) / 2).softmax(1).repeat_interleave(3, 0)
    planes = torch.nn.functional.pad(x.permute(0, 3, 1, 2), [BLUR_RADIUS] * 4, "replicate").flatten(0, 1)[None]
    for shaped in (kernel[:, None, None], kernel[:, None, :, None]):
        planes = torch.nn.functional.conv2d(planes, shaped, groups=len(kernel))
    return planes.view(-1, 3, *x.shape[1:3]).permute(0, 2, 3, 1)


def vary(pixels: Tensor, augment: Augmentation) -> Tensor:
    """(batch, h, w, 3) uint8 to floats from 0 to 255."""
    x = pixels / 255

    def draw(spread: float, channels: int = 1) -> Tensor:
        """From -spread to spread, more often near 0."""
        return (torch.rand(2, len(x), 1, 1, channels, device=x.device).sum(0) - 1) * spread

    if sensor := augment.sensor:
        sharpening = draw(3 * sensor).clamp(min=-1)  # -1 is the blurred image, and above 0 is an unsharp mask.
        x = x + sharpening * (x - _blurred(x, 1.1 + draw(0.8)))
        x = x + torch.randn_like(x) * draw(0.04 * sensor).clamp(min=0)
    if colour := augment.colour:
        grey = x.mean(-1, keepdim=True)
        hue_shift = draw(0.25 * colour) * (x.roll(1, -1) - x.roll(-1, -1))
        x = grey + (x - grey + hue_shift) * draw(0.8 * colour).exp()
        level = grey.mean((1, 2), keepdim=True)
        x = (level + (x - level) * (draw(0.7 * colour) + 0.1 * colour).exp()) * (
            draw(0.5 * colour) + 0.1 * colour
        ).exp()
        x = (x * draw(0.12 * colour, 3).exp() + draw(0.05 * colour, 3)).clamp(0, 1) ** draw(0.4 * colour).exp()
    return (x.clamp(0, 1) * 255).contiguous()
