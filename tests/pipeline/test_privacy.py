"""A run folder is passed on, so it holds no credential and no local path."""

import shutil
from pathlib import Path

import pytest

from geodet.errors import InputError
from geodet.publish.discreet import Discreet
from geodet.publish.folder import RunFolder
from tests.pipeline.painted import paint, save, spoil
from tests.pipeline.test_geometry import PLANTED, SIDE, vector


def files_holding(folder, text):
    return [path.name for path in Path(folder).rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


def test_no_file_names_a_local_folder_and_the_map_still_finds_the_imagery(run, tmp_path):
    flight = tmp_path / "Acme Insurance" / "claim 17"
    flight.mkdir(parents=True)
    spoil(save(flight / "a.tif", paint(PLANTED, SIDE)), 2, 4)
    (flight / "notes.tif").write_text("No picture")
    before = save(flight.with_name("before.tif"), paint(PLANTED, SIDE))
    with pytest.warns(UserWarning, match="Acme"):
        found = run(flight, before=before, footprints=vector(flight / "homes.gpkg", (0, 0, 40, 40)))
    published = RunFolder(Path(found.attrs["folder"]))
    assert [failure["name"] for failure in published.properties["geodet:failed"]] == ["notes.tif", "a.tif"]
    for private in "Acme", "claim 17", tmp_path.name:
        assert not files_holding(published.path.parent, private)
    assert published.imagery() == {"a.tif": str(flight / "a.tif")}


def test_repeating_a_run_tells_a_copied_catalog_where_its_imagery_is(run, tmp_path):
    scene = save(tmp_path / "a.tif", paint([], 200))
    published = RunFolder(Path(run(scene).attrs["folder"]))
    shutil.rmtree(tmp_path / "out/.geodet")
    assert published.imagery() == {}
    assert run(scene).attrs["reused"]
    assert published.imagery() == {"a.tif": str(scene)}


def test_a_signature_is_kept_nowhere_and_a_new_one_resumes(run, web, tmp_path):
    restore = spoil(save(web.folder / "a.tif", paint(PLANTED, SIDE)), 2, 4)
    address = f"{web.url}/plain/a.tif?X-Amz-Signature="
    with pytest.warns(UserWarning, match="Partial"):
        run(address + "SECRET1")
    assert not files_holding(tmp_path / "out", "SECRET")
    restore()
    assert run(address + "SECRET2").attrs["tiles"]["resumed"] == 14
    assert run(address + "SECRET3").attrs["reused"]
    assert not files_holding(tmp_path / "out", "SECRET")


@pytest.mark.parametrize(
    ("message", "published"),
    [
        ("cannot be read ('/home/ana/x/a.tif' is not a TIFF)", "cannot be read ('a.tif' is not a TIFF)"),
        ("/data/My Flight/b.vrt: needs /mnt/raw/b.tif, 1/2 of it", "b.vrt: needs b.tif, 1/2 of it"),
        (r"C:\Users\ana\a.tif is locked", "a.tif is locked"),
        ("see file:///home/ana/a.tif", "see a.tif"),
        ("https://ana:pw@host/x/a.tif?sig=1", "https://host/x/a.tif"),
        ("red/green/blue and flight/north/a.tif", "red/green/blue and flight/north/a.tif"),
    ],
)
def test_a_message_keeps_only_the_names_of_files(message, published):
    assert Discreet(["/data/My Flight/b.vrt"]).text(message) == published


@pytest.mark.parametrize("out", ["s3://bucket/results", Path("s3://bucket"), "https://host/x", " "])
def test_a_catalog_is_never_made_at_a_url_or_a_blank(run, tmp_path, monkeypatch, out):
    scene = save(tmp_path / "a.tif", paint([], 200))
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=r"`out`: is (a URL|blank)"):
        run(scene, out=out)
    assert {path.name for path in tmp_path.iterdir()} == {"a.tif", "model"}
