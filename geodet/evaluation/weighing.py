"""Fits the weights by which a grader's evidence is combined, on labels that its networks were not taught."""

from collections.abc import Mapping, Sequence

import numpy as np
import shapely

from geodet.boxes import Floats, Integers, area, intersection, iou
from geodet.evaluation.grades import Looked, Trial
from geodet.evaluation.metrics import MIN_IOU
from geodet.evaluation.thresholds import THRESHOLD_RANGE
from geodet.grade.buildings import AFTER, BEFORE, Mask
from geodet.grade.evidence import (
    SURE_BOX_SCORE,
    class_probability,
    class_terms,
    existence_of,
    existence_terms,
    is_best_of_its_place,
    outlines,
)
from geodet.inference.calibration import log_softmax, sigmoid
from geodet.inference.grader_card import ClassWeights, ExistenceWeights, GraderCard

PULL = 10.0
"""How strongly weights are drawn towards their start, in labels' worth, so that few labels do no harm."""
FINE_PULL = 30.0
"""Labelled fine imagery is scarce."""
FAVOURS = np.linspace(1, 2, 11)
UNGRADED_SHARE = 0.025
"""The share of real buildings that may be called `not_detected`, so that empty footprints are."""
MOST_PRESENCE = 0.5


def fit_weighing(card: GraderCard, trials: Sequence[Trial]) -> GraderCard:
    """The card with its `weighing` fitted. What the trials do not hold, such as before images, stays as it was."""
    coarse = [trial for trial in trials if not any(known.looks["fine"].any() for known in trial.known)]
    fine = [trial for trial in trials if not any(trial is other for other in coarse)]
    usual = coarse or fine
    counts = np.bincount(np.concatenate([trial.labels for trial in usual]), minlength=len(card.classes)) + 1
    card = _with(card, usual=_named(card, counts / counts.sum()), least_presence=_least_presence(usual))

    card = _with(card, coarse=_fit_classes(card, coarse, card.weighing.coarse, PULL))
    # Beside ordinary imagery, the few fine images were picked for their damage, so their shares say nothing.
    card = _with(card, fine=_fit_classes(card, fine, card.weighing.fine, FINE_PULL, fit_bias=not coarse))
    card = _with(card, favour=_favour(card, usual))
    if fine:
        card = _with(card, fine_favour=_favour(card, fine))
    for found_in in AFTER, BEFORE:
        card = _fit_existence(card, usual, found_in)
    return card


def regress(terms: Floats, truth: Integers, start: Floats, pull: float) -> Floats:
    """Multinomial logistic regression on (rows, classes, terms), with a penalty on the distance from `start`."""
    weights = start.astype(float)
    wanted = np.eye(terms.shape[1])[truth]
    for _ in range(100):
        probability = np.exp(log_softmax(terms @ weights))
        centred = terms - np.einsum("rc,rct->rt", probability, terms)[:, None]
        slope = np.einsum("rc,rct->t", probability - wanted, terms) + pull * (weights - start)
        curve = np.einsum("rc,rct,rcu->tu", probability, centred, centred) + pull * np.eye(len(start))
        weights -= np.linalg.solve(curve, slope) / 4  # Whole steps of Newton's method can overshoot.
    return weights.round(3)


def _with(card: GraderCard, **fields: object) -> GraderCard:
    return card.model_copy(update={"weighing": card.weighing.model_copy(update=fields)})


def _named(card: GraderCard, values: Floats) -> dict[str, float]:
    return dict(zip(card.classes, values.round(4).tolist(), strict=True))


def _stacked(terms: Mapping[str, Floats]) -> Floats:
    return np.stack(list(terms.values()), axis=-1)


def _with_buildings(trials: Sequence[Trial]) -> list[tuple[Trial, Looked]]:
    """Each look at known buildings that had any, with its trial."""
    return [(trial, known) for trial in trials for known in trial.known if len(known.buildings)]


