"""Trains a grader's two networks. It imports no geospatial library, so it does not weigh the evidence."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from geodet.classes import stated_classes
from geodet.disk import write_whole
from geodet.errors import writing
from geodet.inference.detector import Detector
from geodet.inference.grader_card import CLOSE, GLANCE, GraderCard
from geodet.inference.int8 import measure_ranges
from geodet.inference.models import Model, find_grader, find_model
from geodet.inference.weights import load_network
from geodet.labels.names import counterpart
from geodet.nets import resnet
from geodet.nets.chip_network import ChipNetwork
from geodet.nets.spec import DESCRIPTOR
from geodet.training.drafts import keeping, read_folder, write_draft
from geodet.training.grader.batches import Chips
from geodet.training.grader.buildings import Places, read_places
from geodet.training.grader.objective import Objective
from geodet.training.grader.recipe import GraderRecipe, NetworkRecipe
from geodet.training.grader.teacher import teach
from geodet.training.loop import Progress, fit
from geodet.training.start import fitting, pretrained_weights

WORK = ".networks"
"""Holds each network's checkpoint, and the teacher's features, until the model is finished."""
INT8_BATCHES = 8


class GraderTraining:
    """Goes on from whatever an interrupted run left in `out`."""

    def __init__(
        self,
        recipe: GraderRecipe,
        out: Path,
        device: str,
        severity: Sequence[str] | None = None,
        learnt_share: float = 1,
    ) -> None:
        """The weights will lie `learnt_share` of the way from the first ones to the trained ones."""
        self.steps = 0
        """Taken by both networks together."""
        self._learnt_share = learnt_share
        self._recipe = recipe
        self._out = out
        self._device = device
        self._start = find_grader(recipe.start_from) if recipe.start_from else None
        self.card = _draft_card(recipe, read_folder(recipe.data[0].path).classes, self._start, severity)
        self._places = _read_places(recipe, self.card.classes, device)

    def run(self, progress: Progress | None = None) -> Model[GraderCard]:
        networks = nn.ModuleDict()
        ranges: dict[str, float] = {}
        steps = []
        for number, name in enumerate(self.card.networks):
            network, chips, taken = self.train(name, progress and _as_half(progress, number))
            networks[name] = network
            self.steps += taken
            ranges |= measure_ranges(network, self._samples(chips), name)
            steps.append(f"{name}, {taken} steps of {chips.recipe.batch} chips")
        facts = {"int8_ranges": ranges, "recipe": f"{self._recipe.name}: {'; '.join(steps)}"}
        return write_draft(networks, self.card.model_copy(update=facts), self._out)

    def train(self, name: str, progress: Progress | None = None) -> tuple[ChipNetwork, Chips, int]:
        """One of the networks, with its batches and the number of steps that it took."""
        card = self.card
        recipe: NetworkRecipe = getattr(self._recipe, name)
        folders = [
            (places, folder.share * (recipe.fine_favour if folder.resolution_m < card.fine_m else 1))
            for places, folder in zip(self._places, self._recipe.data, strict=True)
        ]
        order = [card.classes.index(own) for own in card.legend.by_severity if own in card.classes]
        chips = Chips(folders, card.networks[name], order, recipe)
        torch.manual_seed(recipe.seed)
        network = ChipNetwork(card.networks[name], len(card.classes))
        if self._start:
            _continue(network, name, self._start, card.classes)
        elif recipe.pretrained:
            _load_backbone(network, recipe.pretrained, card.networks[name].backbone)
        objective = Objective(network, self._taught(chips), recipe.class_weight)
        with keeping(network, 1 - self._learnt_share):
            steps = fit(objective, chips, self._out / WORK / name, self._device, progress)
        return network, chips, steps

    def _taught(self, chips: Chips) -> Tensor | None:
        if not self._recipe.teacher:
            return None
        origin = self._recipe.model_dump_json(include={"teacher", "detector", "data"})
        path = self._out / WORK / "teacher.pt"
        if path.exists():
            made_for, taught = torch.load(path, weights_only=True)
            if made_for == origin and len(taught) == len(chips.places):
                return taught
        taught = teach(self._recipe.teacher, chips.places, self._device)
        saved = io.BytesIO()
        torch.save((origin, taught), saved)
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            write_whole(path, saved.getvalue())
        return taught

    def _samples(self, chips: Chips) -> Iterator[list[Tensor]]:
        for step in range(INT8_BATCHES):
            batch = chips[step]
            inputs = batch.pixels, batch.prompts, torch.zeros(len(batch.pixels), DESCRIPTOR)
            yield [tensor.to(self._device) for tensor in inputs]


def _as_half(progress: Progress, number: int) -> Progress:
    return lambda done, loss: progress((number + done) / 2, loss)


def _draft_card(
    recipe: GraderRecipe, classes: list[str], start: Model[GraderCard] | None, severity: Sequence[str] | None
) -> GraderCard:
    values = recipe.model_dump(include={"name", "description", "training_data", "licence", "known_failures"})
    if start:
        values |= start.card.model_dump(include={GLANCE, CLOSE, "doubt", "fine_m", "candidate_score"})
    for name, own in (GLANCE, recipe.glance), (CLOSE, recipe.close):
        if own.network:
            values[name] = own.network
    meanings = dict(stated_classes(classes, severity).meanings)
    return GraderCard(**values, classes=classes, meanings=meanings, weights_sha256="", recipe=recipe.name)


def _read_places(recipe: GraderRecipe, classes: list[str], device: str) -> list[Places]:
    detector = Detector(find_model(recipe.detector, "overhead"), device)
    places = []
    for folder in recipe.data:
        before = read_folder(folder.before, classes) if folder.before else None
        places.append(read_places(folder, read_folder(folder.path, classes), before, detector))
    return places


def _load_backbone(network: ChipNetwork, pretrained: str, backbone: str) -> None:
    with fitting(pretrained):
        if backbone == "residual":
            network.backbone.load_state_dict(load_network(find_model(pretrained)).backbone.state_dict())
        else:
            resnet.load_imagenet(network.backbone, pretrained_weights(pretrained))


def _continue(network: ChipNetwork, name: str, start: Model[GraderCard], classes: list[str]) -> None:
    """A class that the grader knows keeps its weights, and another starts from the mean of them."""
    state = load_network(start).get_submodule(name).state_dict()
    known = [counterpart(own, start.card.legend) for own in classes]
    for key in "classes.weight", "classes.bias":
        rows = state[key]
        state[key] = torch.stack([rows[start.card.classes.index(old)] if old else rows.mean(0) for old in known])
    with fitting(start.card.name):
        network.load_state_dict(state)
