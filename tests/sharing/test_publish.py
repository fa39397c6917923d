import itertools
import json
import os
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

from geodet.errors import GeodetError, InputError, OutputError
from geodet.event.estimates import Validation
from geodet.event.event import Event
from geodet.event.samples import draw
from geodet.fetch import buckets
from geodet.jobs.settings import JobSettings
from geodet.publish.folder import find_runs
from geodet.report import report
from geodet.sharing.parcels import CHUNK_BYTES, ChangedError, Content
from geodet.sharing.publishing import publish
from geodet.sharing.targets import Folder
from tests.event.made import quick_run, review
from tests.sharing.copies import assert_whole, contents, items_by_pystac, put, search


def run_ids(out):
    return sorted(run.path.name for run in find_runs(out))


def add_run(out, run_id="late", grade="destroyed", **options):
    """One of the same id is replaced."""
    shutil.rmtree(out / options.get("collection", "storm") / run_id, ignore_errors=True)
    return quick_run(out, run_id, [(900, 0, 910, 10)], [grade], ground=(800, 0, 1000, 100), **options)


def test_a_copy_holds_the_runs_and_nothing_private_and_is_read_by_pystac_and_search(out, copy):
    first = run_ids(out)[0]
    for name in ".geodet/uploads/a.tif", ".staging/storm/x/new/a.csv", "a.txt", "storm/a.txt", f"storm/{first}/a.txt":
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (out / name).write_text("PRIVATE")
    publish(out, copy.href())
    assert sorted(item.id for item in items_by_pystac(copy)) == run_ids(out)
    (found,) = search(copy, "--id", first, "--collection", "storm", "--bbox", "-100,30,-90,40")
    assert found["assets"]["buildings.parquet"]["href"] == copy.href(f"storm/{first}/buildings.parquet")
    assert search(copy, "--filter", "geodet:destroyed > 1000") == []
    held = contents(copy)
    assert_whole(held)
    assert not [name for name in held if "/." in f"/{name}" or b"PRIVATE" in held[name] or bytes(out) in held[name]]


def test_only_what_changed_is_sent(out, copy):
    publish(out, copy.href())
    before = copy.stamps()
    assert publish(out, copy.href()).sent == 0
    assert copy.stamps() == before

    late = add_run(out)
    review(out, "late-0", "damaged")
    assert publish(out, copy.href()).sent == len(late.item["assets"]) + 2
    rewritten = {name for name, stamp in copy.stamps().items() if before.get(name, stamp) != stamp}
    assert rewritten == {"storm/collection.json", "storm/published.json"}
    copy.delete("storm/late/buildings.parquet")
    assert publish(out, copy.href()).sent == 2
    assert_whole(contents(copy))


def test_the_copy_gives_the_same_figures_and_no_half_written_review(out, folder):
    draw(Event.open(out, "storm"), 100, seed=0)
    for building_id in Event.open(out, "storm").buildings.table["building_id"][:1]:
        review(out, building_id, "not_a_building")
    whole = (out / "storm/reviews.jsonl").read_bytes()
    (out / "storm/reviews.jsonl").write_bytes(whole + whole[:50])
    publish(out, folder.path)
    ours = Event.open(out, "storm")
    theirs = Event.open(folder.path, "storm")
    assert theirs.buildings.table.equals(ours.buildings.table)
    assert theirs.counts["not_a_building"] == 1
    assert Validation(theirs).estimate() == Validation(ours).estimate()
    assert folder.read("storm/reviews.jsonl") == whole
    assert folder.inside("storm/samples").stamps().keys() == Folder(out / "storm/samples").stamps().keys() - {".lock"}


def change_everything(out):
    shutil.rmtree(out / "storm" / run_ids(out)[-1])
    add_run(out, grade="undamaged")
    add_run(out, "later")
    add_run(out, "flood", collection="flood")


def test_no_reader_of_a_bucket_meets_half_a_run_at_any_step(out, prefix, monkeypatch):
    held = {}
    write = buckets.write
    delete = buckets.delete

    def watched_write(href, chunks, media_type):
        content = b"".join(chunks)
        etag = write(href, iter([content]), media_type)
        held[href.removeprefix(prefix.href())] = content
        assert_whole(dict(held))
        return etag

    def watched_delete(href):
        delete(href)
        held.pop(href.removeprefix(prefix.href()), None)
        assert_whole(dict(held))

    monkeypatch.setattr(buckets, "write", watched_write)
    monkeypatch.setattr(buckets, "delete", watched_delete)
    add_run(out)
    publish(out, prefix.url)
    change_everything(out)
    publish(out, prefix.url)
    assert held == contents(prefix)
    assert sorted(item.id for item in items_by_pystac(prefix)) == run_ids(out)


def test_an_interruption_at_any_step_leaves_whole_runs_and_the_next_attempt_finishes(out, tmp_path, monkeypatch):
    add_run(out)
    publish(out, tmp_path / "start")
    change_everything(out)
    publish(out, tmp_path / "clean")
    expected = contents(Folder(tmp_path / "clean")).keys()
    for steps in itertools.count():
        copy = Folder(shutil.copytree(tmp_path / "start", tmp_path / f"copy-{steps}"))
        left = itertools.count(steps, -1)

        def interrupting(original, left=left, copy=copy):
            def step(path, *rest, **options):
                if path.is_relative_to(copy.path) and next(left) == 0:
                    raise KeyboardInterrupt
                return original(path, *rest, **options)

            return step

        with monkeypatch.context() as patch:
            for name in "rename", "replace", "unlink":
                patch.setattr(Path, name, interrupting(getattr(Path, name)))
            try:
                publish(out, copy.path)
                break
            except KeyboardInterrupt:
                assert_whole(contents(copy))
        assert not publish(out, copy.path).notes
        assert contents(copy).keys() == expected
        assert sorted(item.id for item in items_by_pystac(copy)) == run_ids(out)
    assert steps > 15