def _fit_classes(
    card: GraderCard, trials: Sequence[Trial], start: ClassWeights, pull: float, fit_bias: bool = True
) -> ClassWeights:
    seen = _with_buildings(trials)
    if not seen:
        return start
    terms = [class_terms(card, known.buildings, known.looks) for _, known in seen]
    names = list(terms[0])
    table = np.concatenate([_stacked(own) for own in terms])
    classes = len(card.classes)
    biases = np.broadcast_to(np.eye(classes) if fit_bias else 0, (len(table), classes, classes))
    first = np.array([*(getattr(start, name) for name in names), *(start.bias.get(name, 0) for name in card.classes)])
    truth = np.concatenate([trial.truth(known) for trial, known in seen])
    weights = regress(np.dstack([table, biases]), truth, first, pull)
    # Chance can give a weak term a negative weight, which would turn its evidence round.
    of_terms = weights[: len(names)].clip(0).tolist()
    return ClassWeights(**dict(zip(names, of_terms, strict=True)), bias=_named(card, weights[len(names) :]))


def _favour(card: GraderCard, trials: Sequence[Trial]) -> dict[str, float]:
    """The likeliest class undercounts the rare ones. Each class of damage is favoured until its count is right."""
    seen = _with_buildings(trials)
    favour = np.ones(len(card.classes))
    if not seen:
        return _named(card, favour)
    probability = np.concatenate([class_probability(card, known.buildings, known.looks) for _, known in seen])
    truth = np.concatenate([trial.truth(known) for trial, known in seen])
    for name in card.legend.worst_first:
        label = card.classes.index(name)
        for odds in FAVOURS:
            favour[label] = odds
            if ((probability * favour).argmax(axis=1) == label).sum() >= (truth == label).sum():
                break
    return _named(card, favour)


def _least_presence(trials: Sequence[Trial]) -> float:
    alone = [trial.known[0] for trial in trials]
    presence = np.concatenate([sigmoid(known.looks["presence"]) for known in alone])
    boxed = np.concatenate([known.buildings["box_score"] >= SURE_BOX_SCORE for known in alone])
    return round(min(float(np.quantile(np.where(boxed, 1, presence), UNGRADED_SHARE)), MOST_PRESENCE), 3)


def _fit_existence(card: GraderCard, trials: Sequence[Trial], found_in: str) -> GraderCard:
    """The threshold is the one at which as many buildings are reported as there are, so that counts are unbiased."""
    way = (AFTER, BEFORE).index(found_in)
    runs = [(trial, trial.found[way]) for trial in trials if way < len(trial.found)]
    labels = sum(len(trial.labels) for trial, _ in runs)
    runs = [(trial, found) for trial, found in runs if len(found.buildings)]
    if not runs:
        return card
    for _ in range(2):  # Which of two boxes on one building counts depends on the weights.
        judged = [_judge(card, trial, found) for trial, found in runs]
        terms = [existence_terms(found.buildings, found.looks) for _, found in runs]
        table = np.concatenate([_stacked(own)[counted] for own, (counted, _) in zip(terms, judged, strict=True)])
        hits = np.concatenate([hit[counted] for counted, hit in judged])
        start = np.array([getattr(ExistenceWeights(), name) for name in terms[0]])
        weights = regress(np.stack([np.zeros_like(table), table], axis=1), hits.astype(int), start, PULL)
        ranked = np.append(np.sort(sigmoid(table @ weights))[::-1], 0)
        threshold = round(float(np.clip(ranked[min(labels, len(ranked) - 1)], *THRESHOLD_RANGE)), 2)
        fitted = ExistenceWeights(**dict(zip(terms[0], weights.tolist(), strict=True)), threshold=threshold)
        card = _with(card, **{found_in: fitted})
    return card


def _judge(card: GraderCard, trial: Trial, found: Looked) -> tuple[Mask, Mask]:
    """Which of the found buildings count, as neither a repeat nor on an ignored label, and which are hits."""
    shapes = outlines(found.buildings, found.looks)
    existence = existence_of(card, found.buildings, found.looks)
    counted = is_best_of_its_place(shapes, existence)
    # In degrees, areas would be lost beside the least that `iou` divides by.
    boxes, truth, ignored = (shapely.bounds(own) * 1e5 for own in (shapes, trial.outlines, trial.ignored))
    hit = iou(boxes[:, None], truth).max(axis=1, initial=0) >= MIN_IOU
    on_ignored = intersection(boxes[:, None], ignored).max(axis=1, initial=0) >= MIN_IOU * area(boxes)
    return counted & (hit | ~on_ignored), hit
