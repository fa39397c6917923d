"""Draws training batches: chooses places, and turns, zooms, combines and crops them."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from geodet.boxes import Floats, Integers
from geodet.nets.network import IGNORED
from geodet.training.examples import Example, view
from geodet.training.loop import Batches
from geodet.training.photometry import vary
from geodet.training.recipe import Recipe
from geodet.training.rubble import paste, shatter, wither
from geodet.training.water import flood

ANYWHERE_SHARE = 0.2
"""The share of crops taken anywhere, so that fields, water and intact walls are seen too."""
FREELY_TURNED_SHARE = 0.6
OUTLINE_STRIDE = 8


class Source(NamedTuple):
    """One folder of a recipe."""

    examples: Sequence[Example]
    events: Sequence[str]
    share: float


class Batch(NamedTuple):
    pixels: Tensor
    boxes: Tensor
    labels: Tensor
    image: Tensor
    outlines: Tensor
    """(batch, h / 8, w / 8): 0 for background, else 1 + the class (or `IGNORED`)."""


def _places(source: Source, balance: float) -> tuple[list[tuple[Example, Floats | None]], Floats]:
    """Each object's centre and each image as a whole (no centre), with their chances of being drawn."""
    places: list[tuple[Example, Floats | None]] = []
    kinds = []
    for example, event in zip(source.examples, source.events, strict=True):
        real = example.labels != IGNORED
        places += [(example, centre) for centre in example.hulls[real].mean(1)]
        kinds += [(event, label) for label in example.labels[real]]
    counts = Counter(kinds)
    objects = np.array([counts[kind] ** -balance for kind in kinds])
    anywhere = np.full(len(source.examples), ANYWHERE_SHARE / len(source.examples))
    chances = np.concatenate([objects / objects.sum() * (1 - ANYWHERE_SHARE), anywhere])
    return places + [(example, None) for example in source.examples], chances / chances.sum() * source.share


def _outline_map(crop: Example) -> Integers:
    cells = np.zeros([-(-side // OUTLINE_STRIDE) for side in crop.pixels.shape[:2]], np.int8)
    for hull, label in zip((crop.hulls / OUTLINE_STRIDE - 0.5).round().astype(np.int32), crop.labels, strict=True):
        cv2.fillPoly(cells, [hull], IGNORED if label == IGNORED else int(label) + 1)
    return cells


class Crops(Batches):
    recipe: Recipe

    def __init__(self, sources: Sequence[Source], recipe: Recipe) -> None:
        self.recipe = recipe
        drawn = [_places(source, recipe.balance) for source in sources]
        self._places = [place for places, _ in drawn for place in places]
        self._last_class = max(example.labels.max(initial=0) for source in sources for example in source.examples)
        self._cumulative = np.concatenate([chances for _, chances in drawn]).cumsum()

    def _view(self, random: np.random.Generator, size: tuple[int, int]) -> Example:
        augment = self.recipe.augment
        example, centre = self._places[self._cumulative.searchsorted(random.uniform(0, self._cumulative[-1]))]
        is_free = augment.rotate == "freely" and random.random() < FREELY_TURNED_SHARE
        quarters = random.uniform(0, 4) if is_free else random.integers(4)
        angle = 0.0 if augment.rotate == "no" else np.pi / 2 * quarters
        zoom = np.exp(random.uniform(*np.log(augment.zoom)) + random.uniform(-1, 1, 2) * augment.stretch)
        mirror = [random.choice([-1, 1]) if augment.mirror else 1, 1]
        linear = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * zoom * mirror

        extent = np.array(example.pixels.shape[1::-1])
        reach = np.array(size) / zoom / 2
        centre = random.uniform(0, extent) if centre is None else centre + random.uniform(-0.8, 0.8, 2) * reach
        margin = np.minimum(0.9 * reach, extent / 2)  # A little black beyond the edge, as a scene's collar has.
        return view(example, linear, centre.clip(margin, extent - margin), size)

    def _mosaic(self, random: np.random.Generator) -> Example:
        """Four views that meet near the middle."""
        side = self.recipe.crop
        x, y = random.integers(side // 3, 2 * side // 3, 2).tolist()
        parts = [self._view(random, (width, height)) for height in (y, side - y) for width in (x, side - x)]
        upper = np.hstack([part.pixels for part in parts[:2]])
        lower = np.hstack([part.pixels for part in parts[2:]])
        origins = (0, 0), (x, 0), (0, y), (x, y)
        hulls = np.concatenate([part.hulls + origin for part, origin in zip(parts, origins, strict=True)])
        return Example(np.vstack([upper, lower]), hulls, np.concatenate([part.labels for part in parts]))

    def _crop(self, random: np.random.Generator) -> Example:
        side = self.recipe.crop
        augment = self.recipe.augment
        if random.random() < augment.mosaic:
            return self._mosaic(random)
        crop = self._view(random, (side, side))
        if augment.wither and random.random() < augment.wither:
            crop = wither(crop, random)
        if augment.flood and random.random() < augment.flood:
            return flood(crop, 0, min(1, self._last_class), random)
        if augment.shatter and random.random() < augment.shatter:
            return shatter(crop, self._last_class, random)
        if random.random() < augment.paste:
            return paste(crop, self._view(random, (side, side)), self._last_class)
        return crop

    def __getitem__(self, step: int) -> Batch:
        random = np.random.default_rng([self.recipe.seed, step])
        crops = [self._crop(random) for _ in range(self.recipe.batch)]
        # An empty ignored box comes first, so that no loss meets a batch without boxes.
        boxes = np.concatenate([np.zeros((1, 4)), *(crop.xyxy for crop in crops)], dtype=np.float32)
        labels = np.concatenate([[IGNORED], *(crop.labels for crop in crops)])
        image = np.r_[0, np.repeat(np.arange(len(crops)), [len(crop.labels) for crop in crops])]
        pixels = np.stack([vary(crop.pixels, self.recipe.augment, random) for crop in crops])
        outlines = np.stack([_outline_map(crop) for crop in crops])
        return Batch(*map(torch.from_numpy, (pixels, boxes, labels, image, outlines)))
