import json
import os
from pathlib import Path

import geopandas
import numpy as np
import pytest
import shapely
from PIL import ExifTags, Image

from geodet.errors import InputError
from geodet.imagery.video import Video
from geodet.lonlat import Plane
from geodet.survey.files import _names
from geodet.survey.results import read_survey
from geodet.survey.run import execute
from geodet.survey.settings import SurveySettings
from tests.survey.made import gps_tags, save_photo, save_video, wall

TOWN = Plane(-21.9, 64.1)  # Far enough north that a degree of longitude is under half a degree of latitude.


def photo(path, *names, at=None):
    damage = [(name, 20 + 120 * n, 100, 100 + 120 * n, 300) for n, name in enumerate(names)]
    return save_photo(path, wall(damage=damage), at and gps_tags(*TOWN.degrees(np.array(at))))


def footprints(path, **columns):
    """Two houses: one 20 m east of the town's middle, and one 25 m north."""
    shapes = shapely.transform([shapely.box(20, -5, 30, 5), shapely.box(-5, 25, 5, 35)], TOWN.degrees)
    geopandas.GeoDataFrame(columns, geometry=shapes, crs=4326).to_crs(3857).to_file(path)
    return path


def levels(found):
    return {building.name: building.level for building in found.buildings}


def test_folders_are_buildings_and_a_broken_file_costs_only_itself(tmp_path, survey):
    field = tmp_path / "field"
    photo(field / "école/1.jpg", "collapse", at=(0, 0))
    photo(field / "école/1.PNG", "crack")
    photo(field / "shop/1.jpg")
    save_video(field / "shop/1.mp4", [wall(damage=[("crack", 9, 9, 99, 99)])] * 4, location="+64.1-021.9/")
    (field / "barn").mkdir()
    for name in ("barn/1.jpg", "shop/2.mp4", "shop/notes.txt", "shop/._1.jpg"):
        (field / name).write_text("not a picture")
    folder, found = survey(field, field / "shop/1.jpg")

    assert levels(found) == {"école": "severe", "shop": "slight", "barn": "not_assessed"}
    assert [failure.source for failure in found.failures] == ["barn/1.jpg", "shop/2.mp4"]
    assert found.skipped == ["shop/notes.txt"]
    assert read_survey(folder) == found
    assert len({file.annotated for file in found.observations}) == len(list(folder.glob("annotated/*"))) == 4

    points = geopandas.read_file(folder / "detections.gpkg", layer="photos").set_index("scene").geometry
    assert points["école/1.jpg"].coords[0] == points["shop/1.mp4"].coords[0] == pytest.approx((-21.9, 64.1))
    assert points.isna().sum() == 4
    features = json.loads((folder / "detections.geojson").read_bytes())["features"]
    assert sorted((f["properties"]["class"], bool(f["geometry"])) for f in features) == [
        ("collapse", True),
        ("crack", False),
        ("crack", True),
    ]
    item = json.loads((folder / "item.json").read_bytes())
    assert (item["properties"]["geodet:status"], item["properties"]["geodet:crack"]) == ("partial", 2)
    assert all((folder / asset["href"]).is_file() for asset in item["assets"].values())


@pytest.mark.parametrize("at", [None, (0, 0)])
def test_the_item_is_valid_stac(tmp_path, survey, validate, at):
    folder, _ = survey(photo(tmp_path / "1.jpg", "crack", at=at), photo(tmp_path / "2.jpg"))
    validate(folder / "item.json")
    validate(folder.parent / "collection.json")


def test_nothing_found_is_not_called_safe(tmp_path, survey):
    folder, found = survey(photo(tmp_path / "<b>house/1.jpg"))
    assert levels(found) == {"<b>house": "not_detected"}
    report = (folder / "report.html").read_text()
    assert "does not mean that the building is safe" in report
    assert "<b>house" not in report
    assert json.loads((folder / "item.json").read_bytes())["geometry"] is None


def test_the_annotated_copy_shows_the_box_and_hides_the_position(tmp_path, survey):
    folder, found = survey(photo(tmp_path / "1.png", "collapse", at=(0, 0)))
    with Image.open(folder / found.observations[0].annotated) as image:
        assert not image.getexif()
        assert image.getpixel((22, 97))[0] > image.getpixel((22, 97))[2] + 60


def test_photos_go_to_the_nearest_footprint_in_metres(tmp_path, survey):
    photo(tmp_path / "day/1.jpg", "spalling", at=(0, 0))
    photo(tmp_path / "day/2.jpg", "crack", at=(25, -12))
    photo(tmp_path / "day/3.jpg", at=(0, 40))
    photo(tmp_path / "day/far.jpg", "debris", at=(0, -200))
    photo(tmp_path / "day/nowhere.jpg")
    own = footprints(tmp_path / "f.gpkg", level=[2, 1], Name=["Café", None], CLASS=["Undamaged ", "residential"])
    folder, found = survey(tmp_path / "day", footprints=own)
    assert [(b.level, b.overhead_class, b.sources) for b in found.buildings] == [
        ("moderate", "undamaged", ["day/1.jpg", "day/2.jpg"]),
        ("not_detected", None, ["day/3.jpg"]),
        ("heavy", None, ["day/far.jpg", "day/nowhere.jpg"]),
    ]
    assert [b.known_as for b in found.buildings] == ["Café", None, None]
    assert "no footprint within 30 m" in found.buildings[2].note
    east = geopandas.read_file(folder / "levels.geojson").iloc[0]
    assert (east["evidence"], east["source_level"], east["indicative"]) == ("spalling 1, crack 1 in 2 files", 2, True)
    assert TOWN.metres(np.array(east.geometry.coords[0])) == pytest.approx((25, 0), abs=0.1)


