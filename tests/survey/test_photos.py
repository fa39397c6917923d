from datetime import datetime, timedelta, timezone

import numpy as np
import pytest
from PIL import ExifTags, Image
from PIL.TiffImagePlugin import IFDRational

from geodet.errors import InputError
from geodet.imagery import photos
from geodet.imagery.photos import read_photo
from tests.survey.made import gps_tags, save_photo, wall

UPRIGHT = wall(96, 64, [("collapse", 0, 0, 32, 16)])
STORED = {
    1: UPRIGHT,
    2: UPRIGHT[:, ::-1],
    3: np.rot90(UPRIGHT, 2),
    4: UPRIGHT[::-1],
    5: UPRIGHT.swapaxes(0, 1),
    6: np.rot90(UPRIGHT),
    7: np.rot90(UPRIGHT, 2).swapaxes(0, 1),
    8: np.rot90(UPRIGHT, -1),
}


def difference(a, b):
    return np.abs(a.astype(int) - b).mean()


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".heic"])
@pytest.mark.parametrize("orientation", STORED)
def test_every_orientation_is_read_upright_with_its_position(tmp_path, suffix, orientation):
    path = save_photo(tmp_path / f"a{suffix}", STORED[orientation], gps_tags(-70.65, -33.45), orientation, quality=95)
    photo = read_photo(path)
    assert difference(photo.pixels, UPRIGHT) < 5
    assert photo.position == pytest.approx((-70.65, -33.45))


@pytest.mark.parametrize(
    ("mode", "suffix"), [("L", ".jpg"), ("CMYK", ".jpg"), ("P", ".png"), ("LA", ".png"), ("RGBA", ".png")]
)
def test_colour_modes_give_the_same_picture(tmp_path, mode, suffix):
    grey = wall(96, 64)
    Image.fromarray(grey).convert(mode, palette=Image.Palette.ADAPTIVE).save(tmp_path / f"a{suffix}", quality=95)
    assert difference(read_photo(tmp_path / f"a{suffix}").pixels, grey) < 3


@pytest.mark.parametrize("bits", [12, 16])
def test_deep_grey_is_scaled_and_not_clipped(tmp_path, bits):
    grey = wall(96, 64)
    Image.fromarray(grey[..., 0].astype(np.uint16) << bits - 8).save(tmp_path / "a.png")
    assert difference(read_photo(tmp_path / "a.png").pixels, grey) == 0


def test_what_is_transparent_is_not_seen(tmp_path):
    path = save_photo(tmp_path / "a.png", np.dstack([UPRIGHT, np.zeros((64, 96), np.uint8)]))
    assert (read_photo(path).pixels == 255).all()


@pytest.mark.parametrize(
    "tags",
    [
        gps_tags(0, 0),
        gps_tags(10, 95),
        gps_tags(10, 45) | {1: ""},
        gps_tags(10, 45) | {2: (IFDRational(0, 0),) * 3},
        gps_tags(10, 45) | {4: 10.0},
        gps_tags(10, 45) | {9: "V"},
        {1: "N", 2: (45.0, 0.0, 0.0)},
    ],
)
def test_a_doubtful_position_is_no_position(tmp_path, tags):
    photo = read_photo(save_photo(tmp_path / "a.jpg", STORED[6], tags, 6))
    assert photo.position is None
    assert photo.pixels.shape == UPRIGHT.shape


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_damaged_tags_never_cost_the_photo(tmp_path):
    whole = save_photo(tmp_path / "a.jpg", STORED[6], gps_tags(10, 45), 6).read_bytes()
    start, random = whole.index(b"Exif") + 6, np.random.default_rng(0)
    for _ in range(300):
        data = np.frombuffer(whole, np.uint8).copy()
        data[start + random.integers(0, 130, 3)] = random.choice([0, 1, 2, 3, 5, 7, 12, 255], 3)
        data.tofile(tmp_path / "b.jpg")
        assert read_photo(tmp_path / "b.jpg").pixels.size == UPRIGHT.size


