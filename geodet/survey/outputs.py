"""Writes the files of a survey's run folder."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from geopandas import GeoDataFrame
from PIL import Image

from geodet.boxes import Pixels
from geodet.classes import Classes
from geodet.imagery.photos import Position
from geodet.inference.card import Card
from geodet.publish.coverage import described, write_coverage
from geodet.publish.layer import write_layer
from geodet.publish.record import Omission, Run, Source
from geodet.publish.run import write_formats, write_item
from geodet.report.page import write_report
from geodet.survey import layers
from geodet.survey.levels import WORST_FIRST, Level
from geodet.survey.outlines import OUTLINES, Outlines, write_outlines
from geodet.survey.results import SURVEY_JSON, Survey

LEVEL_CLASSES = Classes.of(
    WORST_FIRST, [Level.SLIGHT.value, Level.MODERATE.value, Level.HEAVY.value, Level.SEVERE.value]
)
SHOWN = 24  # Pictures embedded in the report, which must stay small enough to mail.
THUMBNAIL = (400, 400)


@dataclass(frozen=True)
class Known:
    """What the user's footprints, or the catalog, tell of a survey's buildings."""

    outlines: Outlines
    footprints: GeoDataFrame | None


def describe(survey: Survey, known: Known, card: Card, notes: Sequence[str], **naming: Any) -> Run:
    """`naming` holds the run's `id`, `collection` and `settings`."""
    sources = [Source(file.source, file.source, file.taken) for file in survey.observations]
    return Run(
        card=card,
        sources=sources,
        coverage=described(layers.coverage(survey, _place(survey, known, naming["settings"])), sources),
        skipped=[Omission(name, "is neither a photo nor a video") for name in survey.skipped],
        failed=[Omission(failure.source, f"{failure.cause}. {failure.fix}") for failure in survey.failures],
        notes=[*notes, *doubts(survey)],
        **naming,
    )


def doubts(survey: Survey) -> list[str]:
    return [f"{building.known_as or building.name}: {building.note}" for building in survey.buildings if building.note]


def _place(survey: Survey, known: Known, settings: Mapping[str, Any]) -> Position | None:
    """Of the one building that the user pointed out."""
    return survey.buildings[0].position if settings.get("building") in known.outlines else None


def write_survey(folder: Path, run: Run, survey: Survey, known: Known) -> None:
    place = _place(survey, known, run.settings)
    (folder / SURVEY_JSON).write_text(survey.model_dump_json(indent=1), "utf-8")
    write_outlines(folder / OUTLINES, known.outlines)
    findings = write_layer(folder / "detections.parquet", [layers.detections(survey, place)], "Point")
    write_formats(findings, run.classes, ".geojson")
    write_coverage(folder, run.coverage, "Point")
    levels = layers.levels(survey, run.card.classes, known.footprints)
    tables = {"photos": layers.photos(survey, place), "levels": levels}
    for name, table in tables.items():
        write_formats(write_layer(folder / f"{name}.parquet", [table], "Point"), LEVEL_CLASSES, ".geojson", ".csv")

    counts = findings.counts(run.card.classes)
    worst_first = sorted(survey.buildings, key=lambda building: WORST_FIRST.index(building.level))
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
