"""Lays out a report's maps: the shaded zones, and the pictures of the buildings with the zones' lines on them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import shapely

from geodet.boxes import Floats
from geodet.event.zones import polygons
from geodet.lonlat import Bounds, Plane, Shapes, middles, span
from geodet.report.canvas import Canvas
from geodet.report.labels import Label, Name, place_labels
from geodet.report.pictures import Site, Sites, length_text, scale_bar_m
from geodet.report.places import NOWHERE, framed, gather, part_boxes, position_text, size_m, within
from geodet.report.ranking import Ranking

TALLEST_PX = 470
"""A map of this height shares the first page with the counts, on Letter paper too."""
_PAGE_PX = {"wide": 680, "narrow": 350}
"""The width of the text on paper, and on a phone."""
_UNITS = 1000
_MOST_MAPS = 4
_MOST_PARTS = 8
"""The zones are parted among so many places at most, and the worst hit of those get the maps."""
_MAPS_GAP = 0.5
_CROWDED = 0.05
"""Shares of a map's long side: the gap at which it may be parted, and how near two zones must lie for that."""
_MOST_GROWTH = 2.5
"""A map grows by up to this much to take in the zones that were not assessed."""
_ROOM_ENOUGH = 0.7
_MOST_NAMES = 100
_MOST_LINES = 500
_SPECK_ZONE = 0.05
_SPECK_GROUND = 0.015
"""Of a map's long side. Anything smaller is drawn as a dot."""
_MOST_DOTS = 60
"""More small zones than this are the blocks of a town, which show best as they are."""


@dataclass(frozen=True)
class Area:
    path: str
    shade: str


@dataclass(frozen=True)
class Dot:
    at: tuple[float, float]
    shade: str | None
    """None for assessed ground."""


@dataclass(frozen=True)
class Map:
    canvas: Canvas
    labels: dict[str, list[Label]]
    """For a `wide` and a `narrow` page."""
    areas: list[Area] = field(default_factory=list)
    ground: str = ""
    dots: list[Dot] = field(default_factory=list)
    lines: str = ""
    site: Site | None = None
    """Set if the map is a picture of the buildings."""
    zone: str | None = None
    """The one that fills most of an inset."""

    @property
    def bar(self) -> tuple[float, str]:
        """The scale bar's share of the width, and its length."""
        metres = scale_bar_m(self.canvas)
        return metres / self.canvas.metres_per_pixel / self.canvas.width, length_text(metres)

    @property
    def position(self) -> str:
        return position_text(self.canvas.plane)


def zone_maps(ranking: Ranking, assessed: shapely.Geometry, sites: Sites) -> list[Map]:
    shapes = polygons(ranking.table)
    is_seen = ~np.isnan(ranking.harm)
    boxes = np.vstack([part_boxes(shapes[is_seen]), part_boxes(np.array([assessed]))])
    zone_middles = middles(shapely.bounds(shapes[is_seen]))
    places = _apart(boxes, zone_middles) or [span(part_boxes(shapes)) or NOWHERE]
    places.sort(key=lambda place: -ranking.harm[is_seen][within(place, *zone_middles.T)].sum())
    if len(places) == 1:
        frames = [framed(_with_unseen(places[0], part_boxes(shapes[~is_seen])), 0.03, (0.45, 1.2))]
    else:
        shape = 0.8 if len(places) == 2 else 0.68  # Two rows of maps must be no taller than one large one.
        frames = [framed(place, 0.1, (shape, shape)) for place in places[:_MOST_MAPS]]
    across = {"wide": min(len(frames), 2), "narrow": 1}
    return [_zone_map(Canvas(frame, _UNITS), ranking, shapes, assessed, sites, across) for frame in frames]


