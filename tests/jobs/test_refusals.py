"""What a job may not read."""

import os
import shutil

import pytest
import rasterio
import rasterio.shutil

from geodet.errors import InputError
from geodet.jobs import uploads
from geodet.service.app import create_app
from geodet.service.settings import ServiceSettings
from tests.service.servers import serving
from tests.webmap.scenes import ended, hosting, submit, upload, write_scene


@pytest.fixture(scope="module")
def listed(scene):
    with hosting(scene.read_bytes()) as host:
        yield host


@pytest.fixture(scope="module")
def unlisted(scene):
    with hosting(scene.read_bytes()) as host:
        yield host
    assert host.asked == []


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("beside") / "root"
    root.mkdir()
    (root / "link.tif").symlink_to(write_scene(root.parent / "private.tif"))
    (root / "linked").symlink_to(root.parent)
    return root


@pytest.fixture(scope="module")
def server(tmp_path_factory, root, listed):
    limits = "--max-upload-gb", 0.001, "--max-gigapixels", 0.01
    with serving(
        tmp_path_factory.mktemp("out"), "--root", root, "--allow-url", f"{listed.url}/open", *limits
    ) as server:
        yield server


def refused(response, cause, code=400):
    assert (response.status_code, cause in response.json()["description"]) == (code, True), response.text


def stored(server):
    return sorted((server.folder / ".geodet/uploads").rglob("*"))


@pytest.mark.parametrize(
    "path",
    [
        "../private.tif",
        "{root}/../private.tif",
        "link.tif",
        "linked/private.tif",
        "*.tif",
        ".",
        "upload:../jobs.sqlite",
    ],
)
def test_a_path_outside_the_roots(server, root, path):
    refused(submit(server, path.format(root=root)), "under this server's roots")


@pytest.mark.parametrize(
    "url",
    [
        "{unlisted}/open/a.tif",
        "{listed}/closed/a.tif",
        "{listed}/opened/a.tif",
        "{listed}/open/../closed/a.tif",
        "{listed}/open/%2e%2e/closed/a.tif",
        "{listed}@127.0.0.1:{port}/open/a.tif",
        "/vsicurl/{listed}/open/a.tif",
        "file://{root}/../private.tif",
    ],
)
def test_an_unlisted_url(server, listed, unlisted, root, url):
    url = url.format(listed=listed.url, unlisted=unlisted.url, port=unlisted.server_port, root=root)
    refused(submit(server, url), "that this server may fetch")


def test_a_redirect_is_checked_at_every_hop(server, listed, unlisted):
    job = submit(server, f"{listed.url}/open/a.tif?to=/open/b.tif?to={unlisted.url}/open/c.tif").json()["jobID"]
    assert "that this server may fetch" in ended(server, job)["message"]
    assert listed.asked[-1].startswith("/open/b.tif")
    assert unlisted.asked == []


def test_a_download_that_breaks_off_is_not_taken_for_the_file(server, listed):
    before = stored(server)
    done = ended(server, submit(server, f"{listed.url}/open/short.tif?signature=secret").json()["jobID"])
    assert (done["status"], "short.tif" in done["message"], "secret" in str(done)) == ("failed", True, False)
    assert stored(server) == before


def test_a_vrt_named_tif(server, root):
    rasterio.shutil.copy(root.parent / "private.tif", root / "vrt.tif", driver="VRT")
    refused(submit(server, "vrt.tif"), "a VRT is not accepted")
    response = submit(server, upload(server, root / "vrt.tif"))
    refused(response, "a VRT is not accepted")
    assert response.json()["description"].startswith("vrt.tif: ")


def test_a_before_image_is_held_to_the_same_rules(server, scene, root, unlisted):
    after = upload(server, scene)
    rasterio.shutil.copy(root.parent / "private.tif", root / "before.tif", driver="VRT")
    refused(submit(server, after, before="link.tif"), "under this server's roots")
    refused(submit(server, after, before=[after, f"{unlisted.url}/open/a.tif"]), "that this server may fetch")
    refused(submit(server, after, before="before.tif"), "a VRT is not accepted")


def test_an_oversized_upload_leaves_nothing(server):
    before = stored(server)
    for body in (bytes(1_000_001), iter([bytes(600_000)] * 2)):  # The second states no length.
        refused(server.http.post("/uploads?name=a.tif", content=body), "larger than 0.001 GB", 413)
    assert stored(server) == before


def test_an_upload_wrapped_in_a_form(server):
    refused(server.http.post("/uploads?name=a.tif", files={"file": b"x"}), "sent as a form")


def test_a_small_file_of_too_many_pixels(server, scene, tmp_path):
    with rasterio.open(scene) as small:
        profile = small.profile | {"width": 4000, "height": 4000, "sparse_ok": True, "blockysize": 64}
    rasterio.open(tmp_path / "vast.tif", "w", **profile).close()
    refused(submit(server, upload(server, tmp_path / "vast.tif")), "over 0.01 gigapixels", 413)
    shutil.copy(scene, tmp_path / "pages.tif")
    rasterio.open(tmp_path / "pages.tif", "w", append_subdataset=True, **profile).close()
    refused(submit(server, upload(server, tmp_path / "pages.tif")), "has 16,065,536 pixels", 413)


@pytest.mark.parametrize("name", ["../a.tif", "..", "a\\b.tif", ".used", "", "a" * 300])
def test_an_upload_name_that_is_not_plain(server, name):
    refused(server.http.post("/uploads", params={"name": name}, content=b"x"), "not a plain file name")


@pytest.mark.parametrize(
    "inputs",
    [
        {"collection": "../up"},
        {"min_score": 2},
        {"bands": "1,2"},
        {"model": "/x"},
        {"grader": "/x"},
        {"grader": "models"},
        {"crs": "+init=/x"},
    ],
)
def test_a_bad_or_unknown_input(server, scene, inputs):
    refused(submit(server, upload(server, scene), **inputs), next(iter(inputs)))


def test_only_old_uploads_that_gave_no_run_are_removed(tmp_path):
    settings, paths = ServiceSettings(folder=tmp_path), {}
    for name in ("used", "unused", "new"):
        with uploads.receiving(name, settings) as incoming:
            paths[name] = incoming.keep()
    uploads.mark_used(paths["used"].parent.name, settings)
    for name in ("used", "unused"):
        os.utime(paths[name].parent, (0, 0))
    uploads.remove_unused(settings)
    assert [name for name, path in paths.items() if path.exists()] == ["used", "new"]


def test_a_setting_that_no_job_could_use_stops_the_server_at_once(tmp_path):
    with pytest.raises(InputError, match="not an HTTP address"):
        create_app(ServiceSettings(folder=tmp_path, sources=["s3://bucket"]))