@pytest.mark.parametrize(
    ("time", "zone", "expected"),
    [
        ("2024:02:06 09:30:00", "+03:00", datetime(2024, 2, 6, 9, 30, tzinfo=timezone(timedelta(hours=3)))),
        ("2024:02:06 09:30:00", "   :  ", datetime(2024, 2, 6, 9, 30)),
        ("0000:00:00 00:00:00", "", None),
    ],
)
def test_the_time_keeps_its_zone(tmp_path, time, zone, expected):
    exif = Image.Exif()
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: time, ExifTags.Base.OffsetTimeOriginal: zone}
    Image.fromarray(UPRIGHT).save(tmp_path / "a.jpg", exif=exif)
    assert read_photo(tmp_path / "a.jpg").taken == expected


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".heic"])
@pytest.mark.parametrize("share", [0, 0.02, 0.6])
def test_a_truncated_photo_is_refused(tmp_path, suffix, share):
    path = save_photo(tmp_path / f"a{suffix}", wall())
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(InputError, match="again"):
        read_photo(path)


def test_overhead_imagery_is_sent_to_the_other_command(tmp_path):
    (tmp_path / "placed.jgw").write_text("0.5\n0\n0\n-0.5\n0\n0\n")
    nadir = b'<rdf:Description drone-dji:GimbalPitchDegree="-89.90"/>'
    for path in (
        save_photo(tmp_path / "ortho.tif", UPRIGHT),
        save_photo(tmp_path / "renamed.jpg", UPRIGHT, format="TIFF"),
        save_photo(tmp_path / "placed.jpg", UPRIGHT),
        save_photo(tmp_path / "nadir.jpg", UPRIGHT, xmp=nadir),
    ):
        with pytest.raises(InputError, match="geodet run"):
            read_photo(path)
    oblique = save_photo(tmp_path / "oblique.jpg", UPRIGHT, xmp=nadir.replace(b"-89.90", b"-8.90"))
    assert read_photo(oblique).pixels.shape == UPRIGHT.shape


def packet(attributes="", elements=""):
    description = f"<rdf:Description rdf:about='' {attributes}>{elements}</rdf:Description>"
    return f"<?xpacket begin='\ufeff'?><x:xmpmeta><rdf:RDF>{description}</rdf:RDF></x:xmpmeta>\0\0".encode()


@pytest.mark.parametrize("suffix", [".jpg", ".heic"])
@pytest.mark.parametrize(
    "xmp",
    [
        packet('drone-dji:GimbalPitchDegree="+0.00" drone-dji:RelativeAltitude="+80.10"'),
        packet("drone-dji:GimbalPitchDegree = '-90.0'"),
        packet(elements="<drone-parrot:CameraPitchDegree>\n -89.5 </drone-parrot:CameraPitchDegree>"),
        packet(elements="<Camera:AboveGroundAltitude>803/10</Camera:AboveGroundAltitude>"),
        packet('Camera:Pitch="2.5"'),
    ],
)
def test_a_drone_photo_from_above_is_refused(tmp_path, xmp, suffix):
    with pytest.raises(InputError, match=r"by a drone.*geodet run"):
        read_photo(save_photo(tmp_path / f"a{suffix}", UPRIGHT, xmp=xmp))


@pytest.mark.parametrize(
    "xmp",
    [
        packet('drone-dji:GimbalPitchDegree="0" drone-dji:RelativeAltitude="8" drone-dji:AbsoluteAltitude="1500"'),
        packet('drone-parrot:CameraPitchDegree="-10" Camera:Pitch="80" Camera:AboveGroundAltitude="1/0"'),
        packet(elements="<dc:title>GimbalPitchDegree>-90</dc:title>"),
        b"not XML",
    ],
)
def test_a_drone_photo_of_a_wall_is_kept(tmp_path, xmp):
    assert read_photo(save_photo(tmp_path / "a.jpg", UPRIGHT, xmp=xmp)).pixels.shape == UPRIGHT.shape


def test_a_photo_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(photos, "MAX_PIXELS", 96 * 64 - 1)
    with pytest.raises(InputError, match="megapixels"):
        read_photo(save_photo(tmp_path / "a.png", UPRIGHT))


@pytest.mark.parametrize("orientation", [3, 6, 8])
def test_real_rotated_copies_match_the_upright_one(data, orientation):
    upright, turned = (read_photo(data / f"photos/landscape_{n}.jpg").pixels for n in (1, orientation))
    assert difference(turned, upright) < difference(turned[::-1, ::-1], upright) / 3


def test_a_real_camera_position(data):
    assert read_photo(data / "photos/DSCN0010.jpg").position == pytest.approx((11.885127, 43.467448), abs=1e-6)
