"""The tables of the index. All of it can be rebuilt from the run folders. Times are seconds since 1970."""

from typing import Any

import sqlalchemy as sa

VERSION = 1
RUN_SHIFT = 32  # a building's key is its run's key, then its row number in 32 bits
SIDES = ["west", "south", "east", "north"]

METADATA = sa.MetaData()
Key = sa.BigInteger().with_variant(sa.Integer, "sqlite")  # which makes it SQLite's own row id


def _key() -> sa.Column[int]:
    return sa.Column("key", Key, primary_key=True, autoincrement=False)


def _place() -> list[sa.Column[Any]]:
    """The columns that `cells.place` fills."""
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
    *_place(),
    sa.Index("index_layers_place", "collection", "cell"),
)

ASSESSED = sa.Table(
    "index_assessed",
    METADATA,
    sa.Column("run", Key, index=True),
    sa.Column("datetime", sa.Double),
    sa.Column("geometry", sa.LargeBinary),
)

BUILDINGS = sa.Table(
    "index_buildings",
    METADATA,
    _key(),
    sa.Column("collection", sa.Text),
    sa.Column("standing", sa.Boolean),  # false where a newer run has replaced it
    sa.Column("feature", sa.Text, index=True),  # a detection's `id` or a footprint's `building_id`
    sa.Column("class", sa.Text),
    sa.Column("score", sa.Double),
    sa.Column("datetime", sa.Double),
    *_place(),
    sa.Column("properties", sa.JSON),
    sa.Index("index_buildings_place", "collection", "standing", "cell", "key", *SIDES),
)

COLLECTIONS = sa.Table(
    "index_collections",
    METADATA,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("license", sa.Text),
    sa.Column("extent", sa.JSON),
    sa.Column("fields", sa.JSON),
    sa.Column("layer", sa.JSON(none_as_null=True)),  # `extent`, `kinds` and `counts` of its buildings
)


def of_run(key: int) -> sa.ColumnElement[bool]:
    """Selects a run's buildings."""
    return BUILDINGS.c.key.between(key << RUN_SHIFT, ((key + 1) << RUN_SHIFT) - 1)
