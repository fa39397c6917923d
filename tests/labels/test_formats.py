import json
import unicodedata

import numpy as np
import pytest
from PIL import Image

from geodet.errors import InputError
from geodet.labels.folders import read_folder

KNOWN = ["undamaged", "destroyed"]
SIZE = (200, 100)
LABELS = [("Destroyed ", [20, 10, 60, 50]), ("toit arraché", [100, 40, 180, 90])]
YOLO = "0 0.2 0.3 0.2 0.4\n1 0.7 0.65 0.4 0.5\n"


def put(path, text):
    """As Notepad saves it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")


def picture(path, size=SIZE, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, "grey").save(path, **options)


def coco(file_name="a.jpg", **last):
    annotations = [
        {"id": n + 7, "image_id": 1, "category_id": n + 1, "bbox": [x, y, right - x, bottom - y]}
        for n, (_, (x, y, right, bottom)) in enumerate(LABELS)
    ]
    annotations[-1] |= last
    categories = [{"id": n, "name": name} for n, name in enumerate(["buildings", *dict(LABELS)])]
    images = [{"id": 1, "file_name": file_name, "width": SIZE[0], "height": SIZE[1]}]
    return json.dumps({"images": images, "annotations": annotations, "categories": categories}, ensure_ascii=False)


def voc(labels=LABELS, extra=""):
    box = "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>".format
    objects = "\n".join(f"<object><name>{name}</name>{extra}{box(*xyxy)}</object>" for name, xyxy in labels)
    return f"<annotation><size><width>200</width><height>100</height></size>{objects}</annotation>"


def labelme(image="a.jpg", **last):
    shapes = [
        {"label": LABELS[0][0], "shape_type": "rectangle", "points": [[60, 50], [20, 10]]},
        {"label": LABELS[1][0], "shape_type": "polygon", "points": [[100, 40], [180, 60], [120, 90]]} | last,
    ]
    return json.dumps({"shapes": shapes, "imagePath": image, "imageData": None, "imageWidth": 200, "imageHeight": 100})


def yolo(after_box):
    return YOLO.replace("\n", f" {after_box}\n")


def stating(name):
    return voc().replace("<size>", f"<filename>{name}</filename><size>")


TURNED = "<attributes><attribute><name>rotation</name><value>90.0</value></attribute></attributes>"
NAMES = "\n".join(dict(LABELS)) + "\n\n"
LAYOUTS = {
    "coco": ("a.jpg", {"annotations.json": coco()}),
    "coco from CVAT": ("images/a.JPG", {"annotations/instances_default.json": coco()}),
    "coco with a stale path": ("train/a.jpg", {"train/_annotations.coco.json": coco("C:\\Users\\me\\A.jpg")}),
    "coco with accents": (unicodedata.normalize("NFD", "é.jpg"), {"annotations.json": coco("é.jpg")}),
    "voc from LabelImg": ("a.jpg", {"a.XML": voc(), "._a.xml": "\0", "a.jpg.aux.xml": "<PAMDataset/>"}),
    "voc in folders": ("JPEGImages/a.jpg", {"Annotations/a.xml": voc()}),
    "yolo from LabelImg": ("a.png", {"a.txt": YOLO, "Classes.txt": NAMES, "notes.txt": "Taken on Monday"}),
    "yolo in folders": (
        "images/train/a.tif",
        {"labels/train/a.txt": YOLO, "data.yaml": "names:\n  0: destroyed\n  1: toit arraché"},
    ),
    "coco turned in CVAT": ("a.jpg", {"a.json": coco(bbox=[115, 25, 50, 80], attributes={"rotation": 270.0})}),
    "voc turned in CVAT": ("a.jpg", {"a.xml": voc([LABELS[0], (LABELS[1][0], [115, 25, 165, 105])], TURNED)}),
    "voc that names its image": ("images/a.jpg", {"0001.xml": stating("D:\\flight\\a.jpg")}),
    "voc renamed with its image": ("a.jpg", {"a.xml": stating("DSC_0001.jpg")}),
    "labelme": ("a.jpg", {"a.json": labelme()}),
    "labelme apart": ("images/a.jpg", {"labels/first.json": labelme("..\\images\\a.jpg")}),
    "yolo from Roboflow's Darknet": ("train/a.jpg", {"train/a.txt": YOLO, "train/_darknet.labels": NAMES}),
    "yolo with confidences": ("a.jpg", {"a.txt": yolo("0.87"), "classes.txt": NAMES}),
    "yolo with keypoints": ("a.jpg", {"a.txt": yolo(".2 .3 2 0 0 0"), "classes.txt": NAMES}),
    "yolo with flat keypoints": (
        "a.jpg",
        {"a.txt": yolo(".2 .3 .3 .3"), "data.yaml": "kpt_shape: [2, 2]\nnames: [destroyed, toit arraché]"},
    ),
    "yolo outlines with confidences": (
        "a.jpg",
        {"a.txt": "0 .1 .1 .3 .1 .2 .5 .9\n1 .5 .4 .9 .4 .9 .9 .5 .9 1", "classes.txt": NAMES},
    ),
    "yolo outlines": ("a.jpg", {"a.txt": "0 .1 .1 .3 .1 .2 .5\n\n1 .5 .4 .9 .4 .9 .9 .5 .9", "classes.txt": NAMES}),
}


def lay_out(folder, image, files):
    picture(folder / image)
    for name, text in files.items():
        put(folder / name, text)
    return folder


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_labels(tmp_path, layout):
    labelled = read_folder(lay_out(tmp_path, *LAYOUTS[layout]), KNOWN)
    (image,) = labelled.images
    assert labelled.classes == ["undamaged", "destroyed", "toit arraché"]
    assert image.path == tmp_path / LAYOUTS[layout][0]
    assert image.label.tolist() == [1, 2]
    np.testing.assert_allclose(image.xyxy, [box for _, box in LABELS], atol=1e-3)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"annotations.json": coco()[:-20]}, "annotations.json: not readable as COCO"),
        ({"annotations.json": coco(bbox=[5, 5, 0, 9])}, "annotations.json: annotation 8: the box has no width"),
        ({"annotations.json": coco(bbox=[500, 5, 9, 9])}, "annotation 8: the box lies outside"),
        ({"annotations.json": coco(bbox=None)}, "annotation 8"),
        ({"annotations.json": coco(category_id=9)}, "annotation 8: .* category .9. is not listed"),
        ({"annotations.json": coco("b.jpg")}, "its image `b` is not in"),
        ({"annotations.json": coco().replace("200", "400")}, "says a.jpg is 400 x 100 px, but it is 200 x 100"),
        ({"one.json": coco(), "two.json": coco()}, "a.jpg: is labelled twice"),
        ({"a.xml": voc()[:-5]}, "a.xml: not readable as Pascal VOC"),
        ({"a.xml": voc([LABELS[0], ("", [1, 1, 9, 9])])}, "a.xml: object 2: 'name' is missing"),
        ({"a.xml": voc([("x", [1, "", 9, 9])])}, "a.xml: object 1: 'bndbox/ymin' is missing"),
        ({"a.xml": voc(), "a.png": ""}, "a.xml: could describe"),
        ({"a.txt": YOLO}, "no class names"),
        ({"a.txt": YOLO + "2 .5 .5 .1 .1", "classes.txt": NAMES}, "a.txt: line 3: class 2 is not in the list"),
        ({"a.txt": "0 40 30 40 40", "classes.txt": NAMES}, "a.txt: line 1: .* not pixels"),
        ({"a.txt": "0 0,2 0,3 0,2 0,4", "classes.txt": NAMES}, "a.txt: line 1: .*'0,2'"),
        ({"a.txt": YOLO, "classes.txt": NAMES, "data.yaml": "names: [roof]"}, "class 0 is `roof` here"),
        ({"a.txt": YOLO, "classes.txt": NAMES, "a.jpg": "broken"}, "a.jpg: cannot be read as an image"),
        ({"annotations.json": coco(bbox=[5, None, 9, 9])}, "annotation 8: a coordinate is null"),
        ({"annotations.json": coco(segmentation=[[1, 1, None, 5, 9, 9]])}, "annotation 8: a coordinate of its"),
        ({"a.json": labelme(points=[[1, 1], [None, 5], [9, 9]])}, "a.json: shape 2: a coordinate is not a number"),
        ({"a.json": labelme(shape_type="line")}, "a.json: shape 2: it is a line"),
        ({}, "holds no labels"),
    ],
)
def test_a_bad_label_is_named_with_its_file(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        read_folder(lay_out(tmp_path, "a.jpg", files), KNOWN)


def test_an_empty_label_file_means_no_objects_and_a_missing_one_means_not_labelled(tmp_path, caplog):
    lay_out(tmp_path, "a.jpg", {"a.txt": YOLO, "b.txt": "", "classes.txt": NAMES})
    picture(tmp_path / "b.jpg"), picture(tmp_path / "c.jpg")
    assert {image.path.name: len(image.label) for image in read_folder(tmp_path, []).images} == {"a.jpg": 2, "b.jpg": 0}
    assert "c.jpg" in caplog.text


def test_images_of_one_name_keep_their_own_labels(tmp_path):
    lay_out(tmp_path, "images/train/a.jpg", {"labels/train/a.txt": YOLO, "classes.txt": NAMES})
    lay_out(tmp_path, "images/val/a.jpg", {"labels/val/a.txt": ""})
    counts = {image.path.parent.name: len(image.label) for image in read_folder(tmp_path, []).images}
    assert counts == {"train": 2, "val": 0}


def test_labels_lie_on_the_upright_photo(tmp_path):
    lay_out(tmp_path, "a.jpg", {"a.txt": YOLO, "classes.txt": NAMES})
    exif = Image.Exif()
    exif[274] = 6
    picture(tmp_path / "a.jpg", SIZE[::-1], exif=exif)
    np.testing.assert_allclose(read_folder(tmp_path, []).images[0].xyxy[0], LABELS[0][1], atol=1e-3)


def test_a_turned_rectangle_keeps_its_turn_in_its_outline(tmp_path):
    lay_out(tmp_path, "a.jpg", {"a.json": coco(bbox=[80, 49, 40, 2], attributes={"rotation": 30})})
    outline = read_folder(tmp_path, []).images[0].outlines[1]
    np.testing.assert_allclose(outline[outline[:, 0].argmax()], [117.82, 59.13], atol=0.01)


def test_an_unclassified_building_is_ignored(tmp_path):
    labelled = read_folder(lay_out(tmp_path, "a.jpg", {"a.txt": YOLO, "classes.txt": "destroyed\nun-classified"}), [])
    assert labelled.counts == {"destroyed": 1}
    assert len(labelled.images[0].ignored) == 1


def test_a_difficult_object_is_ignored(tmp_path):
    lay_out(tmp_path, "a.jpg", {"a.xml": voc()})
    lay_out(tmp_path, "b.jpg", {"b.xml": voc(extra="<difficult>1</difficult>")})
    assert [(len(image.xyxy), len(image.ignored)) for image in read_folder(tmp_path, []).images] == [(2, 0), (0, 2)]