@pytest.mark.parametrize(
    ("heading", "house", "noted"), [(10, "north", False), (100, "east", False), (None, "east", True)]
)
def test_a_photo_between_two_houses_goes_to_the_one_that_it_faces(tmp_path, survey, heading, house, noted):
    tags = gps_tags(*TOWN.degrees(np.array([0, 2])))
    if heading:
        tags[ExifTags.GPS.GPSImgDirection] = heading
    between = save_photo(tmp_path / "1.jpg", wall(), tags)
    (building,) = survey(between, footprints=footprints(tmp_path / "f.gpkg", name=["east", "north"]))[1].buildings
    assert building.known_as == house
    assert bool(building.note) == noted


def test_a_runs_geopackage_gives_the_overhead_class(tmp_path, survey):
    package = tmp_path / "detections.gpkg"
    zone = shapely.transform(shapely.box(-99, -99, 99, 99), TOWN.degrees)
    geopandas.GeoDataFrame(geometry=[zone], crs=4326).to_file(package, layer="zones")
    graded = footprints(tmp_path / "f.gpkg", building_id=["a", "b"], **{"class": ["roofless", "intact"]})
    geopandas.read_file(graded).to_file(package, layer="buildings")
    _, found = survey(photo(tmp_path / "1.jpg", at=(0, 0)), footprints=package)
    assert found.buildings[0].overhead_class == "roofless"


def test_a_folder_that_spans_a_town_is_not_placed_as_one_building(tmp_path, survey):
    _, found = survey(*(photo(tmp_path / f"day/{n}.jpg", at=(900 * n, 0)) for n in range(2)))
    assert found.buildings[0].position is None
    assert "--footprints" in found.buildings[0].note


def test_a_named_building_takes_every_file(tmp_path, survey):
    folder, found = survey(photo(tmp_path / "a/1.jpg", "crack"), photo(tmp_path / "b/1.jpg", "debris"), building="Hall")
    assert levels(found) == {"Hall": "heavy"}
    assert json.loads((folder / "item.json").read_bytes())["properties"]["title"] == "Survey of Hall"


def test_a_survey_is_repeated_only_after_a_change_and_never_reads_its_own_results(tmp_path, survey):
    photo(tmp_path / "1.jpg", "crack")
    first, _ = survey(tmp_path)
    written = (first / "item.json").read_bytes()
    assert (survey(tmp_path)[0] / "item.json").read_bytes() == written
    photo(tmp_path / "1.jpg", "debris")
    second, found = survey(tmp_path)
    assert second != first
    assert list(levels(found).values()) == ["heavy"]


def test_results_written_among_the_photos_hide_none_and_add_none(tmp_path, survey):
    photo(tmp_path / "field/house/1.jpg", "crack")
    survey(tmp_path / "field", out=tmp_path / "field/house")
    for folder in "field", "field/house":
        _, found = survey(tmp_path / folder)
        assert ([file.source for file in found.observations], found.skipped) == (["house/1.jpg"], [])


def test_a_change_to_a_shapefiles_attributes_alone_is_noticed(tmp_path, survey):
    house, own = photo(tmp_path / "1.jpg", at=(0, 0)), footprints(tmp_path / "f.shp", name=["Hall", "Mill"])
    survey(house, footprints=own)
    footprints(tmp_path / "new.shp", name=["School", "Mill"]).with_suffix(".dbf").replace(own.with_suffix(".dbf"))
    assert survey(house, footprints=own)[1].buildings[0].known_as == "School"


def test_ctrl_c_does_not_wait_for_a_video(tmp_path, paint_model, monkeypatch):
    inputs = photo(tmp_path / "1.jpg"), save_video(tmp_path / "2.mp4", [wall()])
    frames = iter(range(1000))
    monkeypatch.setattr(Video, "samples", lambda _: ((n / 5, wall()) for n in frames))

    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        execute(SurveySettings(inputs=inputs, out=tmp_path / "out", model=str(paint_model)), interrupt)
    assert next(frames, None) is not None
    assert not list(tmp_path.glob("out/**/*.mp4"))


def test_odd_names_and_links(tmp_path, survey):
    photo(tmp_path / "in/a" / os.fsdecode(b"caf\xe9 #1?.jpg"), "crack")
    (tmp_path / "in/a/up").symlink_to(tmp_path / "in")
    (tmp_path / "in/a/gone.jpg").symlink_to(tmp_path / "missing.jpg")
    _, found = survey(tmp_path / "in")
    assert [file.source for file in (*found.observations, *found.failures)] == ["a/caf\\xe9 #1?.jpg", "a/gone.jpg"]


@pytest.mark.parametrize(("name", "message"), [("ortho.tif", "geodet run"), ("notes.txt", "no photos")])
def test_a_folder_with_nothing_usable_leaves_no_run(tmp_path, survey, name, message):
    save_photo(tmp_path / "in" / name, wall(), format="TIFF")
    with pytest.raises(InputError, match=message):
        survey(tmp_path / "in")
    assert not list(tmp_path.glob("out/**/item.json"))


def test_files_with_no_folder_in_common_are_not_named_by_their_whole_paths():
    files = [Path("/home/ann/claims/12 Elm/a.jpg"), Path("/media/card/DCIM/a.jpg"), Path("/media/card/DCIM/b.jpg")]
    assert list(_names(files, []).values()) == ["12 Elm/a.jpg", "DCIM/a.jpg", "DCIM/b.jpg"]
    files[0] = Path("/home/ann/phone/DCIM/a.jpg")
    assert list(_names(files, []).values()) == ["phone/DCIM/a.jpg", "card/DCIM/a.jpg", "card/DCIM/b.jpg"]
