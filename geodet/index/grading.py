"""Brings the final classes of a collection into line with its lessons and its review log."""

from collections.abc import Collection
from pathlib import Path

import sqlalchemy as sa

from geodet.classes import Classes
from geodet.errors import GeodetError
from geodet.event.lessons import LESSONS, lessons_stamp, read_lessons
from geodet.event.log import LOG, Log, read_log
from geodet.index import tallies, teaching
from geodet.index.reviewing import Reviewing
from geodet.index.summary import update_counts
from geodet.index.tables import COLLECTIONS, EVENTS, FOLDERS, LAYERS, new_key
from geodet.publish.damage import DAMAGE, cause_of
from geodet.publish.folder import RunFolder


def grade(connection: sa.Connection, home: Path, new_runs: Collection[int] | None) -> None:
    """`new_runs` are the keys of the runs that have just been added; None if no run has come or gone."""
    name = home.name
    layer = connection.scalar(sa.select(COLLECTIONS.c.layer).where(COLLECTIONS.c.id == name))
    if layer is None:
        return
    known = connection.execute(sa.select(EVENTS).where(EVENTS.c.collection == name)).first()
    lessons = lessons_stamp(home)
    log, log_problems = _log(home)
    is_newly_taught = known is None or known.lessons != lessons
    if known and new_runs is None and not is_newly_taught and known.mark == log.mark:
        if known.log_problems != log_problems:
            connection.execute(EVENTS.update().where(EVENTS.c.collection == name).values(log_problems=log_problems))
        return

    lesson_problems = known.lesson_problems if known and not is_newly_taught else {}
    if lessons or (known and known.lessons):
        lesson_problems |= _teach(connection, home, None if is_newly_taught else new_runs or ())
    _recount_changed_runs(connection, name)

    own_run = known.key if known else new_key(connection)
    classes = Classes.from_json(layer["run_meanings"])
    reviewing = Reviewing(connection, name, log, classes, own_run, layer["kinds"].get("id") == "string")
    newest = log.since(known.mark) if known and new_runs is None and not is_newly_taught else None
    if newest is None:
        reviewing.all_again()
    else:
        reviewing.add_newest(newest)

    state = {"mark": log.mark, "lessons": lessons, "log_problems": log_problems, "lesson_problems": lesson_problems}
    connection.execute(EVENTS.delete().where(EVENTS.c.collection == name))
    connection.execute(EVENTS.insert(), {"collection": name, "key": own_run, **state})
    update_counts(connection, name, layer)


def _log(home: Path) -> tuple[Log, dict[str, str]]:
    try:
        log = read_log(home)
    except GeodetError as error:
        return Log(), {LOG: f"{error.cause}, so no review is shown"}
    return log, dict(log.problems)


def _teach(connection: sa.Connection, home: Path, only: Collection[int] | None) -> dict[str, str]:
    """Put the lessons on all the runs, or on `only` some. Returns what went wrong."""
    if only is not None and not only:
        return {}
    problems = {}
    try:
        lessons = read_lessons(home)
    except DAMAGE as error:
        lessons = {}
        problems[LESSONS] = cause_of(error)
    runs = sa.select(LAYERS.c.key, FOLDERS.c.id).join(FOLDERS, FOLDERS.c.key == LAYERS.c.key)
    for key, run_id in connection.execute(runs.where(LAYERS.c.collection == home.name, ~LAYERS.c.replaced)).all():
        if only is not None and key not in only:
            continue
        try:
            has_changed = teaching.teach(connection, RunFolder(home / run_id), key, lessons)
        except DAMAGE as error:
            has_changed = teaching.forget(connection, key)
            problems[run_id] = f"what was learnt cannot be applied to it: {cause_of(error)}"
        if has_changed:
            connection.execute(LAYERS.update().where(LAYERS.c.key == key).values(counted=False))
    return problems


def _recount_changed_runs(connection: sa.Connection, name: str) -> None:
    uncounted = (LAYERS.c.collection == name) & ~LAYERS.c.counted
    for key in connection.scalars(LAYERS.update().where(uncounted).values(counted=True).returning(LAYERS.c.key)).all():
        tallies.recount(connection, name, key)
