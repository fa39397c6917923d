"""The command, with the shipped model."""

import json

import numpy as np

from geodet.imagery.photos import read_photo
from geodet.inference.detector import Detector
from geodet.inference.models import DEFAULT, find_model
from geodet.survey.looks import detect_photo
from tests.survey.made import gps_tags, save_photo, save_video, wall


def test_one_broken_photo_gives_a_partial_result(cli, tmp_path):
    save_photo(tmp_path / "house/1.heic", wall(1400, 900), gps_tags(36.9, 37.5))
    save_video(tmp_path / "house/2.mp4", [wall()] * 3)
    (tmp_path / "house/3.jpg").touch()
    done = cli("survey", "house", cwd=tmp_path, status=3)
    assert "Failed house/3.jpg" in done.stderr
    assert "in 2 files; 1 unread" in done.stdout
    assert len(list(tmp_path.glob("geodet-out/surveys/*/annotated/*"))) == 2


def test_an_overhead_model_is_sent_to_the_other_command(cli, tmp_path):
    photo = save_photo(tmp_path / "1.jpg", wall())
    assert "geodet run" in cli("survey", photo, "--model", DEFAULT["overhead"], cwd=tmp_path, status=2).stderr


def test_a_real_collapse_is_found_however_the_camera_was_held(cli, data, tmp_path):
    detector = Detector(find_model("la-yolov5-ground"))
    photos = (read_photo(path).pixels for path in sorted(data.glob("ground/val/*.jpg")))
    collapse = detector.card.classes.index("collapse")
    pixels = next(pixels for pixels in photos if collapse in detect_photo(detector, pixels).label)
    save_photo(tmp_path / "house/level.png", pixels)
    save_photo(tmp_path / "house/turned.png", np.rot90(pixels), orientation=6)
    found = json.loads(cli("survey", "house", "--json", cwd=tmp_path).stdout)
    assert found["buildings"][0]["level"] == "severe"
    assert found["observations"][0]["findings"] == found["observations"][1]["findings"]
