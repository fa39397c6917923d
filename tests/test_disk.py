import pytest

from geodet.disk import replacing, write_whole


def test_two_writers_that_overlap_each_leave_a_whole_file(tmp_path):
    path = tmp_path / "record"
    with replacing(path) as draft:
        draft.write_bytes(b"slow")
        write_whole(path, b"quick")
        assert path.read_bytes() == b"quick"
    assert path.read_bytes() == b"slow"
    assert list(tmp_path.iterdir()) == [path]


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path):
    path = tmp_path / "record"
    write_whole(path, b"old")
    with pytest.raises(OSError, match="full"), replacing(path) as draft:
        draft.write_bytes(b"ha")
        raise OSError("full")
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]
