import pytest
import torch
from torch import nn

from geodet.errors import InputError
from geodet.inference.models import find_model
from geodet.nets.blocks import Conv
from geodet.training.narrowing import narrowed_state
from geodet.training.recipe import Recipe
from geodet.training.train import train_draft
from tests.labels import town


def block(inner):
    return nn.Sequential(Conv(3, inner, 3), Conv(inner, 4, 3, linear=True)).eval()


def test_channels_that_repeat_others_or_are_never_active_go_without_loss():
    torch.manual_seed(0)
    wide = block(8).requires_grad_(False)
    kernels = wide[0][0].weight
    kernels[:3] = 2 * kernels[4:7]
    kernels[3] = 0
    narrow = block(4)
    narrow.load_state_dict(narrowed_state(wide, narrow, [torch.randn(4, 3, 16, 16)]))
    unseen = torch.randn(2, 3, 16, 16)
    torch.testing.assert_close(narrow(unseen), wide(unseen), atol=2e-3, rtol=0)


def recipe(folder, start_from, inner_share):
    data = {town.coco_folder(folder / "town", classes=["undamaged", "destroyed"]): 1}
    return Recipe(name="slim", start_from=start_from, inner_share=inner_share, data=data, steps=1, batch=2, crop=64)


def test_a_recipe_narrows_a_detector(tmp_path):
    slim = train_draft(recipe(tmp_path, "swift", 0.25), tmp_path / "slim").model
    assert slim.card.network.inner_share == 0.25
    assert slim.weights.stat().st_size < 0.8 * find_model("swift").weights.stat().st_size


@pytest.mark.parametrize(("start_from", "inner_share"), [("swift", 1), ("la-yolov5", 0.5)])
def test_what_cannot_be_narrowed_is_refused(tmp_path, start_from, inner_share):
    with pytest.raises(InputError, match="cannot be narrowed"):
        train_draft(recipe(tmp_path, start_from, inner_share), tmp_path / "slim")
