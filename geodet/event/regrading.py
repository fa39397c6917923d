"""Puts a lesson on the sightings of a run, for the files and the index alike."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from geodet.boxes import Floats, Integers
from geodet.event.lessons import Examples, Lesson
from geodet.publish import fields
from geodet.publish.embeddings import read_embeddings
from geodet.publish.folder import RunFolder

_DECIMALS = 4


@dataclass(frozen=True)
class Regraded:
    rows: Integers
    grade: Integers
    """Positions in the lesson's classes."""
    score: Floats
    probability: Floats


def lesson_for(run: RunFolder, lessons: Mapping[str, Lesson]) -> Lesson | None:
    """A lesson is learnt for one grader, and means nothing to the embeddings of another."""
    lesson = lessons.get(run.grader_sha256 or "")
    return lesson if lesson and set(lesson.classes) == set(run.counts) else None


def regrade(run: RunFolder, lesson: Lesson, sightings: pd.DataFrame) -> Regraded:
    """`sightings` are all the run's, as it gave them, with `lon` and `lat`. Only those that it graded are regraded."""
    before = sightings[fields.probabilities(lesson.classes)].to_numpy(float)
    old_grade = pd.Index(lesson.classes).get_indexer(sightings["class"])
    is_building = (sightings["found_in"] != fields.UNMATCHED).to_numpy(bool)
    rows = np.flatnonzero(is_building & (old_grade >= 0) & ~np.isnan(before).any(axis=1))
    embeddings, has_one = read_embeddings(run.path, sightings["building_id"].iloc[rows], sightings["scene"].iloc[rows])
    rows = rows[has_one]
    embeddings = embeddings[has_one]

    lonlat = sightings[["lon", "lat"]].to_numpy(float)
    examples = Examples(old_grade[rows], before[rows], embeddings, lonlat[rows])
    grade = np.empty(len(rows), np.int64)
    probability = np.empty((len(rows), len(lesson.classes)))
    for own in pd.Series(rows).groupby(sightings["scene"].to_numpy(object)[rows]).indices.values():
        grade[own], probability[own] = lesson.regrade(examples.take(own))

    # A score is the chance that the building is there, times that of its class.
    is_there = sightings["score"].to_numpy(float)[rows] / before[rows, old_grade[rows]].clip(10**-_DECIMALS)
    score = is_there.clip(max=1) * probability[np.arange(len(rows)), grade]
    return Regraded(rows, grade, score.round(_DECIMALS), probability.round(_DECIMALS))
