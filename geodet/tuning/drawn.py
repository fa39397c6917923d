"""Reads labels that were drawn in a GIS, and lays them on their scenes."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path

import geopandas
import numpy as np
import pandas
import shapely

from geodet.errors import InputError
from geodet.imagery.scene import Scene, to_map
from geodet.training.coco import LabelledImage, LabelledSet
from geodet.tuning.names import key, own_classes, unite
from geodet.tuning.sites import Site, in_pixels, whole
from geodet.vectors.read import LONLAT, read_vector

log = logging.getLogger(__name__)
MARGIN_M = 10
"""Around the outermost labels, where no labelled area is given: about half the way to the next house."""
MOST_ENCLOSED = 10
"""A shape that holds more labels than this is no building."""


def read_drawn(path: Path, field: str) -> geopandas.GeoSeries:
    """Polygons, indexed by their class name. It is "" for a building that was left ungraded."""
    frame = read_vector(path, prefer="labels", keep_blank=True)
    fields = {key(str(name)): name for name in frame.columns.drop(frame.geometry.name)}
    if key(field) not in fields:
        fix = f"Name the one that holds the classes with --class-field; it has: {', '.join(fields.values()) or 'none'}"
        raise InputError(path, f"has no field `{field}`", fix)
    values = frame[field if field in frame else fields[key(field)]]
    # A column of whole numbers arrives as floats once it has an empty value.
    names = ["" if pandas.isna(v) else f"{v:g}" if isinstance(v, float) else str(v).strip() for v in values]
    shapes = frame.geometry.to_numpy()
    if len(blank := np.flatnonzero(shapely.get_num_coordinates(shapes) == 0)):
        raise InputError(path, f"feature {blank[0] + 1} has no readable shape", "Draw it again, or delete its row")
    enclosing = shapely.STRtree(shapely.centroid(shapes)).query(shapes, "contains")[0]
    for faulty, cause, fix in (
        (shapely.area(shapes) == 0, "is a point or a line", "Draw each building as a polygon"),
        (
            np.bincount(enclosing, minlength=len(shapes)) > MOST_ENCLOSED + 1,
            "encloses many others",
            "Keep the labelled area in a file of its own, for --aoi",
        ),
    ):
        if faulty.any():
            n = int(faulty.argmax())
            place = frame.geometry.iloc[[n]].representative_point().to_crs(LONLAT).iloc[0]
            raise InputError(path, f"feature {n + 1} (longitude {place.x:.5f}, latitude {place.y:.5f}) {cause}", fix)
    if not any(names):
        raise InputError(path, f"its field `{field}` is empty", "Fill it in, or name another with --class-field")
    if ungraded := names.count(""):
        log.warning("%d features of %s have no `%s`: they are neither taught nor scored.", ungraded, path, field)
    return frame.geometry.set_axis(names)


def drawn_sites(
    scenes: Sequence[Scene], drawn: geopandas.GeoSeries, area: shapely.Geometry | None, known: Sequence[str]
) -> tuple[list[str], list[Site]]:
    """The classes, and the scenes that have labelled ground: `area`, or else the hull of each scene's labels."""
    projected = {crs: drawn.to_crs(crs) for crs in {scene.crs for scene in scenes}}
    used, found = np.zeros(len(drawn), bool), []
    for scene in scenes:
        rows = np.sort(projected[scene.crs].sindex.query(scene.outline, "intersects"))
        shapes = to_map(projected[scene.crs].to_numpy()[rows], ~scene.transform)
        if area is None:
            margin = MARGIN_M / math.sqrt(math.prod(scene.metres))
            ground = shapely.GeometryCollection(list(shapes)).convex_hull.buffer(margin).intersection(whole(scene))
        else:
            ground = in_pixels(area, scene)
        inside = shapely.intersects(ground, shapes)
        used[rows[inside]] = True
        names, boxes = drawn.index.to_numpy()[rows[inside]], shapely.bounds(shapes[inside])
        classes, label = np.unique(names[names != ""], return_inverse=True)
        image = LabelledImage(Path(scene.name), boxes[names != ""], label, boxes[names == ""], "")
        found.append((scene, ground, LabelledSet(classes.tolist(), [image])))
    if used.any() and not used.all():
        log.warning("Left out %d features that lie outside the imagery or the labelled area.", np.sum(~used))
    labelled = own_classes(unite([labels for _, _, labels in found], known))
    sites = [Site(scene, image, ground) for (scene, ground, _), image in zip(found, labelled.images, strict=True)]
    return labelled.classes, [site for site in sites if not site.area.is_empty]
