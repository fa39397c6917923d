import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from geodet.errors import InputError, NotFoundError
from geodet.index import items
from geodet.index.live import Index, NotReadyError
from geodet.index.selection import Query
from geodet.index.tables import BUILDINGS, FORMAT
from geodet.publish.record import Omission
from tests.index.made import ids, run
from tests.publish.made import houses
from tests.service.servers import wait_for


def runs(index):
    with index.reading() as connection:
        rows, _ = items.search(connection, Query(), ["id"]).page(connection, 100, None)
    return [items.document(row)["id"] for row in rows]


def test_runs_come_are_replaced_and_go(index, tmp_path):
    assert runs(index) == []
    run(tmp_path, "a", houses(2), failed=[Omission("b.tif", "unreadable")])
    assert ids(index) == ["a-0", "a-1"]
    run(tmp_path, "a", houses(3))
    assert (runs(index), ids(index)) == (["a"], ["a-0", "a-1", "a-2"])
    shutil.rmtree(tmp_path / "storm")
    assert runs(index) == []
    with pytest.raises(NotFoundError):
        ids(index)


def test_a_run_that_is_moved_takes_its_folders_name(index, tmp_path):
    run(tmp_path, "a", houses(2))
    assert runs(index) == ["a"]
    (tmp_path / "storm").rename(tmp_path / "Ñandú")
    assert ids(index, collection="Ñandú") == ["a-0", "a-1"]
    with index.reading() as connection:
        assert items.item(connection, "Ñandú", "a")["collection"] == "Ñandú"


def test_damaged_folders_cost_only_themselves_and_recover_when_mended(index, tmp_path):
    run(tmp_path, "good", houses(2))
    cut = run(tmp_path, "cut", houses(1), day=2).path / "buildings.parquet"
    (run(tmp_path, "headless", houses(1), day=3).path / "item.json").unlink()
    whole = cut.read_bytes()
    cut.write_bytes(whole[:200])
    item = json.loads((tmp_path / "storm/good/item.json").read_text())
    future = item | {"properties": item["properties"] | {"geodet:format_version": 99}}
    broken = {
        "half": '{"type": "Fea',
        "list": "[]",
        "future": json.dumps(future),
        "flat": json.dumps(item | {"geometry": 7}),
    }
    for name, text in broken.items():
        (tmp_path / "storm" / name).mkdir()
        (tmp_path / "storm" / name / "item.json").write_text(text)
    assert (runs(index), ids(index)) == (["cut", "good"], ["good-0", "good-1"])
    assert set(index.problems) == {f"storm/{name}" for name in ["cut", "headless", *broken]}
    assert "format version 99" in index.problems["storm/future"]
    cut.write_bytes(whole)
    wait_for(lambda: ids(index) == ["cut-0", "good-1"])


@pytest.mark.parametrize("fault", ["version", "table"])
def test_an_index_of_another_version_or_with_a_table_missing_is_rebuilt(index, tmp_path, fault):
    run(tmp_path, "a", houses(2))
    index.refresh()
    with index.engine.begin() as connection:
        connection.execute(BUILDINGS.delete())
        connection.execute(FORMAT.update().values(version=0)) if fault == "version" else BUILDINGS.drop(connection)
    assert ids(Index(tmp_path, index.database)) == ["a-0", "a-1"]


def test_a_deleted_or_corrupt_file_is_rebuilt(tmp_path):
    run(tmp_path, "a", houses(2))
    index = Index(tmp_path)
    assert ids(index) == ["a-0", "a-1"]
    shutil.rmtree(tmp_path / ".geodet")
    assert ids(index) == ["a-0", "a-1"]
    index.engine.dispose()
    (tmp_path / ".geodet/index.sqlite").write_bytes(b"not a database" * 1000)
    assert ids(Index(tmp_path)) == ["a-0", "a-1"]


def zero_pages_of_buildings(index):
    index.refresh()
    with index.engine.connect() as connection:
        connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
    index.engine.dispose()
    path = index.folder / ".geodet/index.sqlite"
    with path.open("r+b") as file:
        file.seek(path.stat().st_size // 8192 * 4096)
        file.write(bytes(16384))


def test_damage_inside_the_file_is_found_at_the_start_or_by_the_query_that_meets_it(tmp_path):
    run(tmp_path, "a", houses(2000), ground=(0, 0, 1200, 1200))
    zero_pages_of_buildings(Index(tmp_path))
    index = Index(tmp_path, verify=True)
    assert len(ids(index)) == 2000
    zero_pages_of_buildings(index)
    with pytest.raises(NotReadyError):
        ids(index)
    assert len(ids(index)) == 2000


def test_the_folder_of_a_run_or_a_collection_is_not_taken_for_an_empty_catalog(tmp_path):
    path = run(tmp_path, "a", houses(1)).path
    for folder in (path, path.parent):
        with pytest.raises(InputError) as raised:
            Index(folder)
        assert raised.value.fix == f"Give {tmp_path}"


def test_several_indexes_on_one_database_add_a_run_once(index, tmp_path):
    run(tmp_path, "a", houses(50))
    with ThreadPoolExecutor() as pool:
        found = pool.map(lambda _: len(ids(Index(tmp_path, index.database))), range(4))
    assert list(found) == [50] * 4