@pytest.mark.parametrize("change", ["replaced", "removed"])
def test_a_run_that_changes_at_the_source_meanwhile_arrives_as_it_ends_up(out, copy, change):
    add_run(out)
    changes = [lambda: add_run(out, grade="undamaged") if change == "replaced" else shutil.rmtree(out / "storm/late")]
    publish(out, copy.href(), progress=lambda *_: changes and changes.pop()())
    assert_whole(contents(copy))
    late = [item.properties["geodet:undamaged"] for item in items_by_pystac(copy) if item.id == "late"]
    assert late == ([1] if change == "replaced" else [])


def test_what_others_put_there_or_changed_is_never_lost(out, copy):
    add_run(out)
    add_run(out, "flood", collection="flood")
    publish(out, copy.href())
    theirs = {"index.html": b"a", "storm/late/notes.txt": b"b", "storm/late/buildings.parquet": b"edited"}
    for name, content in theirs.items():
        put(copy, name, content)
    assert "buildings.parquet was changed there" in publish(out, copy.href()).notes[0]
    shutil.rmtree(out / "storm/late")
    shutil.rmtree(out / "flood")
    publish(out, copy.href())
    held = contents(copy)
    assert_whole(held)
    assert {name: held[name] for name in held if name.startswith(("index", "storm/late", "flood"))} == theirs

    put(copy, "storm/reviews.jsonl", b"made on the copy")
    review(out, Event.open(out, "storm").buildings.table["building_id"][0], "damaged")
    with pytest.raises(OutputError, match=r"reviews\.jsonl: was not put there"):
        publish(out, copy.href())
    assert copy.read("storm/reviews.jsonl") == b"made on the copy"


def test_catalogs_share_a_place_but_not_a_collection(out, folder, tmp_path):
    other = tmp_path / "other"
    add_run(other, "flood", collection="flood")
    add_run(other)
    publish(out, folder.path)
    with pytest.raises(OutputError, match="published from another folder"):
        publish(other, folder.path)
    publish(other, folder.path, "flood")
    assert publish(out.rename(tmp_path / "moved"), folder.path).sent == 0
    assert len(items_by_pystac(folder)) == 3


def test_an_edited_asset_is_published_with_its_true_checksum(out, folder):
    with (add_run(out).path / "buildings.parquet").open("ab") as file:
        file.write(b"edit")
    assert "was changed after the run" in publish(out, folder.path).notes[0]
    assert_whole(contents(folder))


def test_a_released_catalog_is_published_without_its_local_paths(folder, tmp_path):
    zipfile.ZipFile(Path(__file__).parents[1] / "released/catalog.zip").extractall(tmp_path / "old")
    publish(tmp_path / "old", folder.path)
    assert_whole(contents(folder))
    assert not [name for name, content in contents(folder).items() if b"/tmp/storm" in content]
    assert Event.open(folder.path, "mapped").counts == Event.open(tmp_path / "old", "mapped").counts
    assert len(search(folder)) == 3


def test_a_large_file_arrives_in_parts_or_not_at_all(prefix, tmp_path):
    path = tmp_path / "large"
    path.write_bytes(np.random.default_rng(0).bytes(CHUNK_BYTES + 1000))
    content = Content.of_file(path)
    assert prefix.write({"a": content}) == prefix.stamps()
    assert prefix.checksum("a") == content.checksum
    os.truncate(path, CHUNK_BYTES + 10)
    with pytest.raises(ChangedError):
        prefix.write({"b": content})
    assert list(prefix.stamps()) == ["a"]


@pytest.mark.usefixtures("s3")
@pytest.mark.parametrize(
    ("source", "to", "collection", "message"),
    [
        ("out", "out/copy", None, "is in the catalog"),
        ("out", "out/catalog.json", None, "is in the catalog"),
        ("out", "https://127.0.0.1/x", None, "cannot be published to"),
        ("out", "s3://", None, "cannot be published to"),
        ("out", "s3://absent/x", None, "does not exist"),
        ("out", " ", None, "blank"),
        ("out", "copy", "typo", "Name one of: storm"),
        ("out/storm", "copy", None, "with --collection storm"),
        ("nothing", "copy", None, "holds no catalog"),
        ("s3://imagery/x", "copy", None, "is a URL"),
    ],
)
def test_a_bad_command_is_refused_and_writes_nothing(out, tmp_path, monkeypatch, source, to, collection, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(GeodetError, match=message):
        publish(source, to, collection)
    assert os.listdir() == ["out"]  # noqa: PTH208


def test_an_asset_outside_its_run_is_not_published(out, folder):
    run = add_run(out)
    (out / "secret.txt").write_text("PRIVATE")
    run.item["assets"]["../../secret.txt"] = {"href": "../../secret.txt"}
    (run.path / "item.json").write_text(json.dumps(run.item))
    with pytest.raises(InputError, match="leads out of its run"):
        publish(out, folder.path)


@pytest.mark.parametrize("command", ["run a.tif --out", "train a --out", "report storm --to r --out", "demo --out"])
def test_a_url_as_out_is_refused_with_publish_named(cli, tmp_path, command):
    assert "`geodet publish`" in cli(*command.split(), "s3://bucket/x", status=2, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())


def test_a_url_is_refused_as_the_folder_to_serve_or_to_report_on(tmp_path):
    with pytest.raises(InputError, match="`geodet publish`"):
        JobSettings.parse({"folder": "s3://bucket/x"}, "options")
    with pytest.raises(InputError, match="`geodet publish`"):
        report("storm", tmp_path, out="s3://bucket/x")
