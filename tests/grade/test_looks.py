"""What the grader's networks are given to see."""

import numpy as np
import pytest
import shapely
from affine import Affine

from geodet.grade.buildings import FOOTPRINTS, from_outlines
from geodet.grade.looks import group, look
from geodet.imagery.check import describe
from geodet.imagery.placement import to_lonlat
from geodet.imagery.scene import SceneOptions, Source, to_map
from geodet.inference.grader import Seen
from geodet.nets.spec import DESCRIPTOR, EMBEDDING
from tests.grade.test_evidence import card
from tests.pipeline.painted import CRS, GRID, paint, save


class Spy:
    """Is sure of every building, and keeps the subjects of each call."""

    def __init__(self):
        self.card = card()
        self.calls = []

    def see(self, network, subjects, before=None):
        self.calls.append(subjects)
        rows = np.zeros((len(subjects), 1))
        logits = rows + np.array([9, 0, 0])
        described = rows.repeat(DESCRIPTOR, axis=1)
        return Seen(described, rows, rows[:, 0], rows.repeat(EMBEDDING, axis=1), rows[:, 0], logits, rows, rows)


def scene(path, side, transform=GRID):
    return describe(Source(str(save(path, paint([], side), transform))), SceneOptions())


def footprints(boxes):
    on_map = to_map(shapely.box(*np.transpose(boxes)), GRID)
    outlines = shapely.transform(on_map, to_lonlat(CRS).transform, interleaved=False)
    return from_outlines(np.arange(len(boxes)).astype(str), FOOTPRINTS, outlines)


def test_before_imagery_is_read_little_finer_than_the_after_imagery(tmp_path):
    buildings = footprints([[20, 20, 40, 40], [150, 150, 170, 170]])
    buildings["before_scene"] = 0
    fine = scene(tmp_path / "before.tif", 800, GRID @ Affine.scale(0.24))
    grader = Spy()
    look(grader, scene(tmp_path / "after.tif", 192), buildings, [fine])
    before, after = (subjects[0] for subjects in grader.calls)
    assert before.metres == pytest.approx(0.48, abs=0.01)
    assert before.pixels.size < 1.2 * after.pixels.size


def test_a_crowded_block_is_split_into_bands(tmp_path, monkeypatch):
    monkeypatch.setattr("geodet.grade.looks.MOST_BUILDINGS", 2)
    buildings = footprints([[20, top, 40, top + 20] for top in (10, 120, 40, 150)])
    assert [rows.tolist() for rows in group(scene(tmp_path / "after.tif", 192), buildings)] == [[0, 2], [1, 3]]
