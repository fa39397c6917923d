import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from geodet.errors import ModelError
from geodet.inference.detector import Detector
from geodet.inference.models import DEFAULT, find_model, shipped_names


@pytest.fixture(scope="module")
def model():
    return find_model(DEFAULT["overhead"])


@pytest.fixture(scope="module")
def town(data):
    return np.asarray(Image.open(data / "scenes/joplin_after.tif").crop((1500, 1200, 2300, 1900)))


@pytest.mark.parametrize("name", shipped_names())
def test_shipped_cards_are_complete(name):
    model = find_model(name)
    assert model.weights.stat().st_size < (7.51e6 if name == "la-yolov5" else 16e6)
    assert set(model.card.accuracy["test"].per_class) == set(model.card.classes)
    assert model.card.accuracy["test"].per_event
    assert model.card.known_failures
    assert "non-commercial" in model.card.training_data


def test_a_lower_min_score_only_adds_boxes(model, town):
    detector = Detector(model)
    sure, all_ = detector.detect([town], 0.5)[0], detector.detect([town], 0.05)[0]
    assert 10 < len(sure) < len(all_)
    np.testing.assert_allclose(sure.xyxy, all_[all_.score >= 0.5].xyxy, atol=1e-3)


def test_threads_and_mixed_sizes_do_not_change_the_boxes(model, town):
    detector, images = Detector(model), [town, town[:301, :203], town[:1, :1], town[100:400]]
    with ThreadPoolExecutor(4) as pool:
        apart = list(pool.map(lambda image: detector.detect([image])[0], images))
    for image, one, other in zip(images, apart, detector.detect(images), strict=True):
        np.testing.assert_array_equal(one.xyxy, other.xyxy)
        assert (one.xyxy <= np.tile(image.shape[1::-1], 2) + 1e-3).all()


def test_other_weights_than_the_cards_are_refused_unread(model, tmp_path):
    shutil.copytree(model.folder, tmp_path / "copy")
    (tmp_path / "copy/weights.safetensors").write_bytes(pickle.dumps({}))
    with pytest.raises(ModelError, match="does not match the hash"):
        find_model(tmp_path / "copy")
