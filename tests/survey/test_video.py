import av
import cv2
import numpy as np
import pytest

from geodet.errors import InputError
from geodet.imagery import video
from geodet.imagery.video import open_video
from tests.survey.made import PAINT, pan, save_video, wall


def samples(path):
    with open_video(path) as clip:
        return list(clip.samples())


def classes(found):
    return sorted(finding.name for finding in found.observations[0].findings)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi", ".mts"])
def test_five_frames_a_second_are_sampled(tmp_path, suffix):
    times = [seconds for seconds, _ in samples(save_video(tmp_path / f"a{suffix}", [wall(64, 48)] * 60, rate=30))]
    assert times == pytest.approx(np.arange(10) / 5, abs=0.04)


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("mirrored", [False, True])
def test_rotated_and_mirrored_video_is_read_upright(tmp_path, turns, mirrored):
    upright = wall(96, 64, [("collapse", 0, 0, 32, 16)])
    stored = np.rot90(upright[:, ::-1] if mirrored else upright, -turns)
    ((_, pixels),) = samples(save_video(tmp_path / "a.mp4", [stored], rotation=90 * turns, mirrored=mirrored))
    assert np.abs(pixels.astype(int) - upright).mean() < 10


@pytest.mark.parametrize(
    ("tags", "position"),
    [
        ({"location": "+37.5753+036.9228/"}, (36.9228, 37.5753)),
        ({"com.apple.quicktime.location.ISO6709": "-33.4500-070.6500+520.000/"}, (-70.65, -33.45)),
        ({"location": "+00.0000+000.0000/"}, None),
        ({"location": "the town hall"}, None),
    ],
)
def test_position_tags(tmp_path, tags, position):
    with open_video(save_video(tmp_path / "a.mov", [wall(64, 48)], **tags)) as clip:
        assert clip.position == position


def with_log(path, *lines):
    cues = [f"{n + 1}\n00:00:0{n},000 --> 00:00:0{n + 1},000\n{line}\n" for n, line in enumerate(lines)]
    path.with_suffix(".SRT").write_text("\n".join(cues))
    return save_video(path, [wall(64, 48)])


@pytest.mark.parametrize(
    "line",
    [
        '<font size="28">[iso: 100] [latitude: {lat}] [longitude: {lon}] [rel_alt: 6.300 abs_alt: 532.8]</font>',
        "[fnum : 280] [latitude : {lat}] [longtitude : {lon}] [altitude: 532.8]",
        "F/2.8, SS 1667.11, ISO 100, GPS ({lon}, {lat}, 26), D 49.16m, H 8.00m, H.S 4.81m/s",
        "HOME(-70.6,-33.4) 2024.02.06 09:30:00\nGPS({lon},{lat},16) BAROMETER:1.9",
        "GPS({lat},{lon},0.0M) BAROMETER:0.3M",
    ],
)
def test_a_dji_video_is_placed_by_its_flight_log(tmp_path, line):
    no_fix = line.format(lon="0.0000", lat="0.0000")
    with open_video(with_log(tmp_path / "DJI_0001.MP4", no_fix, no_fix, line.format(lon=-70.65, lat=-33.45))) as clip:
        assert clip.position == (-70.65, -33.45)


@pytest.mark.parametrize("line", ["[rel_alt: 80.0 abs_alt: 532.8]", "[rel_alt: 12.0] [gb_yaw: 3.1 gb_pitch: -90.0]"])
def test_a_drone_video_from_above_is_refused(tmp_path, line):
    with pytest.raises(InputError, match="geodet run"):
        samples(with_log(tmp_path / "DJI_0001.MP4", line))


def test_ordinary_subtitles_give_no_position(tmp_path):
    with open_video(with_log(tmp_path / "a.mp4", "This wall cracked at 4:17")) as clip:
        assert clip.position is None


def test_apples_capture_date_outranks_that_of_the_file(tmp_path):
    tags = {"com.apple.quicktime.creationdate": "2024-02-06T09:30:00+0300", "creation_time": "2024-03-01T00:00:00Z"}
    with open_video(save_video(tmp_path / "a.mov", [wall(64, 48)], **tags)) as clip:
        assert clip.taken.isoformat() == "2024-02-06T09:30:00+03:00"


