"""Puts a collection's lessons on the sightings in the index."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import sqlalchemy as sa

from geodet.event.final import LESSON, MODEL
from geodet.event.lessons import Lesson
from geodet.event.regrading import lesson_for, regrade
from geodet.event.sightings import as_graded
from geodet.index import bulk
from geodet.index.tables import BUILDINGS, RUN_SHIFT, of_run
from geodet.publish import fields
from geodet.publish.folder import RunFolder


def teach(connection: sa.Connection, run: RunFolder, key: int, lessons: Mapping[str, Lesson]) -> bool:
    """Says whether any sighting changed. The reviews must then be put on them again."""
    lesson = lesson_for(run, lessons)
    if lesson is None:
        return forget(connection, key)
    regraded = regrade(run, lesson, as_graded(run))
    grades = np.array(lesson.classes, object)[regraded.grade].tolist()
    scores = regraded.score.tolist()
    chances = pd.DataFrame(regraded.probability, columns=fields.probabilities(lesson.classes))
    columns = {
        "class": grades,
        "score": scores,
        "graded_by": [LESSON] * len(grades),
        "lesson_class": grades,
        "lesson_score": scores,
        "lesson_properties": chances.to_json(orient="records", lines=True).split("\n")[: len(grades)],
    }
    bulk.update(connection, BUILDINGS, ((key << RUN_SHIFT) + regraded.rows).tolist(), columns)
    return True


def forget(connection: sa.Connection, key: int) -> bool:
    c = BUILDINGS.c
    as_run = {"class": c.model_class, "score": c.model_score, "graded_by": MODEL}
    no_lesson = dict.fromkeys(("lesson_class", "lesson_score", "lesson_properties"), sa.null())
    taught = of_run(BUILDINGS, key) & c.lesson_class.is_not(None)
    return connection.execute(BUILDINGS.update().where(taught).values(as_run | no_lesson)).rowcount > 0