def _apart(boxes: Floats, zone_middles: Floats) -> list[Bounds]:
    """One map tells best how the zones lie, so it is parted only where they crowd each other far from the rest."""
    waiting = gather(boxes, most=1)
    places: list[Bounds] = []
    while waiting:
        place = waiting.pop(0)
        parts = [place]
        if len(places) + len(waiting) + 2 <= _MOST_PARTS and _is_crowded(place, zone_middles):
            parts = gather(boxes[within(place, *middles(boxes).T)], 2, _MAPS_GAP)
        if len(parts) > 1:
            waiting += parts
        else:
            places.append(place)
    return sorted(places)


def _is_crowded(place: Bounds, zone_middles: Floats) -> bool:
    points = shapely.points(Plane.around(place).metres(zone_middles[within(place, *zone_middles.T)]))
    _, distances = shapely.STRtree(points).query_nearest(points, return_distance=True, exclusive=True)
    return bool((distances < _CROWDED * size_m(place).max()).any())


def _with_unseen(seen: Bounds, unseen: Floats) -> Bounds:
    whole = span(np.vstack([seen, unseen])) or seen
    return whole if size_m(whole).max() <= _MOST_GROWTH * size_m(seen).max() else seen


def _zone_map(
    canvas: Canvas, ranking: Ranking, shapes: Shapes, assessed: shapely.Geometry, sites: Sites, across: dict[str, int]
) -> Map:
    rows = np.flatnonzero(canvas.meets(shapes))
    shades = ranking.shades[rows]
    drawn = _on_canvas(canvas, shapes[rows])
    is_speck = _are_specks(canvas, shapes[rows])
    spots = _label_places(canvas, shapes[rows], drawn, is_speck)

    largest_first = np.argsort(-shapely.area(drawn), kind="stable")
    largest_first = largest_first[~is_speck[largest_first]]
    paths = _paths(drawn[largest_first])
    areas = [Area(path, shade) for path, shade in zip(paths, shades[largest_first], strict=True) if path]
    worst_last = np.flatnonzero(is_speck & ~np.isnan(spots[:, 0]))[::-1]
    zone_dots = [Dot(tuple(spots[row]), shades[row]) for row in worst_last]

    # A zone's own dot stands for the ground in it, and its inset bears its name.
    dotted = shapely.union_all(shapely.envelope(shapes[rows[is_speck]]))
    small = [place for place in sites.places if size_m(place).max() < _SPECK_GROUND * _side_m(canvas)]
    ground_dots = [Dot(at, None) for place in small if (at := _middle_at(canvas, place, dotted))]
    marks = [
        Name(site.letter, at, is_mark=True)
        for site in sites.shown
        if site.letter and (at := _middle_at(canvas, site.canvas.bounds, dotted))
    ]
    names = _names(ranking.table["zone"].to_numpy()[rows], canvas, drawn, spots, is_speck)
    parts = shapely.get_parts(assessed)
    ground = "".join(_paths(_on_canvas(canvas, parts[canvas.meets(parts)])))
    labels = _labels([*marks, *names], canvas, across)
    return Map(canvas, labels, areas, ground, [*ground_dots, *zone_dots])


def site_maps(sites: Sites, ranking: Ranking) -> list[Map]:
    shapes = polygons(ranking.table)
    return [_site_map(site, ranking.table["zone"].to_numpy(), shapes) for site in sites.shown]


def _site_map(site: Site, names: np.ndarray, shapes: Shapes) -> Map:
    canvas = site.canvas
    rows = np.flatnonzero(canvas.meets(shapes))[:_MOST_LINES]
    drawn = _on_canvas(canvas, shapes[rows])
    lines = "".join(_paths(drawn))
    if site.letter:
        largest = rows[shapely.area(drawn).argmax()] if lines else None
        zone = None if largest is None else names[largest]
        return Map(canvas, {}, lines=lines, site=site, zone=zone)
    no_specks = np.zeros(len(rows), bool)
    spots = _label_places(canvas, shapes[rows], drawn, no_specks)
    labels = _labels(_names(names[rows], canvas, drawn, spots, no_specks), canvas, {"wide": 1, "narrow": 1})
    return Map(canvas, labels, lines=lines, site=site)


