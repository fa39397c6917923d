from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from geodet.labels.labelled import LabelledImage, stack
from geodet.training.crops import Crops, Source
from geodet.training.examples import load, view
from geodet.training.recipe import Recipe

DIAMOND = np.array([[100, 70], [140, 100], [100, 130], [60, 100]], np.float32)


def recipe(**changes):
    return Recipe.parse({"name": "x", "network": {"kind": "yolo"}, "data": {".": 1}, "crop": 160} | changes, "test")


def diamond(folder: Path):
    picture = Image.new("RGB", (200, 200))
    ImageDraw.Draw(picture).polygon((DIAMOND - 0.5).ravel().tolist(), "white")
    picture.save(folder / "a.png")
    labelled = LabelledImage(
        folder / "a.png", stack([[60, 70, 140, 130]]), np.array([0]), stack([]), "", None, [DIAMOND]
    )
    return load(labelled, recipe())


@given(angle=st.floats(0, 7), zoom=st.floats(0.6, 1.6), mirror=st.sampled_from([-1, 1]))
def test_a_box_stays_tight_at_any_turn_and_zoom(tmp_path_factory, angle, zoom, mirror):
    linear = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * zoom * [mirror, 1]
    seen = view(diamond(tmp_path_factory.mktemp("diamond")), linear, np.array([95, 103]), (220, 180))
    rows, columns = np.nonzero(seen.pixels[..., 0] > 100)
    np.testing.assert_allclose(seen.xyxy[0], [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], atol=2.5)


def test_every_bright_pixel_of_a_mosaic_or_a_paste_is_in_a_box(tmp_path):
    source = Source([diamond(tmp_path)], [""], 1)
    batch = Crops(
        [source], recipe(augment={"mosaic": 0.5, "paste": 1, "zoom": [0.4, 0.6], "colour": 0, "sensor": 0}, batch=24)
    )[0]
    pixels = batch.pixels.numpy()
    assert len(batch.boxes) > 48
    for image, (left, top, right, bottom) in zip(batch.image, batch.boxes.round().int().tolist(), strict=True):
        pixels[image, max(top - 2, 0) : bottom + 2, max(left - 2, 0) : right + 2] = 0
    assert (pixels[..., 0] > 128).sum() < 20  # Slivers of under 4 px get no box.


def test_a_batch_depends_only_on_the_seed_and_the_step(tmp_path):
    sources = [Source([diamond(tmp_path)], [""], 1)]
    one, again, other = (Crops(sources, recipe(seed=seed, batch=2)) for seed in (1, 1, 2))
    assert not one[3].pixels.equal(one[4].pixels)
    assert one[4].pixels.equal(again[4].pixels)
    assert not one[4].pixels.equal(other[4].pixels)
