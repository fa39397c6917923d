"""Scenes and their sightings, drawn in metres, for the standing rule."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame

from geodet.classes import Classes
from geodet.detect.standing import settle
from geodet.detect.visits import Visit
from geodet.lonlat import Plane, conform

CLASSES = Classes.of(["undamaged", "damaged", "destroyed"])
OSLO, FIJI = Plane(10, 60), Plane(179.9995, -16.8)  # 180 degrees runs 53 m east of Fiji's origin
HOUR = 3600


def shape(place):
    return place if place is None or isinstance(place, shapely.Geometry) else shapely.box(*place)


@dataclass
class Scene:
    name: str
    ground: object
    seen: list = field(default_factory=list)
    """Each is a place and a class, and perhaps a dictionary of other columns."""
    hours: float | None = None
    sure: bool = True
    options: dict = field(default_factory=dict)

    def visit(self, plane):
        ground = conform(shapely.transform([shape(self.ground)], plane.degrees))[0]
        captured = None if self.hours is None else self.hours * HOUR
        fields = {"scene_id": self.name, "name": self.name, "captured": captured, "sure": self.sure} | self.options
        return Visit(ground=ground, classes=CLASSES, **fields)

    def table(self, position, plane):
        rows = [
            {"building_id": f"{self.name}{number}", "class": name, "score": 0.8, "found_in": "after", **dict(*more)}
            for number, (_, name, *more) in enumerate(self.seen)
        ]
        shapes = conform(shapely.transform(np.array([shape(each[0]) for each in self.seen], object), plane.degrees))
        table = pd.DataFrame(rows, columns=["building_id", "class", "score", "found_in"])
        return GeoDataFrame(table.assign(visit=position, scene=self.name), geometry=shapes, crs=4326)


def settled(scenes, plane=OSLO):
    """Every sighting with its fate, and its outline back in metres."""
    tables = [scene.table(position, plane) for position, scene in enumerate(scenes)]
    verdict = settle([scene.visit(plane) for scene in scenes], lambda: tables)
    rows = pd.concat([settled for _, settled in verdict.applied(tables)], ignore_index=True)
    return pd.DataFrame(rows).assign(geometry=plane.project(rows.geometry.to_numpy()))


def standing(*scenes, plane=OSLO):
    """The ids that stand, which must not depend on the order of the scenes."""
    answers = [settled(order, plane).query("stands")["building_id"] for order in (scenes, scenes[::-1])]
    assert sorted(answers[0]) == sorted(answers[1])
    return sorted(answers[0])


def random_scenes(random, count, side=160):
    """Overlapping scenes of one town, with and without dates, that miss some houses and misplace or misjudge others."""
    corners = np.stack(np.meshgrid(*[np.arange(0, side, 16.0)] * 2), axis=-1).reshape(-1, 2)
    town = np.hstack([corners, corners + random.uniform(7, 19, corners.shape)])
    scenes = []
    for number in range(count):
        corner = random.uniform(-20, side / 2, 2)
        ground = shapely.box(*corner, *corner + random.uniform(40, side * 0.7, 2))
        houses = town[random.random(len(town)) < 0.8] + np.tile(random.uniform(-3, 3, 2), 2)
        shown = [piece for piece in shapely.intersection(shapely.box(*houses.T), ground) if piece.area > 6]
        seen = [
            (piece, random.choice(CLASSES.names), {"score": random.choice([0.5, 0.7, 0.9]), "found_in": found_in})
            for piece, found_in in zip(
                shown, random.choice(["after", "unmatched"], len(shown), p=[0.9, 0.1]), strict=True
            )
        ]
        hours = random.choice([None, 10, 10 + 5 / 6, 11 + 2 / 3, 34, 58])
        scenes.append(Scene(f"s{number}-", ground, seen, hours, sure=bool(random.random() < 0.6)))
    return scenes
