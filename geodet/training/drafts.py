"""The two ends of any training: a recipe's labelled folders, and the model's folder."""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from torch import nn

from geodet.errors import InputError, writing
from geodet.inference.graphs import write_graphs
from geodet.inference.models import WEIGHTS, CardType, Model, write_card
from geodet.inference.weights import weights_bytes
from geodet.labels.coco import ANNOTATIONS, read_coco
from geodet.labels.labelled import LabelledSet
from geodet.training.loop import CHECKPOINT

DRAFT = ".draft"


def read_folder(folder: Path, classes: list[str] | None = None) -> LabelledSet:
    """The folder's labels, numbered as `classes` are."""
    if not (folder.is_file() or (folder / ANNOTATIONS).is_file()):
        fix = "Check the recipe's paths, which start from the working directory"
        raise InputError(folder, f"is not a folder with an {ANNOTATIONS}", fix)
    labelled = read_coco(folder)
    classes = classes or labelled.classes
    if not (labelled.images and classes):
        raise InputError(folder, "holds no images, or no classes", "Remove it from the recipe")
    if unknown := sorted(set(labelled.classes) - set(classes)):
        raise InputError(folder, f"has classes that the first folder lacks ({unknown})", "Use the same names in all")
    number = np.array([classes.index(name) for name in labelled.classes], np.int64)
    return LabelledSet(classes, [replace(image, label=number[image.label]) for image in labelled.images])


@contextmanager
def keeping(network: nn.Module, share: float) -> Iterator[None]:
    """After training, move the weights that share of the way back to where they began."""
    first_weights = [weight.detach().clone() for weight in network.parameters()]
    yield
    for weight, first in zip(network.parameters(), first_weights, strict=True):
        weight.detach().lerp_(first.to(weight.device), share)


def write_draft(network: nn.Module, card: CardType, out: Path) -> Model[CardType]:  # type: ignore[misc]
    """The model in a hidden folder of `out`. Until `finish`, nothing can be taken for a finished model."""
    weights = weights_bytes(network)
    card = card.model_copy(update={"weights_sha256": hashlib.sha256(weights).hexdigest()})
    with writing(out):
        (out / DRAFT).mkdir(exist_ok=True)
        (out / DRAFT / WEIGHTS).write_bytes(weights)
        model = write_card(out / DRAFT, card)
    write_graphs(model)
    return model


def finish(draft: Model[CardType], out: Path) -> Model[CardType]:
    """The card is written last, since it is what makes a folder a model."""
    with writing(out):
        for path in draft.weights, *map(draft.graph, draft.card.signatures()):
            path.replace(out / path.name)
        model = write_card(out, draft.card)
        shutil.rmtree(draft.folder)
        (out / CHECKPOINT).unlink(missing_ok=True)
    return model
