"""Writes the files of a survey's run folder."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from geopandas import GeoDataFrame
from PIL import Image

from geodet.boxes import Pixels
from geodet.classes import Classes
from geodet.inference.card import Card
from geodet.publish.coverage import described, write_coverage
from geodet.publish.layer import write_layer
from geodet.publish.record import Omission, Run, Source
from geodet.publish.run import write_formats, write_item
from geodet.report.page import write_report
from geodet.survey import layers
from geodet.survey.levels import Level
from geodet.survey.results import SURVEY_JSON, Survey
from geodet.survey.settings import SurveySettings

LEVELS = [level.value for level in Level]
LEVEL_CLASSES = Classes.of(LEVELS, [Level.SLIGHT.value, Level.MODERATE.value, Level.HEAVY.value, Level.SEVERE.value])
SHOWN = 24  # Pictures embedded in the report, which must stay small enough to mail.
THUMBNAIL = (400, 400)


def describe(survey: Survey, run_id: str, settings: SurveySettings, card: Card, notes: Sequence[str]) -> Run:
    sources = [Source(file.source, file.source, file.taken) for file in survey.observations]
    doubts = [
        f"{building.known_as or building.name}: {building.note}" for building in survey.buildings if building.note
    ]
    return Run(
        id=run_id,
        collection=settings.collection,
        card=card,
        sources=sources,
        coverage=described(layers.photos(survey)[["scene", "status", "geometry"]], sources),
        skipped=[Omission(name, "is neither a photo nor a video") for name in survey.skipped],
        failed=[Omission(failure.source, f"{failure.cause}. {failure.fix}") for failure in survey.failures],
        settings=settings.model_dump(include={"min_score", "building"}, exclude_none=True),
        notes=[*notes, *doubts],
    )


def write_survey(folder: Path, run: Run, survey: Survey, footprints: GeoDataFrame | None) -> None:
    (folder / SURVEY_JSON).write_text(survey.model_dump_json(indent=1), "utf-8")
    findings = write_layer(folder / "detections.parquet", [layers.detections(survey)], "Point")
    write_formats(findings, run.classes, ".geojson")
    write_coverage(folder, run.coverage, "Point")
    tables = {"photos": layers.photos(survey), "levels": layers.levels(survey, run.card.classes, footprints)}
    for name, table in tables.items():
        write_formats(write_layer(folder / f"{name}.parquet", [table], "Point"), LEVEL_CLASSES, ".geojson", ".csv")

    counts = findings.counts(run.card.classes)
    worst_first = sorted(survey.buildings, key=lambda building: LEVELS.index(building.level))
    shown = {"buildings": worst_first, "level_colours": LEVEL_CLASSES.colours, "pictures": _pictures(folder, survey)}
    write_report(folder, run, "survey.html", counts=counts, colours=run.classes.colours, survey=survey, **shown)
    kinds = Counter(file.kind for file in survey.observations)
    first, *others = (building.known_as or building.name for building in worst_first)
    title = f"Survey of {first}" + (f" and {len(others):,} more" if others else "")
    write_item(folder, run, counts, {"title": title, "geodet:photos": kinds["photo"], "geodet:videos": kinds["video"]})


def _pictures(folder: Path, survey: Survey) -> dict[str, Pixels]:
    """Small copies of the annotated photos with the surest findings, by source."""
    damaged = [file for file in survey.observations if file.kind == "photo" and file.findings]
    pictures = {}
    for file in sorted(damaged, key=lambda file: -file.findings[0].score)[:SHOWN]:
        with Image.open(folder / file.annotated) as image:
            image.thumbnail(THUMBNAIL, reducing_gap=1)
            pictures[file.source] = np.asarray(image)
    return pictures