def test_a_tag_that_is_not_utf_8_costs_nothing(tmp_path):
    path = save_video(tmp_path / "a.mp4", [wall(64, 48)], title="cafe")
    path.write_bytes(path.read_bytes().replace(b"cafe", b"caf\xe9"))
    assert len(samples(path)) == 1


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
@pytest.mark.parametrize("share", [0, 0.5])
def test_a_video_that_breaks_off_is_refused(tmp_path, suffix, share):
    path = save_video(tmp_path / f"a{suffix}", pan(wall(2000, 96), range(0, 1800, 30), 128))
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(InputError, match="again"):
        samples(path)


def test_a_playlist_is_not_followed(tmp_path):
    save_video(tmp_path / "other.mp4", [wall(64, 48)])
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    with pytest.raises(InputError, match="cannot be read"):
        samples(tmp_path / "list.mp4")


def test_a_video_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(video, "MAX_SECONDS", 1)
    with pytest.raises(InputError, match="longer"):
        samples(save_video(tmp_path / "a.mp4", [wall(64, 48)] * 20))


@pytest.mark.parametrize("step", [15, 50])
def test_each_crack_counts_once_as_the_camera_pans_there_and_back(tmp_path, survey, step):
    """The cracks are narrower than a step, and each leaves the view before the camera comes back."""
    damage = [("crack", left, 100, left + 20, 260) for left in (100, 700, 800, 1300)]
    there = pan(wall(1600, 360, [*damage, ("spalling", 200, 290, 1400, 340)]), range(0, 1101, step))
    folder, found = survey(save_video(tmp_path / "a.mp4", there + there[::-1]))
    assert classes(found) == ["crack"] * 4 + ["spalling"]
    with av.open(folder / found.observations[0].annotated) as annotated:
        times = [frame.time for frame in annotated.decode(video=0)]
    assert times == pytest.approx(np.arange(len(there)) / 5, abs=0.01)


def test_a_crack_counts_once_as_the_camera_comes_closer_and_tilts(tmp_path, survey):
    still = wall(480, 360, [("crack", 290, 140, 305, 220)])
    moves = [cv2.getRotationMatrix2D((240, 180), step / 2, 1.04**step) for step in range(24)]
    frames = [cv2.warpAffine(still, move, (480, 360)) for move in moves]
    assert classes(survey(save_video(tmp_path / "a.mp4", frames))[1]) == ["crack"]


@pytest.mark.parametrize(("rate", "expected"), [(5, []), (1, ["collapse"])])
def test_a_box_in_one_frame_counts_only_where_frames_are_far_apart(tmp_path, survey, rate, expected):
    frames = [wall(320, 240, [("collapse", 50, 50, 200, 200)] * (n == 3)) for n in range(6)]
    assert classes(survey(save_video(tmp_path / "a.mp4", frames, rate))[1]) == expected


def test_two_ends_of_a_crack_count_once_when_its_middle_is_seen(tmp_path, survey):
    ends = wall(320, 240, [("crack", 20, 100, 100, 130), ("crack", 220, 100, 300, 130)])
    whole = wall(320, 240, [("crack", 20, 100, 300, 130)])
    assert classes(survey(save_video(tmp_path / "a.mp4", [ends] * 3 + [whole] * 3, 5))[1]) == ["crack"]


def test_a_crack_on_a_bare_wall_counts_once(tmp_path, survey):
    bare = np.full((360, 1000, 3), 200, np.uint8)
    bare[60:300, 500:520] = PAINT["crack"]
    assert classes(survey(save_video(tmp_path / "a.mp4", pan(bare, range(0, 520, 14))))[1]) == ["crack"]


def test_damage_is_not_lost_where_the_camera_cannot_be_followed(tmp_path, survey):
    frames = [wall(320, 240, [("collapse", left, 50, left + 40, 200)]) for left in range(0, 280, 60)]
    assert classes(survey(save_video(tmp_path / "a.mp4", frames, 5))[1]) == ["collapse"]
