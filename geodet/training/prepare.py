"""Turns a user's labels into two COCO folders at the model's scale: `train`, and `val` from other places."""

import logging
import math
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from geodet.errors import InputError
from geodet.imagery.delivery import open_delivery
from geodet.imagery.grid import Tiling
from geodet.inference.card import Card
from geodet.inference.grader_card import GraderCard
from geodet.labels.chips import photo_chips, save_chips, site_chips
from geodet.labels.drawn import drawn_sites, read_drawn
from geodet.labels.folders import read_folder
from geodet.labels.labelled import LabelledSet
from geodet.labels.names import counterpart, own_classes
from geodet.labels.sites import Site, building_sized, folder_sites, in_pixels
from geodet.labels.split import held_out_ground, held_out_photos
from geodet.training.settings import TuningSettings
from geodet.vectors.read import read_area

log = logging.getLogger(__name__)
TRAIN = "train"
VAL = "val"
CHIP_PX = 1024
FINEST_M = 0.13
"""A grader's chip of a house has no finer pixels than this."""
UNSTATED_M = 0.5
"""For a grader, the metres per pixel of images that have no georeference and no --resolution."""
MIN_LABELS = 8
"""One for each place that the split makes."""
MAX_CLASSES = 30
"""A field with more values holds the names or numbers of buildings."""
MAX_MEGAPIXELS = 1000
"""The trainer holds them all in memory, at 3 MB each."""


class Prepared(NamedTuple):
    taught: LabelledSet
    held: LabelledSet
    resolution_m: float | None
    """Of the images that were written; none for ground-level photos."""


def prepare(settings: TuningSettings, card: Card | GraderCard, work: Path) -> Prepared:
    """Write both folders into `work`."""
    if not settings.labels and (settings.aoi or len(settings.inputs) > 1 or Path(settings.inputs[0]).is_file()):
        fix = "Give one labelled folder with no --aoi, or give imagery with the buildings drawn on it as --labels"
        raise InputError(settings.inputs[-1], "cannot be trained on without --labels", fix)
    if isinstance(card, GraderCard):
        prepared = _prepare_overhead(settings, card.classes, None, work)
    elif card.resolution_m:
        prepared = _prepare_overhead(settings, card.classes, card.resolution_m, work)
    else:
        prepared = Prepared(*_split_photos(settings, card, work), None)
    if not (any(prepared.taught.counts.values()) and any(prepared.held.counts.values())):
        raise InputError(settings.source, "has too few labelled places to hold some out", "Label more images or ground")
    continued = {counterpart(name, card.legend) for name in prepared.taught.classes}
    if lost := [name for name in card.classes if name not in continued]:
        log.warning("The labels have no %s, so the new model will never report that.", " or ".join(lost))
    return prepared


def _prepare_overhead(settings: TuningSettings, known: list[str], model_m: float | None, work: Path) -> Prepared:
    """A grader has no `model_m`: it learns at the imagery's own resolution."""
    classes, sites = _read_sites(settings, known, model_m or UNSTATED_M, work)
    _check(LabelledSet(classes, [site.labels for site in sites]), settings)
    resolution_m = model_m or max(FINEST_M, float(np.median([max(site.scene.metres) for site in sites])))
    km2 = sum(site.area.area * math.prod(site.scene.metres) for site in sites) / 1e6
    if km2 > (most := MAX_MEGAPIXELS * resolution_m**2):
        cause = f"covers {km2:,.0f} square km, where at most {most:,.0f} fit in memory"
        raise InputError(settings.source, cause, "Use fewer images, or a smaller --aoi")
    taught, held = _split_sites(classes, sites, Tiling(resolution_m, CHIP_PX, overlap_m=0), work)
    return Prepared(taught, held, resolution_m)


def _check(labelled: LabelledSet, settings: TuningSettings) -> None:
    if (count := sum(labelled.counts.values())) < MIN_LABELS:
        cause = f"has {count} labels on the imagery, where at least {MIN_LABELS} are needed"
        raise InputError(settings.source, cause, "Label more, and check that any CRS and --aoi are right")
    if len(labelled.classes) > MAX_CLASSES:
        cause = f"has over {MAX_CLASSES} classes, such as `{labelled.classes[-1]}`"
        raise InputError(settings.source, cause, "Check that they are the classes, and any --class-field")


def _split_photos(settings: TuningSettings, card: Card, work: Path) -> tuple[LabelledSet, LabelledSet]:
    labelled = own_classes(read_folder(Path(settings.inputs[0]), card.classes))
    _check(labelled, settings)
    photos = sorted(labelled.images, key=lambda image: image.path)
    is_held = held_out_photos([photo.label for photo in photos])
    taught = list(compress(photos, ~is_held))
    held = list(compress(photos, is_held))
    for part, name in (taught, TRAIN), (held, VAL):
        save_chips(photo_chips(part, card.input_size), labelled.classes, work / name)
    return LabelledSet(labelled.classes, taught), LabelledSet(labelled.classes, held)


def _read_sites(
    settings: TuningSettings, known: list[str], unstated_m: float, work: Path
) -> tuple[list[str], list[Site]]:
    if not settings.labels:
        return _folder_sites(settings, known, unstated_m, work)
    area = read_area(settings.aoi) if settings.aoi else None
    drawn = read_drawn(settings.labels, settings.class_field)
    delivery = open_delivery(settings.inputs, settings.scene_options, area)
    delivery.require_scenes()
    if delivery.failed:
        raise delivery.failed[0]
    return drawn_sites(delivery.scenes, drawn, area, known)


def _folder_sites(
    settings: TuningSettings, known: list[str], resolution_m: float, work: Path
) -> tuple[list[str], list[Site]]:
    read = read_folder(Path(settings.inputs[0]), known)
    sites = folder_sites(read.images, settings.scene_options, settings.resolution, resolution_m, work)
    sites = [building_sized(site, read.classes) for site in sites]
    labelled = own_classes(LabelledSet(read.classes, [site.labels for site in sites]))
    return labelled.classes, [replace(site, labels=image) for site, image in zip(sites, labelled.images, strict=True)]


def _split_sites(classes: list[str], sites: list[Site], tiling: Tiling, work: Path) -> tuple[LabelledSet, LabelledSet]:
    """The split is made on the ground, so scenes that overlap agree on it."""
    ground = held_out_ground(
        np.vstack([site.centres for site in sites]), np.hstack([site.labels.label for site in sites])
    )
    held = [replace(site, area=site.area & in_pixels(ground, site.scene)) for site in sites]
    taught = [replace(site, area=site.area - part.area) for site, part in zip(sites, held, strict=True)]
    return (
        save_chips(site_chips(taught, tiling), classes, work / TRAIN),
        save_chips(site_chips(held, tiling), classes, work / VAL),
    )
