"""The tables of the index. All of it can be rebuilt from the run folders. Times are seconds since 1970."""

from typing import Any

import sqlalchemy as sa

VERSION = 2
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
    sa.Column("tally", sa.JSON(none_as_null=True)),  # what stands of it; null until that is counted anew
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

# Every sighting of every run, whether it stands or not.
BUILDINGS = sa.Table(
    "index_buildings",
    METADATA,
    _key(),
    sa.Column("collection", sa.Text),
    sa.Column("visit", sa.BigInteger),
    sa.Column("standing", sa.Boolean),
    sa.Column("feature", sa.Text, index=True),  # its `building_id`
    sa.Column("class", sa.Text),
    sa.Column("found_in", sa.Text),
    sa.Column("score", sa.Double),
    sa.Column("datetime", sa.Double),
    *_place(),
    sa.Column("properties", sa.JSON),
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


def of_run(table: sa.Table, key: int) -> sa.ColumnElement[bool]:
    """Selects a run's buildings or visits."""
    return table.c.key.between(key << RUN_SHIFT, ((key + 1) << RUN_SHIFT) - 1)
