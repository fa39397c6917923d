"""Trains a model from a recipe and writes its folder. It imports no geospatial library, so it does not calibrate."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import torch

from geodet.classes import Meaning, stated_classes
from geodet.disk import write_whole
from geodet.errors import InputError, ModelError, writing
from geodet.inference.calibration import DEFAULT_THRESHOLD, IDENTITY
from geodet.inference.card import Card
from geodet.inference.int8 import measure_ranges
from geodet.inference.models import Model, find_model
from geodet.inference.weights import load_network, weights_bytes
from geodet.labels.labelled import LabelledImage, LabelledSet
from geodet.labels.names import counterpart
from geodet.nets.build import build
from geodet.nets.network import MEAN, STD, Network
from geodet.nets.spec import SsdSpec, YoloSpec
from geodet.nets.vgg import Autoencoder
from geodet.training.crops import Crops, Source
from geodet.training.drafts import keeping, read_folder, write_draft
from geodet.training.examples import load
from geodet.training.loop import CHECKPOINT, Progress, fit
from geodet.training.narrowing import narrowed_state
from geodet.training.objective import Objective
from geodet.training.recipe import Recipe
from geodet.training.start import favour, new_network, with_classes

ENCODER = "encoder.safetensors"
INT8_BATCHES = 8


@dataclass(frozen=True)
class Draft:
    """A trained model in a hidden folder. Until `finish`, nothing can be taken for a finished model."""

    model: Model
    steps: int
    val: LabelledSet | None
    """The recipe's held-out labels, numbered as the model's classes are."""


def _source(images: Sequence[LabelledImage], share: float, recipe: Recipe) -> Source:
    with ThreadPoolExecutor() as pool:
        examples = list(pool.map(lambda image: load(image, recipe), images))
    return Source(examples, [image.event for image in images], share)


def _teacher(recipe: Recipe, student: Card, device: str) -> Network | None:
    if recipe.teacher is None:
        return None
    teacher = find_model(recipe.teacher, recipe.view)
    heads = {getattr(card.network, "head", None) for card in (teacher.card, student)}
    if teacher.card.classes != student.classes or heads != {"points"}:
        raise ModelError(recipe.teacher, "cannot teach this model", "Give both the same classes and the `points` head")
    return load_network(teacher).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def _meanings(classes: list[str], start: Card | None, severity: Sequence[str] | None) -> dict[str, Meaning]:
    """With no order given, a model that keeps its classes keeps their meanings too."""
    if start and not severity and set(classes) <= set(start.classes):
        return {name: start.meanings[name] for name in classes}
    return dict(stated_classes(classes, severity).meanings)


def _draft_card(recipe: Recipe, classes: list[str], start: Card | None, severity: Sequence[str] | None) -> Card:
    shared = {"name", "description", "view", "resolution_m", "input_size", "training_data", "licence", "known_failures"}
    calibration = dict.fromkeys(classes, IDENTITY)
    thresholds = dict.fromkeys(classes, DEFAULT_THRESHOLD)
    for name in classes:
        if start and (known := counterpart(name, start.legend)):
            calibration[name] = start.calibration[known]
            thresholds[name] = start.thresholds[known]
    return Card(
        **recipe.model_dump(include=shared),
        classes=classes,
        meanings=_meanings(classes, start, severity),
        network=start.network if start else recipe.network,
        mean=start.mean if start else MEAN,
        std=start.std if start else STD,
        calibration=calibration,
        thresholds=thresholds,
        weights_sha256="",
        recipe=recipe.name,
    )


def _first_network(recipe: Recipe, classes: list[str], start: Model | None) -> Network:
    torch.manual_seed(recipe.seed)
    if start:
        return with_classes(start, [counterpart(name, start.card.legend) or name for name in classes])
    assert recipe.network
    return new_network(recipe.network, len(classes), recipe.pretrained)


def _narrowed(card: Card, wide: Network, crops: Crops) -> tuple[Card, Network]:
    spec = card.network
    share = crops.recipe.inner_share
    assert share
    if not (isinstance(spec, YoloSpec) and spec.backbone == "residual" and share < spec.inner_share):
        fix = "Give `inner_share` only for a `residual` backbone, and below its present one"
        raise InputError(crops.recipe.name, "its network cannot be narrowed", fix)
    spec = spec.model_copy(update={"inner_share": share})
    narrow = build(spec, len(card.classes))
    samples = [crops[step].pixels for step in range(INT8_BATCHES)]
    narrow.load_state_dict(narrowed_state(wide.eval(), narrow, samples))
    return card.model_copy(update={"network": spec}), narrow


def _continuing(recipe: Recipe, start: Card) -> Recipe:
    kept = start.model_dump(include={"view", "resolution_m", "input_size"})
    return recipe.model_copy(update=kept | {"int8": bool(start.int8_ranges), "crop": start.network.padded(recipe.crop)})


def train_draft(
    recipe: Recipe,
    out: Path,
    device: str = "cpu",
    progress: Progress | None = None,
    severity: Sequence[str] | None = None,
    learnt_share: float = 1,
) -> Draft:
    """Train in `out`, going on from a checkpoint that an interrupted run left there.

    The model's weights lie `learnt_share` of the way from the first ones to the trained ones.
    """
    start = find_model(recipe.start_from) if recipe.start_from else None
    if start:
        start.card.require_trainable()
        recipe = _continuing(recipe, start.card)
    classes = read_folder(next(iter(recipe.data))).classes
    if unknown := sorted(set(recipe.favour) - set(classes)):
        raise InputError(recipe.name, f"`favour` names {unknown}", f"Name only its classes: {', '.join(classes)}")
    card = _draft_card(recipe, classes, start.card if start else None, severity)
    network = _first_network(recipe, classes, start)
    teacher = _teacher(recipe, card, device)
    val = read_folder(recipe.val, classes) if recipe.val else None
    for image in val.images if val else ():  # A bad one must not wait to be found until training is over.
        load(image, recipe)
    sources = [_source(read_folder(path, classes).images, share, recipe) for path, share in recipe.data.items()]
    crops = Crops(sources, recipe)
    if recipe.inner_share:
        card, network = _narrowed(card, network, crops)
    objective = Objective(network, teacher, len(classes), recipe)
    with keeping(network, 1 - learnt_share):
        steps = fit(objective, crops, out, device, progress)

    favour(network, [recipe.favour.get(name, 1) for name in classes])
    facts: dict[str, object] = {"recipe": f"{recipe.name}: {steps} steps of {recipe.batch} crops of {recipe.crop} px"}
    if recipe.int8:
        facts["int8_ranges"] = measure_ranges(network, (crops[n].pixels.to(device) for n in range(INT8_BATCHES)))
    return Draft(write_draft(network, card.model_copy(update=facts), out), steps, val)


def pretrain(
    recipe: Recipe, images: Sequence[LabelledImage], out: Path, device: str, progress: Progress | None = None
) -> Path:
    """Train an SSD recipe's VGG16 as an autoencoder on the images, whatever their labels, and write its encoder."""
    assert isinstance(recipe.network, SsdSpec)
    torch.manual_seed(recipe.seed)
    autoencoder = Autoencoder(recipe.network)
    fit(autoencoder, Crops([_source(images, 1, recipe)], recipe), out, device, progress)
    with writing(out):
        write_whole(out / ENCODER, weights_bytes(autoencoder.backbone))
        (out / CHECKPOINT).unlink()
    return out / ENCODER
