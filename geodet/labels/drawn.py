"""Reads labels that were drawn in a GIS, and lays them on their scenes."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path

import geopandas
import numpy as np
import pandas
import shapely

from geodet.boxes import Floats
from geodet.classes import NO_GRADE, known_meaning, spelling_key
from geodet.errors import InputError
from geodet.imagery.scene import Scene, to_map
from geodet.labels.labelled import LabelledImage, LabelledSet
from geodet.labels.names import own_classes, unite
from geodet.labels.sites import Site, in_pixels, whole
from geodet.lonlat import Shapes
from geodet.vectors.labels import read_labels
from geodet.vectors.source import VectorSource

log = logging.getLogger(__name__)
MARGIN_M = 10
"""Around the outermost labels, where no labelled area is given: about half the way to the next house."""
NEIGHBOURS_M = 100
"""A wider gap between labels parts two neighbourhoods."""


def read_drawn(source: VectorSource, field: str) -> geopandas.GeoSeries:
    """Polygons, indexed by their class name. It is "" for a building that was left ungraded."""
    labels = read_labels(source)
    for note in labels.notes:
        log.warning("%s", note)
    table = labels.table
    fields = {spelling_key(str(name)): name for name in table.columns.drop(table.geometry.name)}
    if spelling_key(field) not in fields:
        fix = f"Name the one that holds the classes with --class-field; it has: {', '.join(fields.values()) or 'none'}"
        raise InputError(source, f"has no field `{field}`", fix)
    names = [_class_name(value) for value in table[field if field in table else fields[spelling_key(field)]]]
    if not any(names):
        raise InputError(source, f"its field `{field}` is empty", "Fill it in, or name another with --class-field")
    if ungraded := names.count(""):
        log.warning(
            "%d features of %s have no grade in `%s`: they are neither taught nor scored.", ungraded, source, field
        )
    return table.geometry.set_axis(names)


def _class_name(value: object) -> str:
    """A name such as `not_detected`, which a run's own layer holds, is no grade."""
    if pandas.isna(value):
        return ""
    # A column of whole numbers arrives as floats once it has an empty value.
    name = f"{value:g}" if isinstance(value, float) else str(value).strip()
    return "" if known_meaning(name) == NO_GRADE else name


def drawn_sites(
    scenes: Sequence[Scene], drawn: geopandas.GeoSeries, area: shapely.Geometry | None, known: Sequence[str]
) -> tuple[list[str], list[Site]]:
    """The classes, and the scenes that have labelled ground: `area`, or else that among the labels."""
    projected = {crs: drawn.to_crs(crs) for crs in {scene.crs for scene in scenes}}
    used = np.zeros(len(drawn), bool)
    found = []
    for scene in scenes:
        rows = np.sort(projected[scene.crs].sindex.query(scene.outline, "intersects"))
        shapes = to_map(projected[scene.crs].to_numpy()[rows], ~scene.transform)
        ground = _labelled_ground(shapes, scene) if area is None else in_pixels(area, scene)
        inside = shapely.intersects(ground, shapes)
        used[rows[inside]] = True
        names = drawn.index.to_numpy()[rows[inside]]
        boxes = shapely.bounds(shapes[inside])
        graded = names != ""
        outlines = [_outline(shape) for shape in shapes[inside][graded]]
        classes, label = np.unique(names[graded], return_inverse=True)
        image = LabelledImage(Path(scene.name), boxes[graded], label, boxes[~graded], "", outlines=outlines)
        found.append((scene, ground, LabelledSet(classes.tolist(), [image])))
    if used.any() and not used.all():
        log.warning("Left out %d features that lie outside the imagery or the labelled area.", np.sum(~used))
    labelled = own_classes(unite([labels for _, _, labels in found], known))
    sites = [Site(scene, image, ground) for (scene, ground, _), image in zip(found, labelled.images, strict=True)]
    return labelled.classes, [site for site in sites if not site.area.is_empty]


def _labelled_ground(shapes: Shapes, scene: Scene) -> shapely.Geometry:
    """The hull of each neighbourhood of labels, in the scene's pixels. The houses between them were not drawn."""
    pixel_m = math.sqrt(math.prod(scene.metres))
    reaches = shapely.buffer(shapely.envelope(shapes), NEIGHBOURS_M / 2 / pixel_m, join_style="mitre")
    neighbourhoods = shapely.get_parts(shapely.union_all(reaches))
    owners, members = shapely.STRtree(shapes).query(neighbourhoods, "intersects")
    hulls = shapely.convex_hull(shapely.geometrycollections(shapes[members], indices=owners))
    return shapely.union_all(shapely.buffer(hulls, MARGIN_M / pixel_m)).intersection(whole(scene))


def _outline(shape: shapely.Geometry) -> Floats:
    """A building in several parts gets the hull of them all."""
    parts = shapely.get_parts(shape)
    polygon = parts[0] if len(parts) == 1 else shape.convex_hull
    return shapely.get_coordinates(shapely.get_exterior_ring(polygon))[:-1]
