"""Debian's QGIS, with no screen."""

import json
import os
import subprocess
import zipfile
from pathlib import Path

import cv2
import numpy as np
import pytest

from geodet.event.changes import COLOURS
from geodet.report import report
from geodet.report.canvas import rgb
from tests.event.made import quick_run, review
from tests.publish.made import CLASSES, houses, shapes
from tests.service.servers import serving

pytestmark = pytest.mark.skipif(
    not Path("/usr/lib/python3/dist-packages/qgis").is_dir(), reason="QGIS is not installed"
)
BOOLEAN, WHOLE, LONG, REAL, TEXT, TIME = 1, 2, 4, 6, 10, 16
"""Qt's numbers for the types."""
TYPES = {"class": TEXT, "score": REAL, "datetime": TIME, "reviewer": TEXT, "reviewed_at": TIME, "conflict": BOOLEAN}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    out = tmp_path_factory.mktemp("out")
    wards = shapes([0, 0, 99, 99], name=["Ward"])
    quick_run(out, "a", houses(9), CLASSES, found_in="footprints", zones=wards, floors=np.arange(9))
    review(out, "a-8", "damaged")
    report("storm", out / ".report", out=out, since="2011-01-01")
    return out


def in_qgis(folder, provider, *sources):
    """What QGIS says of the first layer, and the colours that it drew."""
    command = ["/usr/bin/python3", Path(__file__).with_name("in_qgis.py"), folder / "drawn.png", provider, *sources]
    environment = {"PATH": os.defpath, "HOME": str(folder), "QT_QPA_PLATFORM": "offscreen"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=300)
    assert done.returncode == 0, done.stderr
    pixels = cv2.imread(str(folder / "drawn.png"))[..., ::-1].reshape(-1, 3)
    drawn = pixels[(pixels < 255).any(axis=1)]
    return json.loads(done.stdout), set(map(tuple, np.unique(drawn, axis=0).tolist()))


def test_qgis_draws_the_geopackages_in_their_colours(out, tmp_path):
    folder = out / ".report"
    layers = [f"{folder}/buildings.gpkg|layername={name}" for name in ("buildings", "zones")]
    layer, colours = in_qgis(tmp_path, "ogr", *layers)
    assert layer["count"] == 9 and layer["types"].items() > (TYPES | {"floors": LONG}).items()
    assert colours > {rgb("#56b4e9"), rgb("#f0c808"), rgb("#d7301f")}
    assert rgb(COLOURS["newly_assessed"]) in in_qgis(tmp_path, "ogr", f"{folder}/changes.gpkg|layername=changes")[1]


def test_qgis_draws_the_shapefile_in_its_colours(out, tmp_path):
    with zipfile.ZipFile(out / ".report" / "buildings.zip") as archive:
        archive.extractall(tmp_path)
    layer, colours = in_qgis(tmp_path, "ogr", tmp_path / "buildings.shp")
    assert layer["count"] == 9 and rgb("#d7301f") in colours


def test_qgis_draws_the_live_layer_with_its_field_types(out, tmp_path):
    with serving(out) as server:
        layer, colours = in_qgis(tmp_path, "OAPIF", f"url='{server.url}/features' typename='storm'")
    assert layer["count"] == 9 and colours
    assert {name: layer["types"][name] for name in TYPES} == TYPES and layer["types"]["floors"] in (WHOLE, LONG)


def test_through_gdal_qgis_knows_the_type_of_a_field_that_is_still_empty(tmp_path):
    quick_run(tmp_path / "out", "a", houses(9), CLASSES)
    with serving(tmp_path / "out") as server:
        layer, colours = in_qgis(tmp_path, "ogr", f"OAPIF:{server.url}/features|layername=storm")
    assert layer["count"] == 9 and colours
    assert {name: layer["types"][name] for name in TYPES} == TYPES
