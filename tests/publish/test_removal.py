from geodet.publish.folder import RunFolder
from geodet.publish.removal import remove_run


def test_no_file_is_lost_when_a_run_with_a_damaged_item_is_removed(tmp_path):
    folder = tmp_path / "storm/run"
    folder.mkdir(parents=True)
    (folder / "item.json").write_text('{"id": "ru')
    (folder / "detections.gpkg").write_text("a morning's edits")
    remove_run(RunFolder(folder))
    assert not folder.exists()
    assert (tmp_path / ".geodet/removed/storm/run/detections.gpkg").read_text() == "a morning's edits"
