"""Writes the files of a survey's run folder."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from geopandas import GeoDataFrame
from PIL import Image

from geodet.boxes import Pixels
from geodet.inference.card import Card
from geodet.publish.folder import GEOPACKAGE
from geodet.publish.formats import export
from geodet.publish.layer import write_layer
from geodet.publish.record import Omission, Run, Source
from geodet.publish.report import write_report
from geodet.publish.run import write_item, write_vectors
from geodet.publish.style import colours
from geodet.survey import layers
from geodet.survey.levels import Level
from geodet.survey.results import SURVEY_JSON, Survey
from geodet.survey.settings import SurveySettings

LEVELS = [level.value for level in Level]
SHOWN = 24  # Pictures embedded in the report, which must stay small enough to mail.
THUMBNAIL = (400, 400)


def describe(survey: Survey, run_id: str, settings: SurveySettings, card: Card, files: Mapping[str, Path]) -> Run:
    return Run(
        id=run_id,
        collection=settings.collection,
        card=card,
        sources=[Source(file.source, files[file.source].as_uri(), file.taken) for file in survey.observations],
        coverage=layers.photos(survey)[["scene", "status", "geometry"]],
        skipped=[Omission(name, "is neither a photo nor a video") for name in survey.skipped],
        failed=[Omission(failure.source, f"{failure.cause}. {failure.fix}") for failure in survey.failures],
        settings=settings.model_dump(include={"min_score", "building"}, exclude_none=True),
    )


def write_survey(folder: Path, run: Run, survey: Survey, footprints: GeoDataFrame | None) -> None:
    (folder / SURVEY_JSON).write_text(survey.model_dump_json(indent=1), "utf-8")
    write_layer(folder / "detections.parquet", [layers.detections(survey)], "Point")
    write_vectors(folder, run, "Point")
    tables = {"photos": layers.photos(survey), "levels": layers.levels(survey, run.card.classes, footprints)}
    for name, table in tables.items():
        layer = write_layer(folder / f"{name}.parquet", [table], "Point")
        for file in (GEOPACKAGE, f"{name}.geojson", f"{name}.csv"):
            export(layer, folder / file, LEVELS)
    worst_first = sorted(survey.buildings, key=lambda building: LEVELS.index(building.level))
    shown = {"buildings": worst_first, "level_colours": colours(LEVELS), "pictures": _pictures(folder, survey)}
    write_report(folder, run, "survey.html", survey=survey, **shown)
    kinds = Counter(file.kind for file in survey.observations)
    first, *others = (building.known_as or building.name for building in worst_first)
    title = f"Survey of {first}" + (f" and {len(others):,} more" if others else "")
    write_item(folder, run, {"title": title, "geodet:photos": kinds["photo"], "geodet:videos": kinds["video"]})


def _pictures(folder: Path, survey: Survey) -> dict[str, Pixels]:
    """Small copies of the annotated photos with the surest findings, by source."""
    damaged = [file for file in survey.observations if file.kind == "photo" and file.findings]
    pictures = {}
    for file in sorted(damaged, key=lambda file: -file.findings[0].score)[:SHOWN]:
        with Image.open(folder / file.annotated) as image:
            image.thumbnail(THUMBNAIL, reducing_gap=1)
            pictures[file.source] = np.asarray(image)
    return pictures
