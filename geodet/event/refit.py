"""Fits a grader's last layer to reviews, and cross-validates it. docs/estimates.md gives the method.

It is a multinomial regression that adds to the grader's own logits, with its weights drawn towards zero. There are
fewer reviews than weights, so it is solved for a coefficient on each review, through the kernel of the terms.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from geodet.boxes import Floats, Integers
from geodet.event.lessons import LOOKS, Examples, Grid, LastLayer, cells_of, grader_logits, looks_taken
from geodet.inference.calibration import log_softmax

# How far each kind of term may be expected to move a logit. Chosen on plain and on degraded imagery.
BIAS_SPREAD = 0.7
GRADER_SPREAD = 0.15
PROBABILITY_SPREAD = 1.0
EMBEDDING_SPREAD = 0.6
GRID_SPREAD = 0.4
GRID_SIDES_M = (33 * 1.4 ** np.arange(15)).round()
"""From next door to a town. No two grids share their lines, so together they change gradually."""

LOYALTY = 1.25
"""A near tie is settled by the grader, which has seen far more buildings than the reviewers have."""
RAREST = 0.02
"""A class that is rarer than this is favoured no further."""
LEAST_HURDLE = 0.2
"""Or else a class that the event does not have would be given to the buildings that look most like it."""
CHOICE_STEPS = 10

FOLDS = 10
STEPS = 50
CORRECTION_WEIGHTS = (1, 0.25, 0)
"""What a review that was picked for being wrong may count for. Cross-validation chooses."""
LEAST_REVIEWS = 10
MOST_REVIEWS = 1500
"""The time grows with the cube of their number, and so few weights gain little from more."""
MOST_BUILDINGS = 20_000
"""Enough to tell how an event's embeddings spread."""
LEAST_RIGHT = 0.5
"""A layer that misses more of the reviews than this has found no pattern in them."""
CLEAR_ODDS = 3
"""A few reviews often show no gain in F1 by chance. A layer under which they are this many times likelier has one."""
TRUSTS = (0, 0.5, 1, 2, 4)
"""Logits added to the grader's own class. That changes no class, so a layer must be likelier than the best of them."""
MOST_LOSS = 0.1
LEAST_OF_CLASS = 5
"""A class of damage with this many reviews may lose at most `MOST_LOSS` of its F1."""


@dataclass(frozen=True)
class Answers:
    rows: Integers
    label: Integers
    is_fair: NDArray[np.bool_]
    """Whether the building was chosen without knowing the answer. Only these can show a gain."""

    def take(self, numbers: Integers) -> Self:
        return type(self)(self.rows[numbers], self.label[numbers], self.is_fair[numbers])


@dataclass(frozen=True)
class Refit:
    layer: LastLayer
    reviews: int
    before: float
    after: float
    """Mean F1 over the fair reviews, each graded by a layer that was fitted without it."""
    likelihood_before: float
    likelihood_after: float
    """The geometric mean of the probabilities that were given to their answers, likewise."""
    objection: str | None
    """Why the layer must not be used."""


