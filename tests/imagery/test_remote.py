"""Imagery on HTTP and S3 servers."""

from urllib.parse import quote

import numpy as np
import pytest
import rasterio
import urllib3

from geodet.errors import InputError
from geodet.imagery.delivery import open_delivery
from geodet.imagery.inputs import find_sources
from geodet.imagery.scene import SceneOptions
from tests.imagery.made import JPEG, images_of, land, north_up, pixels_of, save, scene_of, vrt

LAYOUTS = {"strips.tif": {"compress": "deflate"}, "jpeg.tif": JPEG | {"overviews": [2]}}


@pytest.fixture(scope="module")
def files(web):
    mask = np.tri(1100, 1200, 600, bool)
    return {n: save(web.folder / n, land(1100, 1200), north_up(0.25), mask=mask, **o) for n, o in LAYOUTS.items()}


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_server_that_fails_one_request_in_ten_gives_the_same_pixels(web, files, name):
    assert np.array_equal(pixels_of(f"{web.url}/flaky/{name}"), pixels_of(files[name]))


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_response_cut_short_gives_the_same_pixels(web, files, name):
    local = pixels_of(files[name])
    for _ in range(10):
        urllib3.request("HEAD", f"{web.url}/plain/{name}")  # Moves the fault to another request.
        assert np.array_equal(pixels_of(f"{web.url}/dropping/{name}"), local)


def test_a_remote_mask_beside_its_image_is_read(web):
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False):
        path = save(web.folder / "beside.tif", mask=np.tri(500, 600, dtype=bool))
    assert path.with_suffix(".tif.msk").exists()
    assert np.array_equal(pixels_of(f"{web.url}/plain/beside.tif"), pixels_of(path))


def test_a_remote_vrt_and_an_address_without_a_suffix(web):
    path = save(web.folder / "download")
    vrt(web.folder / "mosaic.vrt", [save(web.folder / "part.tif").name])
    for name in ("download", "mosaic.vrt"):
        (scene,) = open_delivery([f"{web.url}/plain/{name}"], SceneOptions()).scenes
        assert np.array_equal([image.pixels for image in images_of(scene)], pixels_of(path))


def test_remote_sidecars_are_read(web):
    save(web.folder / "world.png", driver="PNG", worldfile=True)
    assert scene_of(f"{web.url}/plain/world.png").transform.almost_equals(north_up())


def test_a_changed_remote_file_is_read_afresh(web):
    url = f"{web.url}/plain/changing.tif"
    save(web.folder / "changing.tif")
    fingerprint, _ = scene_of(url).fingerprint, pixels_of(url)
    path = save(web.folder / "changing.tif", land(seed=1))
    assert scene_of(url).fingerprint != fingerprint
    assert np.array_equal(pixels_of(url), pixels_of(path))


@pytest.mark.parametrize(("path", "cause"), [("plain/no.tif", "HTTP 404"), ("whole/jpeg.tif", "cannot send parts")])
def test_a_server_that_will_not_do_is_explained(web, files, path, cause):
    with pytest.raises(InputError, match=cause):
        scene_of(f"{web.url}/{path}")


@pytest.mark.parametrize("layout", [{}, JPEG])
def test_credentials_are_used_but_never_shown(web, layout, capfd, caplog):
    path = save(web.folder / "private.tif", **layout)
    url = f"{web.url}/signed/private.tif?token=secret".replace("://", "://me:secret@")
    scene = scene_of(url)
    assert np.array_equal(pixels_of(url), pixels_of(path))
    path.write_bytes(path.read_bytes()[:9000])
    with pytest.raises(InputError) as cut:
        images_of(scene)
    path.write_text("no image")
    with pytest.raises(InputError) as spoiled:
        images_of(scene)
    path.unlink()
    with pytest.raises(InputError) as gone:
        images_of(scene)
    shown = (scene, scene.location, cut.value, spoiled.value, gone.value, capfd.readouterr(), caplog.text)
    assert "secret" not in repr(shown)


@pytest.mark.parametrize("name", LAYOUTS)
def test_s3_gives_the_same_pixels(s3, files, name):
    assert np.array_equal(pixels_of(s3(files[name], name)), pixels_of(files[name]))


@pytest.mark.parametrize("text", ["s3://imagery/flight", "s3://imagery/flight/", "s3://imagery/flight/*.tif"])
def test_an_s3_folder_is_listed(s3, files, text):
    for name, path in files.items():
        s3(path, f"flight/{name}")
    assert [scene.name for scene in open_delivery([text], SceneOptions()).scenes] == sorted(files)


def test_a_public_bucket_needs_no_credentials(s3, files, monkeypatch, tmp_path):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    monkeypatch.setenv("HOME", str(tmp_path))
    assert np.array_equal(pixels_of(s3(files["strips.tif"], "public.tif")), pixels_of(files["strips.tif"]))


def test_an_s3_object_that_changes_or_is_missing(s3, tmp_path):
    prints = {scene_of(s3(save(tmp_path / "a.tif", land(seed=seed)), "a.tif")).fingerprint for seed in (0, 1)}
    assert len(prints) == 2
    with pytest.raises(InputError, match="does not exist"):
        scene_of("s3://imagery/missing.tif")


def test_a_local_vrt_of_objects(s3, tmp_path):
    path = save(tmp_path / "a.tif")
    s3(path, "part.tif")
    assert np.array_equal(pixels_of(vrt(tmp_path / "all.vrt", ["/vsis3/imagery/part.tif"])), pixels_of(path))


def test_patterns_mean_in_a_bucket_what_they_mean_on_a_disk(s3, tmp_path):
    names = [
        "an.tif",
        "b.tif",
        "day/cn.tif",
        "day/deep/dn.tif",
        "day [2]/e.tif",
        ".trash/fn.tif",
        "$RECYCLE.BIN/gn.tif",
    ]
    for name in names:
        s3(save(tmp_path / "survey" / name, land(8, 8)), quote(f"survey/{name}"))
    expected = {"**/*n.tif": 3, "*.tif": 2, "*/*.tif": 2, "d*": 3, "**": 5, "day [2]/*.tif": 1, "[a-b]*.tif": 2, "": 5}
    for pattern, count in expected.items():
        on_disk, in_bucket = (
            [
                found.href.removeprefix(top)
                for found in find_sources([f"{top}/survey/{pattern}"])
                if hasattr(found, "href")
            ]
            for top in (str(tmp_path), "s3://imagery")
        )
        assert in_bucket == on_disk and len(on_disk) == count, pattern


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_public_bucket_of_googles(s3, files, name):
    s3(files[name], f"google/{name}/{name}")
    assert np.array_equal(pixels_of(f"gs://imagery/google/{name}/"), pixels_of(files[name]))


def test_an_address_that_answers_to_any_name_has_no_sidecars(web, files):
    web.requests()
    assert np.array_equal(pixels_of(f"{web.url}/anyname/jpeg.tif/download/a.tif"), pixels_of(files["jpeg.tif"]))
    assert len({request["path"] for request in web.requests()}) == 2


@pytest.mark.parametrize("query", ["name=UTF-8''a.tif&token=secret", "a=b c&token=secret/hush", "token=secret&k=/hush"])
def test_gdals_messages_quote_no_part_of_a_query(web, query):
    path = save(web.folder / "quoted.tif")
    scene = scene_of(f"{web.url}/signed/quoted.tif?{query}")
    path.write_bytes(path.read_bytes()[:9000])
    with pytest.raises(InputError) as cut:
        images_of(scene)
    assert "secret" not in str(cut.value) and "hush" not in str(cut.value)
