import json
from types import SimpleNamespace

import geopandas
import numpy as np
import pandas
import pytest
import shapely
from PIL import Image

from geodet.classes import Classes
from geodet.errors import InputError
from geodet.labels.coco import read_coco
from geodet.training.prepare import prepare
from geodet.training.settings import TuningSettings
from tests.labels import town

CLASSES = ["undamaged", "damaged", "destroyed"]
OVERHEAD = SimpleNamespace(resolution_m=0.5, classes=CLASSES, legend=Classes.of(CLASSES))


def prepared(folder, card=OVERHEAD, **settings):
    (folder / "work").mkdir()
    prepare(TuningSettings.parse(settings, "options"), card, folder / "work")
    return read_coco(folder / "work/train"), read_coco(folder / "work/val")


def from_gis(folder, labels, scenes=None, **settings):
    labels.to_file(folder / "labels.gpkg")
    scenes = scenes or [town.draw(folder / "town.tif")]
    return prepared(folder, inputs=scenes, labels=folder / "labels.gpkg", **settings)


def labelled_roofs(part):
    """The numbers of the roofs under the labels, each of which must fit its roof and have its class."""
    roofs = []
    for image in part.images:
        pixels = np.asarray(Image.open(image.path))
        for (left, top, right, bottom), label in zip(image.xyxy.round().astype(int), image.label, strict=True):
            _, number, blue = np.median(pixels[top:bottom, left:right], axis=(0, 1))
            assert np.mean(pixels[top:bottom, left:right, 0] == town.ROOF_RED) > 0.8
            assert part.classes[label] == ("toit arraché" if blue else "undamaged")
            roofs.append(int(number))
    return roofs


def roof_pixels(part):
    """How many pixels of each roof the images show."""
    pixels = np.vstack([np.asarray(Image.open(image.path)).reshape(-1, 3) for image in part.images])
    return np.bincount(pixels[pixels[:, 0] == town.ROOF_RED, 1], minlength=town.SIDE**2)


@pytest.mark.parametrize(("metres", "south_up", "crs"), [(0.5, False, 4326), (0.25, True, 3857)])
def test_labels_in_any_crs_land_on_their_roofs_and_no_pixel_is_in_both_parts(tmp_path, metres, south_up, crs):
    scene = town.draw(tmp_path / "town.tif", metres, south_up)
    train, val = from_gis(tmp_path, town.buildings().to_crs(crs), [scene])

    assert train.classes == val.classes == ["undamaged", "toit arraché"]
    assert not set(labelled_roofs(train)) & set(labelled_roofs(val))
    assert len(labelled_roofs(train) + labelled_roofs(val)) > 0.9 * town.SIDE**2
    for name, total in town.buildings()["Class"].str.lower().value_counts().items():
        assert 0.15 < val.counts[name] / total < 0.35
    assert (roof_pixels(train) + roof_pixels(val) == (town.ROOF / 0.5) ** 2).all()


def test_scenes_of_the_same_ground_hold_out_the_same_places(tmp_path):
    scenes = [town.draw(tmp_path / "a.tif"), town.draw(tmp_path / "b.tif", 0.25)]
    train, val = from_gis(tmp_path, town.buildings(), scenes)
    assert len(labelled_roofs(val)) == 2 * len(set(labelled_roofs(val))) > 0
    assert not set(labelled_roofs(train)) & set(labelled_roofs(val))


@pytest.mark.parametrize("with_aoi", [True, False])
def test_unlabelled_ground_is_blank(tmp_path, with_aoi):
    north = town.SIDE * 5
    area = shapely.box(town.WEST, town.NORTH - 5 * town.SPACING, town.WEST + 1000, town.NORTH)
    geopandas.GeoSeries([area], crs=town.CRS).to_file(tmp_path / "area.geojson")
    options = {"aoi": tmp_path / "area.geojson"} if with_aoi else {}
    train, val = from_gis(tmp_path, town.buildings()[: None if with_aoi else north], **options)
    assert np.flatnonzero(roof_pixels(train) + roof_pixels(val)).tolist() == list(range(north))


def test_an_ungraded_building_is_ignored_and_numbers_are_names(tmp_path, caplog):
    labels = town.buildings().assign(grade=[None, 2, *[1] * (town.SIDE**2 - 2)])
    train, val = from_gis(tmp_path, labels, class_field="GRADE")
    assert train.classes == ["1", "2"]
    corners = [box for image in train.images + val.images for box in image.ignored.round().tolist()]
    assert [12, 12, 36, 36] in corners
    assert "1 features" in caplog.text
    assert "no undamaged or damaged or destroyed, so the new model will never report that" in caplog.text


def changed(row, shape):
    labels = town.buildings()
    labels.loc[row, "geometry"] = shape
    return labels


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (town.buildings().rename(columns={"Class": "grade"}), "has no field `class`.* it has: grade"),
        (town.buildings().assign(Class=""), "its field `class` is empty"),
        (changed(4, shapely.Point(town.WEST, town.NORTH)), r"feature 5 \(longitude -81.0.* is a point"),
        (changed(6, None), "feature 7 has no readable shape"),
        (town.buildings().set_crs("EPSG:32618", allow_override=True), "has 0 labels on the imagery"),
        (town.buildings().assign(Class=range(town.SIDE**2)), "has over 30 classes"),
    ],
)
def test_bad_labels_are_named(tmp_path, labels, message):
    with pytest.raises(InputError, match=f"labels.gpkg: {message}"):
        from_gis(tmp_path, labels)