def refit(examples: Examples, answers: Answers, classes: list[str], is_damage: list[bool]) -> Refit:
    """`answers` must hold `LEAST_REVIEWS` fair ones. The same arguments always give the same result."""
    rng = np.random.default_rng(0)
    shuffled = answers.take(rng.permutation(len(answers.rows)))
    answers = shuffled.take(np.argsort(~shuffled.is_fair, kind="stable")[:MOST_REVIEWS])
    typical = examples.take(rng.permutation(len(examples.label))[:MOST_BUILDINGS])
    reviewed = examples.take(answers.rows)
    terms = _Terms(typical, reviewed)

    weights = CORRECTION_WEIGHTS[:1] if answers.is_fair.all() else CORRECTION_WEIGHTS
    fits = [_fit(terms, answers, weight) for weight in weights]
    truth = answers.label[answers.is_fair]
    coefficients, held_out = max(fits, key=lambda fit: _likelihood(fit[1], truth))

    layer = terms.layer(coefficients, classes)
    favour, hurdle = _best_choice(layer.probabilities(typical))
    layer = layer.model_copy(update={"favour": favour.tolist(), "hurdle": hurdle.tolist(), "loyalty": LOYALTY})

    graded = reviewed.label[answers.is_fair]
    regraded = layer.choose(np.exp(log_softmax(held_out)), graded)
    f1_before = f1_by_class(truth, graded, len(classes))
    f1_after = f1_by_class(truth, regraded, len(classes))
    before = float(np.nanmean(f1_before))
    after = float(np.nanmean(f1_after))

    start = terms.start[answers.is_fair]
    is_graders = graded[:, None] == np.arange(len(classes))
    likelihood_before = _likelihood(start, truth)
    likelihood_trusted = max(_likelihood(start + trust * is_graders, truth) for trust in TRUSTS)
    likelihood_after = _likelihood(held_out, truth)
    is_clearly_likelier = likelihood_after > likelihood_trusted * CLEAR_ODDS ** (1 / len(truth))
    is_guarded = np.array(is_damage) & (np.bincount(truth, minlength=len(classes)) >= LEAST_OF_CLASS)
    is_harmed = is_guarded & (f1_after < f1_before - MOST_LOSS)
    objection = None
    if after <= before and not is_clearly_likelier:
        objection = "it shows no gain"
    elif likelihood_after <= likelihood_before or np.mean(regraded == truth) < LEAST_RIGHT:
        objection = "the gain may be chance"
    elif is_harmed.any():
        objection = f"it would grade `{classes[is_harmed.argmax()]}` worse"
    return Refit(layer, len(answers.rows), before, after, likelihood_before, likelihood_after, objection)


def _best_choice(probability: Floats) -> tuple[Floats, Floats]:
    """The `favour` and the `hurdle` of each class that give the highest mean F1, if these probabilities are true.

    A class's F1 is 2 hits / (true + claimed). So claiming one more building, which is of the class with probability p,
    adds 2 (p - F1 / 2) / (true + claimed). F1 and the claims depend on the choice in turn, so the steps are halved.
    """
    classes = probability.shape[1]
    true = probability.mean(axis=0)
    claimed = true
    f1 = np.full(classes, 0.6)
    for _ in range(CHOICE_STEPS):
        favour = 1 / (true + claimed).clip(2 * RAREST)
        hurdle = (f1 / 2).clip(LEAST_HURDLE)
        is_chosen = np.eye(classes)[(favour * (probability - hurdle)).argmax(axis=1)]
        hits = (is_chosen * probability).mean(axis=0)
        now_claimed = is_chosen.mean(axis=0)
        f1 = (f1 + 2 * hits / (true + now_claimed)) / 2
        claimed = (claimed + now_claimed) / 2
    return favour, hurdle


def f1_by_class(truth: Integers, found: Integers, classes: int) -> Floats:
    """NaN for a class that is never true."""
    true = np.bincount(truth, minlength=classes)
    claimed = np.bincount(found[found >= 0], minlength=classes)
    hits = np.bincount(truth[truth == found], minlength=classes)
    return np.where(true > 0, 2 * hits / (true + claimed).clip(1), np.nan)


