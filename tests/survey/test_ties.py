"""Which building each photo belongs to, and taking one off."""

import json
import shutil
from pathlib import Path

import geopandas
import pystac
import pytest
import shapely
from PIL import ExifTags

from geodet.errors import NotFoundError
from geodet.publish.folder import RunFolder, find_runs
from geodet.publish.stac import checksum
from geodet.survey.outlines import add_missing_outlines
from geodet.survey.results import read_survey
from geodet.survey.take_off import take_off
from geodet.survey.ties import attach, catalog_ties, ground_levels, reach
from tests.index.made import run
from tests.publish.made import JOPLIN, shapes
from tests.survey.made import gps_tags, save_photo, wall

RELEASED = Path(__file__).parents[1] / "released/catalog.zip"
STREET = [(0, 0, 10, 10), (20, 0, 30, 10), (40, 0, 50, 10), (500, 0, 510, 10)]


def street(shift=0, prefix="house"):
    boxes = [(left + shift, bottom, right + shift, top) for left, bottom, right, top in STREET]
    return shapes(boxes, building_id=[f"{prefix}-{number}" for number in range(len(boxes))])


def photo(path, damage=None, at=None, heading=None):
    tags = at and gps_tags(*JOPLIN.degrees(at))
    if heading:
        tags[ExifTags.GPS.GPSImgDirection] = heading
    pixels = wall(160, 120, [(damage, 20, 20, 100, 100)] if damage else [])
    pixels[:16, :16] = sum(path.name.encode()) % 100  # So that no two are copies.
    return save_photo(path, pixels, tags)


def tied(out, buildings):
    ties = catalog_ties(out)
    names = [Path(source).name for source in ties["source"]]
    return dict(zip(names, attach(ties, buildings).fillna(""), strict=True))


def test_photos_reach_their_buildings_by_position(tmp_path, survey):
    field = tmp_path / "field"
    photo(field / "one/front.jpg", "crack", at=(5, -6))
    photo(field / "one/back.jpg", at=(5, 16))
    photo(field / "one/side.jpg", at=(17, 5))  # Nearer to the neighbour.
    photo(field / "one/indoors.jpg", "spalling")
    photo(field / "walk/a.jpg", "debris", at=(32, 5), heading=90)
    photo(field / "walk/b.jpg", at=(505, -5))
    photo(field / "walk/far.jpg", at=(250, 0))
    photo(field / "walk/nowhere.jpg", "collapse")
    survey(field)
    one = dict.fromkeys(["front.jpg", "back.jpg", "side.jpg", "indoors.jpg"], "house-0")
    expected = one | {"a.jpg": "house-2", "b.jpg": "house-3", "far.jpg": "", "nowhere.jpg": ""}
    assert tied(tmp_path / "out", street()) == expected

    photo(field / "one/later.jpg", at=(5, -6))
    survey(field)  # The same pictures again, and one more.
    ties = catalog_ties(tmp_path / "out")
    levels = ground_levels(ties, street())
    assert levels["ground_level"].to_dict() == {"house-0": "moderate", "house-2": "heavy", "house-3": "not_detected"}
    assert levels["photos"].tolist() == [5, 1, 1]
    assert all(shapely.intersects(reach(ties), outline).any() for outline in street().geometry)


def test_a_footprints_photos_follow_it_by_place_and_never_go_to_a_neighbour(tmp_path, survey):
    street().drop(columns="building_id").to_file(tmp_path / "f.gpkg")
    survey(photo(tmp_path / "a.jpg", at=(25, -5)), footprints=tmp_path / "f.gpkg")
    assert tied(tmp_path / "out", street(shift=3, prefix="new")) == {"a.jpg": "new-1"}
    assert tied(tmp_path / "out", street().drop(1)) == {"a.jpg": ""}


