import datetime as dt
from pathlib import Path

import pytest

from geodet.cores import cpu_cores
from geodet.errors import InputError
from geodet.inference.devices import cuda_devices
from geodet.pipeline import processes
from geodet.settings import RunSettings


@pytest.mark.parametrize("name", ["noaa-flight", "maxar-event"])
def test_the_example_batches_are_valid(name):
    assert "://" in RunSettings.load(Path(__file__).parents[2] / f"workflows/{name}.yaml", {}).inputs[0]


def test_options_override_a_file_saved_on_windows(tmp_path):
    text = "inputs: Léogâne.tif\r\ncollection: haiti\r\nworkers: 3\r\nout:\r\ndatetime: 20100113\r\ncrs: 32618\r\n"
    (tmp_path / "a.yaml").write_bytes(text.encode("utf-8-sig"))
    settings = RunSettings.load(tmp_path / "a.yaml", {"workers": 1})
    assert (settings.inputs, settings.collection, settings.workers) == (["Léogâne.tif"], "haiti", 1)
    assert (settings.out.name, settings.datetime, settings.crs) == (
        "geodet-out",
        dt.datetime(2010, 1, 13),
        "EPSG:32618",
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("min-scor: 0.3", "unknown key `min-scor`"),
        ("min_score: 30", "`min_score`"),
        ("out: ''", "`out`: is blank"),
        ("collection: ../up", "`collection`"),
        ("datetime: 9/28/24", "2024-09-28"),
        ("tls: {ca: ca.pem}", "`tls.cert`"),
    ],
)
def test_a_fault_names_the_file_and_the_key(tmp_path, line, message):
    (tmp_path / "a.yaml").write_text(f"inputs: a.tif\n{line}")
    with pytest.raises(InputError, match=f"a.yaml: .*{message}"):
        RunSettings.load(tmp_path / "a.yaml", {})


@pytest.mark.skipif(bool(cuda_devices()), reason="there is a GPU")
def test_cuda_where_there_is_none_fails_before_any_input_is_opened(cli, tmp_path):
    assert "no usable GPU" in cli("run", "absent.tif", "--device", "cuda", cwd=tmp_path, status=2).stderr
    assert not list(tmp_path.iterdir())


def test_each_gpu_gets_one_process_and_cpu_workers_share_few(monkeypatch):
    monkeypatch.setattr(processes, "cuda_devices", lambda: ["4", "6", "7"])
    assert [variables["CUDA_VISIBLE_DEVICES"] for _, variables in processes.gpu_slots(2)] == ["4", "6"]
    assert [threads for threads, _ in processes.cpu_slots(10)] == [3, 3, 4]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"cpu.max": "250000 100000"}, 3),
        ({"cpu.max": "max 100000"}, 64),
        ({"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_a_container_uses_only_its_share_of_the_cores(tmp_path, monkeypatch, files, expected):
    monkeypatch.setattr("geodet.cores.CGROUP", tmp_path)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert cpu_cores() == expected