class _Terms:
    """The reviewed buildings' terms, centred and scaled by the event's own buildings."""

    def __init__(self, typical: Examples, reviewed: Examples) -> None:
        self.start = grader_logits(reviewed.probability)
        self._usual_logits = grader_logits(typical.probability).mean(axis=0)
        self._of_grader = GRADER_SPREAD * (self.start - self._usual_logits)
        self._of_probability = PROBABILITY_SPREAD * reviewed.probability
        self._centres, self._whitening = _whitening(typical.embedding.astype(float))
        centred = reviewed.embedding - looks_taken(reviewed.embedding) @ self._centres
        self._of_embedding = centred @ self._whitening
        self._latitude = float(np.median(reviewed.lonlat[:, 1]))
        self._cells = [cells_of(reviewed.lonlat, side_m, self._latitude) for side_m in GRID_SIDES_M]

        linear = np.hstack([self._of_grader, self._of_probability, self._of_embedding])
        self.kernel = BIAS_SPREAD**2 + linear @ linear.T
        for cells in self._cells:
            self.kernel += GRID_SPREAD**2 * (cells[:, None] == cells)
        # Böhning's bound on the curvature is the same at every step and for every fold, so it is inverted once.
        self.step = np.linalg.inv(self.kernel / 2 + np.eye(len(self.kernel)))

    def layer(self, coefficients: Floats, classes: list[str]) -> LastLayer:
        """The weights that the reviews' coefficients (reviews, classes) stand for, on the terms as they are stored."""
        of_grader = GRADER_SPREAD * self._of_grader.T @ coefficients
        of_embedding = self._whitening @ self._of_embedding.T @ coefficients
        grids = []
        for side_m, cells in zip(GRID_SIDES_M, self._cells, strict=True):
            distinct, numbers = np.unique(cells, return_inverse=True)
            logits = GRID_SPREAD**2 * np.column_stack([np.bincount(numbers, own) for own in coefficients.T])
            grids.append(Grid(side_m=side_m, cells=distinct.tolist(), logits=logits.round(5).tolist()))
        return LastLayer(
            classes=classes,
            bias=(BIAS_SPREAD**2 * coefficients.sum(axis=0) - self._usual_logits @ of_grader).tolist(),
            of_grader=(np.eye(len(classes)) + of_grader).tolist(),
            of_probability=(PROBABILITY_SPREAD * self._of_probability.T @ coefficients).tolist(),
            of_embedding=of_embedding.tolist(),
            of_looks=(-self._centres @ of_embedding).tolist(),
            latitude=self._latitude,
            grids=grids,
            favour=[1] * len(classes),
        )


def _whitening(embedding: Floats) -> tuple[Floats, Floats]:
    """Each look's mean, as (looks, values), and the matrix that evens out the main directions of each."""
    size = embedding.shape[1]
    centres = np.zeros((LOOKS, size))
    whitening = np.zeros((size, size))
    taken = looks_taken(embedding)
    for look, columns in enumerate(np.array_split(np.arange(size), LOOKS)):
        values = embedding[np.ix_(taken[:, look], columns)]
        if len(values) < 2 or not np.ptp(values, axis=0).any():
            continue
        centres[look, columns] = values.mean(axis=0)
        variances, directions = np.linalg.eigh(np.cov(values.T))
        evened = variances + variances.mean()  # Directions that hardly vary are noise, and are not blown up.
        length = np.sqrt(np.sum(variances / evened))
        whitening[np.ix_(columns, columns)] = EMBEDDING_SPREAD * directions / np.sqrt(evened) / length
    return centres, whitening


def _fit(terms: _Terms, answers: Answers, correction_weight: float) -> tuple[Floats, Floats]:
    """The coefficients of a fit to all the reviews, and the fair ones' logits from the fits that left each out."""
    count, classes = terms.start.shape
    fold = np.where(answers.is_fair, np.arange(count) % FOLDS, -1)
    is_taught = fold[:, None] != np.arange(FOLDS + 1)  # The last fit leaves out nothing.
    weights = is_taught * np.where(answers.is_fair, 1, correction_weight)[:, None]
    wanted = np.eye(classes)[answers.label]

    def logits(coefficients: Floats) -> Floats:
        return terms.start[:, None] + np.tensordot(terms.kernel, coefficients, 1)

    coefficients = previous = np.zeros((count, FOLDS + 1, classes))
    for number in range(STEPS):
        ahead = coefficients + number / (number + 3) * (coefficients - previous)  # Nesterov's momentum.
        misses = np.exp(log_softmax(logits(ahead))) - wanted[:, None]
        previous = coefficients
        coefficients = ahead - np.tensordot(terms.step, weights[..., None] * misses + ahead, 1)
    fair = np.flatnonzero(answers.is_fair)
    return coefficients[:, -1], logits(coefficients)[fair, fold[fair]]


def _likelihood(logits: Floats, truth: Integers) -> float:
    """The geometric mean of the probabilities of the true classes."""
    return float(np.exp(log_softmax(logits)[np.arange(len(truth)), truth].mean()))