def _on_canvas(canvas: Canvas, shapes: Shapes) -> Shapes:
    """In the canvas's pixels, with no more corners than it shows, and cut just beyond its edge."""
    edge = shapely.box(-9, -9, canvas.width + 9, canvas.height + 9)
    simple = shapely.simplify(shapely.transform(shapes, canvas.place), 0.7)
    cut = shapely.intersection(shapely.make_valid(simple, method="structure", keep_collapsed=False), edge)
    return shapely.buffer(cut, 0)  # Where a shape only touches the edge, a line is left.


def _paths(drawn: Shapes) -> list[str]:
    """Each shape as an SVG path, which writes its corners as WKT does."""
    rings = (re.findall(r"\(([^()]+)\)", text) for text in shapely.to_wkt(drawn, rounding_precision=0))
    return ["".join(f"M{ring}Z" for ring in each).replace(", ", " ") for each in rings]


def _label_places(canvas: Canvas, shapes: Shapes, drawn: Shapes, is_speck: np.ndarray) -> Floats:
    """(n, 2): a point in each shape, as shares of the canvas. NaN for one that is out of view."""
    points = shapely.point_on_surface(drawn)
    is_box = shapely.get_num_coordinates(drawn) <= 5
    named = np.flatnonzero(~is_box)[:_MOST_NAMES]
    points[named] = _roomiest_points(drawn[named])
    points[is_speck] = shapely.transform(shapely.centroid(shapes[is_speck]), canvas.place)
    shares = shapely.bounds(points)[:, :2] / (canvas.width, canvas.height)
    shares[((shares < 0) | (shares > 1)).any(axis=1)] = np.nan
    return shares


def _roomiest_points(drawn: Shapes) -> Shapes:
    """The centroid, unless another point lies much further from the edge."""
    radii = shapely.maximum_inscribed_circle(drawn, _UNITS / 100)
    centroids = shapely.centroid(drawn)
    room = shapely.distance(shapely.boundary(drawn), centroids) * shapely.contains(drawn, centroids)
    return np.where(room >= _ROOM_ENOUGH * shapely.length(radii), centroids, shapely.get_point(radii, 0))


def _names(texts: np.ndarray, canvas: Canvas, drawn: Shapes, spots: Floats, is_speck: np.ndarray) -> list[Name]:
    in_view = np.flatnonzero(~np.isnan(spots[:, 0]))[:_MOST_NAMES]
    areas = shapely.transform(drawn[in_view], lambda pixels: pixels / (canvas.width, canvas.height))
    areas[is_speck[in_view]] = None
    return [Name(str(texts[row]), tuple(spots[row]), area) for row, area in zip(in_view, areas, strict=True)]


def _labels(names: Sequence[Name], canvas: Canvas, across: dict[str, int]) -> dict[str, list[Label]]:
    shape = canvas.height / canvas.width
    widths = {page: min(pixels / across[page], TALLEST_PX / shape) for page, pixels in _PAGE_PX.items()}
    return {page: place_labels(names, width, width * shape) for page, width in widths.items()}


def _side_m(canvas: Canvas) -> float:
    return _UNITS * canvas.metres_per_pixel


def _are_specks(canvas: Canvas, shapes: Shapes) -> np.ndarray:
    west, south, east, north = canvas.plane.boxes(shapes).T
    is_small = np.maximum(east - west, north - south) < _SPECK_ZONE * _side_m(canvas)
    return is_small & (is_small.sum() <= _MOST_DOTS)


def _middle_at(canvas: Canvas, place: Bounds, unless_in: shapely.Geometry) -> tuple[float, float] | None:
    middle = Plane.around(place).degrees(np.zeros((1, 2)))
    if not within(canvas.bounds, *middle.T)[0] or shapely.intersects_xy(unless_in, middle)[0]:
        return None
    across, down = (canvas.place(middle)[0] / (canvas.width, canvas.height)).tolist()
    return across, down
