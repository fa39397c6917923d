"""Teaches a collection's graders from its reviews, where that is shown to help, and takes the lesson back."""

from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import pandas as pd

from geodet.boxes import Integers
from geodet.event.event import Event
from geodet.event.final import REVIEW
from geodet.event.learnt import Learnt
from geodet.event.lessons import Examples, Lesson, change_lessons, read_lessons
from geodet.event.pools import LATER, labels_of
from geodet.event.queues import DOUBTFUL
from geodet.event.refit import LEAST_REVIEWS, Answers, Refit, refit
from geodet.event.samples import SAMPLE
from geodet.event.strata import looks_random, stratify

USUAL_AGREEMENT = 0.5
LEAST_AGREEMENT = 0.1
"""Even a bad model agrees with some buildings that were taken at random. It agrees with no correction."""


def learn(event: Event) -> Learnt:
    """Each grader's lesson is fitted afresh to all its reviews. One that shows no gain leaves things as they are."""
    in_force = read_lessons(event.folder)
    outcomes = []
    lessons = {}
    for grader in dict.fromkeys(filter(None, event.graders.values())):
        if pupil := _Pupil.of(event, grader):
            outcome, lesson = pupil.learn(in_force.get(grader))
            outcomes.append(outcome)
            if lesson:
                lessons[grader] = lesson
    if not outcomes:
        message = "Nothing was changed: no run here kept a grader's embeddings. Run again with a grader."
        return Learnt(applied=False, message=message)
    if lessons:
        change_lessons(event.folder, lessons)
    outcomes.sort(key=lambda outcome: (outcome.applied, outcome.reviews), reverse=True)
    message = " With another grader: ".join(outcome.message for outcome in outcomes)
    changed = sum(outcome.changed for outcome in outcomes)
    return outcomes[0].model_copy(update={"message": message, "changed": changed})


def unlearn(event: Event) -> Learnt:
    """Go back to the graders' own classes."""
    in_force = read_lessons(event.folder)
    if not in_force:
        return Learnt(applied=False, message="There is no lesson to undo.")
    change_lessons(event.folder, dict.fromkeys(in_force))
    return Learnt(applied=True, message="The unreviewed buildings have the grader's own classes again.")


@dataclass(frozen=True)
class _Pupil:
    """One grader, with the standing buildings that it graded."""

    event: Event
    classes: list[str]
    table: pd.DataFrame
    examples: Examples

    @classmethod
    def of(cls, event: Event, grader: str) -> "_Pupil | None":
        runs = [run_id for run_id, own in event.graders.items() if own == grader]
        table = event.buildings.columns(["run_id", "sighting"])
        buildings = event.buildings.take((table["run_id"].isin(runs) & (table["sighting"] >= 0)).to_numpy(bool))
        chances = buildings.table.filter(regex="^model_p_").dropna(axis=1, how="all")
        embedding, has_embedding = buildings.embeddings()
        usable = has_embedding & chances.notna().all(axis=1).to_numpy(bool)
        if chances.shape[1] < 2 or not usable.any():
            return None
        classes = [name.removeprefix("model_p_") for name in chances]
        table = buildings.table[usable]
        label = labels_of(table["model_class"], classes)
        examples = Examples(
            label, chances.to_numpy(float)[usable], embedding[usable], table[["lon", "lat"]].to_numpy(float)
        )
        return cls(event, classes, table, examples)

    def learn(self, in_force: Lesson | None) -> tuple[Learnt, Lesson | None]:
        answers = self._answers()
        if answers.is_fair.sum() < LEAST_REVIEWS:
            return Learnt(applied=False, message=_too_few(len(answers.rows)), reviews=len(answers.rows)), None
        is_damage = [self.event.classes.is_damage(name) for name in self.classes]
        fit = refit(self.examples, answers, self.classes, is_damage)
        lesson = Lesson(
            **dict(fit.layer),
            learnt_at=datetime.now(UTC),
            reviews=fit.reviews,
            before=round(fit.before, 3),
            after=round(fit.after, 3),
        )
        figures = lesson.model_dump(include={"reviews", "before", "after"})
        measured = _measured(fit)
        if fit.objection:
            stays = " The earlier lesson stays." if in_force else ""
            message = f"Nothing was changed, as {fit.objection}. {measured}{stays}"
            return Learnt(applied=False, message=message, **figures), None
        if in_force and in_force.fits_alike(lesson):
            message = f"Nothing was changed: these reviews are learnt already. {measured}"
            return Learnt(applied=False, message=message, **figures), None

        label, _ = lesson.regrade(self.examples)
        is_open = (self.table["graded_by"] != REVIEW).to_numpy(bool)
        changed = int(np.sum(is_open & (label != labels_of(self.table["class"], self.classes))))
        message = f"{changed:,} unreviewed buildings changed class. {measured}"
        return Learnt(applied=True, message=message, changed=changed, **figures), lesson

    def _answers(self) -> Answers:
        """The reviews that gave one of the grader's classes, on the picture that the embedding is of."""
        label = labels_of(self.table["answer"], self.classes)
        rows = np.flatnonzero(label >= 0)
        reviewed = self.table.iloc[rows]
        reviews = self.event.reviews.set_index("id").reindex(reviewed["review_id"]).set_axis(reviewed.index)
        is_outdated = (reviewed["datetime"] - pd.to_datetime(reviews["captured"], utc=True) >= LATER).to_numpy(bool)
        rows = rows[~is_outdated]
        is_fair = reviews["drawn"].isin([SAMPLE, DOUBTFUL]).to_numpy(bool)[~is_outdated]
        if not self._are_corrections(rows[~is_fair], label):
            is_fair = np.ones(len(rows), bool)
        return Answers(rows, label[rows], is_fair)

    def _are_corrections(self, rows: Integers, answer: Integers) -> bool:
        """Whether hand-picked buildings seem picked for being wrong. They would teach that the model always is."""
        if not len(rows):
            return False
        agreement = np.mean(answer[rows] == self.examples.label[rows])
        if agreement >= USUAL_AGREEMENT:
            return False
        strata = stratify(self.examples.label, self.examples.probability)
        return agreement < LEAST_AGREEMENT or not looks_random(strata, rows)


def _measured(fit: Refit) -> str:
    f1 = f"mean F1 goes from {fit.before:.3f} to {fit.after:.3f} ({fit.after - fit.before:+.3f})"
    likelihood = f"the probability given to the answers from {fit.likelihood_before:.0%} to {fit.likelihood_after:.0%}"
    return f"Cross-validated on {fit.reviews:,} reviews, {f1}, and {likelihood}."


def _too_few(reviews: int) -> str:
    if reviews < LEAST_REVIEWS:
        return f"Nothing was changed: learning needs {LEAST_REVIEWS} reviews that give a class, and has {reviews}."
    return (
        "Nothing was changed: the reviews are mostly corrections, which cannot show how often the model is right. "
        f"Review a random sample of at least {LEAST_REVIEWS}, and learn again."
    )
