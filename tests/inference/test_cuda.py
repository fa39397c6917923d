"""These import no geospatial library, so they also run on a bare GPU machine."""

import numpy as np
import pytest
from PIL import Image

from geodet.boxes import iou
from geodet.inference.detector import Detector
from geodet.inference.devices import cuda_devices
from geodet.inference.models import DEFAULT, find_model, shipped_names

pytestmark = pytest.mark.skipif(not cuda_devices(), reason="no GPU")


def pictures(data, card):
    paths = (data / "xbd/val").glob("*.tif") if card.view == "overhead" else (data / "ground/val").glob("*.jpg")
    return [np.asarray(Image.open(path).convert("RGB"))[: card.input_size, : card.input_size] for path in sorted(paths)]


def share_found(wanted, found):
    """The share of confident boxes in `wanted` that `found` has too, with the same class and about the same score."""
    hits = []
    for a, b in zip(wanted, found, strict=True):
        a = a[a.score > 0.5]
        same = (iou(a.xyxy[:, None], b.xyxy) > 0.7) & (a.label[:, None] == b.label)
        hits += (same & (abs(a.score[:, None] - b.score) < 0.15)).any(1).tolist()
    assert len(hits) >= 5
    return np.mean(hits)


@pytest.mark.parametrize("name", shipped_names())
def test_gpu_and_cpu_find_the_same(data, name):
    model = find_model(name)
    images = pictures(data, model.card)
    cpu, gpu = Detector(model, "cpu", 4).detect(images, 0.2), Detector(model, "cuda").detect(images, 0.2)
    assert share_found(cpu, gpu) > 0.9
    assert share_found(gpu, cpu) > 0.9


def test_a_recorded_graph_follows_new_pixels(data):
    model = find_model(DEFAULT["overhead"])
    images, detector = pictures(data, model.card), Detector(model, "cuda")
    first = detector.detect(images[:4])
    for _ in range(5):
        detector.detect(images[4:8])
        detector.detect(images[8:10])
    for before, after in zip(first, detector.detect(images[:4]), strict=True):
        np.testing.assert_array_equal(before.xyxy, after.xyxy)


def test_the_batch_is_halved_when_memory_runs_out(data):
    import torch

    model = find_model(DEFAULT["overhead"])
    images, detector = pictures(data, model.card), Detector(model, "cuda")
    wanted, full = Detector(model, "cuda").detect(images, 0.2), detector.batch_size
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 2e8) / torch.cuda.mem_get_info()[1])
    try:
        found = detector.detect(images, 0.2)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert detector.batch_size < full
    assert share_found(wanted, found) > 0.97
