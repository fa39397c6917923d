"""The tables of the index. All of it can be rebuilt from the run folders. Times are seconds since 1970."""

from typing import Any

import sqlalchemy as sa

VERSION = 3
RETIRED = ["index_assessed"]  # the tables that only earlier versions had
RUN_SHIFT = 32  # the key of a building or a visit is its run's key, then its row number in 32 bits
SIDES = ["west", "south", "east", "north"]

METADATA = sa.MetaData()
Key = sa.BigInteger().with_variant(sa.Integer, "sqlite")  # which makes it SQLite's own row id


def _key() -> sa.Column[int]:
    return sa.Column("key", Key, primary_key=True, autoincrement=False)


def _place() -> list[sa.Column[Any]]:
    """The columns that `spatial.place` fills."""
    sides = [sa.Column(side, sa.Double) for side in SIDES]
    return [sa.Column("cell", sa.BigInteger), *sides, sa.Column("geometry", sa.LargeBinary)]


FORMAT = sa.Table("index_format", METADATA, sa.Column("version", sa.Integer))

# Every run folder that was seen, usable or not. Its key is the run's key in the other tables.
FOLDERS = sa.Table(
    "index_folders",
    METADATA,
    _key(),
    sa.Column("collection", sa.Text, index=True),
    sa.Column("id", sa.Text),
    sa.Column("stamp", sa.Text),
    sa.Column("problem", sa.Text, index=True),
)

ITEMS = sa.Table(
    "index_items",
    METADATA,
    _key(),
    sa.Column("collection", sa.Text),
    sa.Column("id", sa.Text, index=True),
    sa.Column("datetime", sa.Double, nullable=False, index=True),
    sa.Column("start_datetime", sa.Double),
    sa.Column("end_datetime", sa.Double),
    sa.Column("created", sa.Double),
    sa.Column("license", sa.Text),
    *_place(),
    sa.Column("properties", sa.JSON),
    sa.Column("fields", sa.Text),
    sa.Column("document", sa.Text),
    sa.Index("index_items_collection", "collection", "datetime"),
    sa.Index("index_items_place", "cell", "start_datetime", "end_datetime", *SIDES),
)

# The overhead runs. Their place takes in their footprints, which may lie outside the imagery.
LAYERS = sa.Table(
    "index_layers",
    METADATA,
    _key(),
    sa.Column("collection", sa.Text),
    sa.Column("created", sa.Double),
    sa.Column("fields", sa.Text),
    sa.Column("classes", sa.JSON),
    sa.Column("replaced", sa.Boolean),  # all its scenes were run again, so its sightings are left out
    sa.Column("counted", sa.Boolean),  # false until its tallies are made anew
    *_place(),
    sa.Index("index_layers_collection", "collection"),
)

# Each scene of each overhead run. Its place takes in its sightings as well as its ground.
VISITS = sa.Table(
    "index_visits",
    METADATA,
    _key(),
    sa.Column("collection", sa.Text),
    sa.Column("scene_id", sa.Text, index=True),
    sa.Column("name", sa.Text),
    sa.Column("ground", sa.LargeBinary),
    sa.Column("classes", sa.JSON),
    sa.Column("captured", sa.Double),
    sa.Column("sure", sa.Boolean),
    sa.Column("whole", sa.Boolean),
    sa.Column("made", sa.Double),
    *_place(),
    sa.Index("index_visits_place", "collection", "cell"),
)

# Every sighting, whether it stands or not. A building that only reviews know is here too, with no visit.
BUILDINGS = sa.Table(
    "index_buildings",
    METADATA,
    _key(),
    sa.Column("collection", sa.Text),
    sa.Column("visit", sa.BigInteger),
    sa.Column("standing", sa.Boolean),
    sa.Column("feature", sa.Text, index=True),  # its `building_id`
    # These are final: what a review says, or else a lesson, or else the run.
    sa.Column("class", sa.Text),
    sa.Column("found_in", sa.Text),
    sa.Column("score", sa.Double),
    sa.Column("graded_by", sa.Text, server_default="model"),
    sa.Column("reviewer", sa.Text),
    sa.Column("reviewed_at", sa.Double),
    sa.Column("answer", sa.Text),
    sa.Column("review_id", sa.Text),
    sa.Column("conflict", sa.Boolean, server_default=sa.false()),
    sa.Column("zone", sa.Text),
    sa.Column("model_class", sa.Text),
    sa.Column("model_found_in", sa.Text),
    sa.Column("model_score", sa.Double),
    sa.Column("lesson_class", sa.Text),
    sa.Column("lesson_score", sa.Double),
    sa.Column("datetime", sa.Double),
    *_place(),
    sa.Column("properties", sa.JSON),  # as the run gave them
    sa.Column("lesson_properties", sa.JSON),  # the probabilities that a lesson puts in their place
    # Where pieces were joined, the geometry and the properties that this one had by itself.
    sa.Column("piece", sa.LargeBinary),
    sa.Column("piece_properties", sa.Text),
    sa.Column("removal", sa.Text),  # JSON, where it told of damage that no longer stands
    sa.Index("index_buildings_place", "collection", "standing", "cell", "key", *SIDES),
)

COLLECTIONS = sa.Table(
    "index_collections",
    METADATA,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("license", sa.Text),
    sa.Column("extent", sa.JSON),
    sa.Column("fields", sa.JSON),
    sa.Column("layer", sa.JSON(none_as_null=True)),  # the fields of its `LiveLayer`
    sa.Column("problem", sa.Text),  # why its overlapping runs could not be settled
)

# How far each collection's lessons and reviews have been put on its buildings.
EVENTS = sa.Table(
    "index_events",
    METADATA,
    _key(),  # stands for a run in the keys of the buildings that only reviews know
    sa.Column("collection", sa.Text, unique=True),
    sa.Column("mark", sa.BigInteger),
    sa.Column("lessons", sa.Text),
    sa.Column("log_problems", sa.JSON),
    sa.Column("lesson_problems", sa.JSON),
)

# The reviews in force.
REVIEWS = sa.Table(
    "index_reviews",
    METADATA,
    sa.Column("collection", sa.Text, primary_key=True),
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("number", sa.Integer),  # its place among the records of the log
    sa.Column("building", sa.BigInteger),  # the key of the sighting that it was followed to
    sa.Index("index_reviews_building", "collection", "building"),
)

ZONES = sa.Table(
    "index_zones",
    METADATA,
    sa.Column("collection", sa.Text, primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("name", sa.Text),
    sa.Column("footprints", sa.BigInteger),
    sa.Column("area_share", sa.Double),
    sa.Column("geometry", sa.LargeBinary),
)

# How many of a run's buildings are alike. A review adds rows that correct them, so a number may be negative.
TALLIES = sa.Table(
    "index_tallies",
    METADATA,
    sa.Column("run", sa.BigInteger, index=True),
    sa.Column("collection", sa.Text, index=True),
    sa.Column("standing", sa.Boolean),
    *(sa.Column(name, sa.Text) for name in ("zone", "class", "found_in")),
    sa.Column("conflict", sa.Boolean),
    *(sa.Column(name, sa.BigInteger) for name in ("number", "reviewed", "removals")),
)


def new_key(connection: sa.Connection) -> int:
    """The first that no run has."""
    return max(connection.scalar(sa.select(sa.func.max(table.c.key))) or 0 for table in (FOLDERS, EVENTS)) + 1


def of_run(table: sa.Table, key: int) -> sa.ColumnElement[bool]:
    """Selects a run's buildings or visits."""
    return table.c.key.between(key << RUN_SHIFT, ((key + 1) << RUN_SHIFT) - 1)
