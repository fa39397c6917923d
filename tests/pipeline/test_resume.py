import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from distributed.core import error_message

from geodet.errors import InputError, NotFoundError
from geodet.inference.models import write_card
from geodet.pipeline.run import execute
from geodet.pipeline.status import CancelledError
from geodet.publish.folder import find_runs, read_json
from geodet.settings import RunSettings
from tests.pipeline.painted import PaintDetector, paint, save, spoil
from tests.pipeline.test_geometry import PLANTED, SIDE, coverage_m2, vector


@pytest.fixture
def scene(tmp_path):
    return save(tmp_path / "a.tif", paint(PLANTED, SIDE))


@pytest.fixture
def interrupt(scene, client, paint_model, tmp_path, monkeypatch):
    """Start a run on the scene, and cancel it half-way."""
    monkeypatch.setattr("geodet.pipeline.dispatch.BUNDLE_PIXELS", 0)
    cancel = threading.Event()
    settings = RunSettings(inputs=[scene], model=paint_model.folder, out=tmp_path / "out", device="cpu")
    with pytest.raises(CancelledError):
        execute(settings, client=client, cancel=cancel, progress=lambda _, done, total: done >= 8 and cancel.set())
    assert not list(find_runs(settings.out))


def test_a_cancelled_run_resumes_to_the_same_features(run, scene, interrupt, tmp_path):
    resumed = run(scene)
    assert resumed.attrs["tiles"]["resumed"] == 8
    assert resumed.equals(run(scene, out=tmp_path / "clean"))


def test_a_finished_run_is_not_redone(run, scene, monkeypatch):
    first = run(scene)
    monkeypatch.delattr(PaintDetector, "detect")
    again = run(scene, workers=5)
    assert (first.attrs["reused"], again.attrs["reused"]) == (False, True)
    assert again.equals(first)
    Path(first.attrs["folder"], "detections.gpkg").unlink()
    with pytest.raises(NotFoundError, match=r"has lost detections\.gpkg"):
        run(scene)


@pytest.mark.parametrize("change", ["file", "model", "version", "min_score", "overlap_m", "bands", "datetime"])
def test_a_change_reuses_neither_tiles_nor_runs(run, scene, paint_model, monkeypatch, request, change):
    options = {"min_score": 0.1, "overlap_m": 28, "bands": "3,2,1", "datetime": "2024-09-28"}
    request.getfixturevalue("interrupt")
    finished = run(scene, collection="other")
    if change == "file":
        save(scene, paint(PLANTED[1:], SIDE))
    if change == "model":
        write_card(paint_model.folder, paint_model.card.model_copy(update={"mean": (1, 1, 1)}))
    if change == "version":
        monkeypatch.setattr("geodet.harness._VERSION", "99")
    changed = run(scene, **{change: options[change]} if change in options else {})
    assert changed.attrs["tiles"]["resumed"] == 0
    assert changed.attrs["folder"][-12:] != finished.attrs["folder"][-12:]


@pytest.mark.parametrize("option", ["aoi", "footprints", "zones"])
def test_a_changed_vector_file_makes_a_new_run(run, scene, tmp_path, option):
    path = tmp_path / "shapes.shp"
    reused = [run(scene, **{option: vector(path, (0, 0, side, 90))}).attrs["reused"] for side in (90, 90, 95)]
    assert reused == [False, True, False]


def test_a_bad_block_leaves_a_hole_that_the_next_attempt_fills(run, scene, tmp_path):
    clean, restore = run(scene, out=tmp_path / "clean"), spoil(scene, 2, 4)
    error_message(InputError("a task", "failed earlier", "Dask now pickles such errors with their context"))
    with pytest.warns(UserWarning, match=r"Partial result.*a\.tif: cannot be read"):
        partial = run(scene)
    assert (partial.attrs["status"], partial.attrs["tiles"]["failed"]) == ("partial", 2)
    assert coverage_m2(partial) == pytest.approx({"failed": 96 * 208, "assessed": 416**2 - 96 * 208}, rel=0.01)
    restore()
    mended = run(scene)
    assert (mended.attrs["status"], mended.attrs["tiles"]["resumed"]) == ("complete", 14)
    assert mended.equals(clean)
    assert len(list(find_runs(tmp_path / "out"))) == 1


def test_mending_one_file_of_a_delivery_keeps_the_work_on_the_others(run, scene, tmp_path):
    (tmp_path / "b.tif").write_bytes(scene.read_bytes()[:5000])
    with pytest.warns(UserWarning, match=r"b\.tif"):
        assert len(run(tmp_path / "*.tif")) == len(PLANTED)
    save(tmp_path / "b.tif", paint([], 200))
    assert run(tmp_path / "*.tif").attrs["tiles"] == {"assessed": 17, "empty": 0, "failed": 0, "resumed": 16}


def test_a_task_that_fails_once_is_retried_and_one_that_always_does_is_reported(run, scene, tmp_path, monkeypatch):
    detect, faults = PaintDetector.detect, [MemoryError("no room")]

    def flaky(*arguments):
        if faults:
            raise faults.pop()
        return detect(*arguments)

    monkeypatch.setattr(PaintDetector, "detect", flaky)
    assert len(run(scene)) == len(PLANTED)
    faults += [MemoryError("no room")] * 99
    with pytest.raises(InputError, match=r"a\.tif: cannot be processed .*no room"):
        run(scene, out=tmp_path / "never")
    assert not list(find_runs(tmp_path / "never"))


def test_runs_at_once_share_a_catalog_and_the_same_run_is_made_once(run, scene, tmp_path):
    other = save(tmp_path / "b.tif", paint(PLANTED, SIDE, label=1))
    with ThreadPoolExecutor(3) as pool:
        first, twin, _ = pool.map(run, [scene, scene, other])
    assert np.sum([first.attrs["reused"], twin.attrs["reused"]]) == 1
    assert first.equals(twin)
    links = read_json(tmp_path / "out/default/collection.json")["links"]
    assert sum(link["rel"] == "item" for link in links) == 2