def test_a_named_building_has_its_own_position_wherever_the_photo_was_taken(tmp_path, survey):
    out = tmp_path / "out"
    run(out, "first", STREET)
    files = photo(tmp_path / "a.jpg", "crack", at=(505, -5)), photo(tmp_path / "b.jpg")
    folder, found = survey(*files, building="first-1")
    house = street().geometry[1]
    assert house.contains(shapely.geometry.shape(RunFolder(folder).item["geometry"]))
    for name in "levels", "photos", "detections":
        assert RunFolder(folder).layer(name).read().within(house).all()
    assert "over 200 m from this building" in found.buildings[0].note
    shutil.rmtree(out / "storm")
    assert tied(out, street(shift=-2)) == {"a.jpg": "house-1", "b.jpg": "house-1"}

    take_off(folder, found.observations[0].source)
    (building,) = read_survey(folder).buildings
    assert (building.level, building.note, building.position) == ("not_detected", None, found.buildings[0].position)
    assert RunFolder(folder).notes == []


def test_no_surveys_or_no_buildings(tmp_path, survey):
    assert ground_levels(catalog_ties(tmp_path), street()).empty
    survey(photo(tmp_path / "a.jpg", at=(5, -5)))
    assert ground_levels(catalog_ties(tmp_path / "out"), street()[:0]).empty


def test_a_photo_that_is_taken_off_leaves_no_trace_and_the_rest_is_as_it_was(tmp_path, survey, validate):
    out = tmp_path / "out"
    street().drop(columns="building_id").assign(owner=list("ABCD")).to_file(tmp_path / "f.gpkg")
    photo(tmp_path / "day/private.jpg", "collapse", at=(5, -5))
    photo(tmp_path / "day/wall.jpg", "crack", at=(5, -5))
    photo(tmp_path / "day/other.jpg", at=(505, -5))
    folder, _ = survey(tmp_path / "day", footprints=tmp_path / "f.gpkg")

    take_off(folder, "day/private.jpg")
    files = [path for path in out.rglob("*") if path.is_file()]
    assert not [path for path in files if b"private" in path.name.encode() + path.read_bytes()]
    levels = geopandas.read_file(folder / "levels.geojson")
    assert dict(zip(levels["owner"], levels["level"], strict=True)) == {"A": "slight", "D": "not_detected"}
    assert RunFolder(folder).properties["geodet:model"] == "paint"
    assert tied(out, street(shift=2)) == {"wall.jpg": "house-0", "other.jpg": "house-3"}
    validate(folder / "item.json")
    with pytest.raises(NotFoundError):
        take_off(folder, "day/private.jpg")
    assert (tmp_path / "day/private.jpg").exists()

    assert survey(tmp_path / "day", footprints=tmp_path / "f.gpkg")[0] == folder  # Asked for again, it returns.
    for source in read_survey(folder).files:
        take_off(folder, source)
    assert not folder.exists()
    assert not list(pystac.Catalog.from_file(out / "catalog.json").get_children())


def released_with_photo(out):
    """The released catalog, whose survey is renamed as if it had come from a building's card."""
    shutil.unpack_archive(RELEASED, out)
    _, plain, ground = find_runs(out)
    building = plain.layer("buildings").read().iloc[-1]
    for name in "survey.json", "item.json":
        path = ground.path / name
        path.write_text(path.read_text().replace('"school"', json.dumps(building["building_id"])))
    return building, ground.path


def test_a_released_survey_gains_its_buildings_outline_once(tmp_path):
    building, folder = released_with_photo(tmp_path)
    same = geopandas.GeoDataFrame({"building_id": [building["building_id"]]}, geometry=[building.geometry], crs=4326)
    renamed = same.assign(building_id="new")
    assert tied(tmp_path, same) == {"wall.jpg": building["building_id"]}
    before = {path: path.read_bytes() for path in folder.rglob("*.*") if path.name != "item.json"}

    add_missing_outlines(tmp_path)
    assert tied(tmp_path, renamed) == {"wall.jpg": "new"}
    assert all(path.read_bytes() == content for path, content in before.items())
    asset = RunFolder(folder).item["assets"]["outlines.parquet"]
    assert asset["file:checksum"] == checksum(folder / "outlines.parquet")
    written = (folder / "item.json").stat().st_mtime_ns
    add_missing_outlines(tmp_path)
    assert (folder / "item.json").stat().st_mtime_ns == written