def test_outlines_follow_their_buildings_into_the_chips(tmp_path):
    diamonds = town.buildings().set_geometry(town.buildings().centroid.buffer(town.ROOF / 2, quad_segs=1))
    train, _ = from_gis(tmp_path, diamonds.to_crs(4326), [town.draw(tmp_path / "town.tif", 0.25, south_up=True)])
    outlines = [shapely.Polygon(outline) for image in train.images for outline in image.outlines]
    np.testing.assert_allclose(shapely.bounds(outlines), np.vstack([image.xyxy for image in train.images]), atol=0.01)
    assert np.median(shapely.area(outlines)) == pytest.approx((town.ROOF / 0.5) ** 2 / 2, rel=0.01)


def test_an_area_among_drawn_labels_is_left_out_and_named(tmp_path, caplog):
    area = geopandas.GeoDataFrame({"Class": ["Background"]}, geometry=[town.buildings().union_all().envelope])
    train, _ = from_gis(tmp_path, pandas.concat([town.buildings(), area.set_crs(town.CRS)]))
    assert train.classes == ["undamaged", "toit arraché"]
    assert "too large for a building" in caplog.text and "Background" in caplog.text


def test_an_area_in_a_labelled_folder_is_left_out_and_named(tmp_path, caplog):
    path = town.coco_folder(tmp_path / "plain") / "annotations.json"
    coco = json.loads(path.read_bytes())
    coco["categories"].append({"id": 9, "name": "Background"})
    coco["annotations"].append({"image_id": 0, "category_id": 9, "bbox": [0, 0, 400, 400]})
    path.write_text(json.dumps(coco))
    train, val = prepared(tmp_path, inputs=path.parent)
    assert train.classes == ["undamaged", "toit arraché"]
    assert len(labelled_roofs(train) + labelled_roofs(val)) > 0.9 * town.SIDE**2
    assert "too large for a building: 1 labels (Background)" in caplog.text


def test_a_runs_own_geopackage_teaches_its_graded_buildings(tmp_path):
    path = tmp_path / "detections.gpkg"
    buildings = town.buildings().rename(columns={"Class": "class"})
    buildings.loc[[1, 2], "class"] = ["not_detected", "not_assessed"]
    buildings.assign(**{"class": "destroyed"})[:20].to_file(path, layer="detections")
    buildings.to_file(path, layer="buildings")
    geopandas.GeoSeries([buildings.union_all().envelope], crs=town.CRS).to_file(path, layer="zones")
    train, val = prepared(tmp_path, inputs=town.draw(tmp_path / "town.tif"), labels=path)
    assert train.classes == ["undamaged", "toit arraché"]
    assert 0.9 * town.SIDE**2 < sum([*train.counts.values(), *val.counts.values()]) <= town.SIDE**2 - 2


def test_a_label_with_a_null_coordinate_is_refused(tmp_path):
    document = json.loads(town.buildings().to_crs(4326).to_json())
    document["features"][3]["geometry"]["coordinates"][0][1][0] = None
    (tmp_path / "labels.geojson").write_text(json.dumps(document))
    with pytest.raises(InputError, match=r"labels\.geojson"):
        prepared(tmp_path, inputs=town.draw(tmp_path / "town.tif"), labels=tmp_path / "labels.geojson")


def test_a_plain_image_is_brought_to_the_models_resolution(tmp_path):
    train, val = prepared(tmp_path, inputs=town.coco_folder(tmp_path / "plain", 0.25), resolution=0.25)

    assert not set(labelled_roofs(train)) & set(labelled_roofs(val))
    assert (roof_pixels(train) + roof_pixels(val) == (town.ROOF / 0.5) ** 2).all()


def test_photos_are_scaled_and_held_out_in_runs_of_neighbours(tmp_path):
    folder = tmp_path / "photos"
    folder.mkdir()
    (folder / "classes.txt").write_text("crack\nspalling")
    for n in range(32):
        Image.new("RGB", (128, 64), (n, 0, 0)).save(folder / f"{n:02}.png")
        (folder / f"{n:02}.txt").write_text(f"{n // 16} 0.5 0.5 0.5 0.5")
    card = SimpleNamespace(resolution_m=None, classes=[], legend=Classes.of([]), input_size=64)

    train, val = prepared(tmp_path, card, inputs=folder)

    assert (train.counts, val.counts) == ({"crack": 12, "spalling": 12}, {"crack": 4, "spalling": 4})
    assert val.images[0].xyxy.tolist() == [[16, 8, 48, 24]]
    runs = [{np.asarray(Image.open(image.path))[0, 0, 0] // 2 for image in part.images} for part in (train, val)]
    assert not runs[0] & runs[1]
