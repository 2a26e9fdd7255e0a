"""Video and photos, made with FFmpeg and Pillow, whose frames show their own time as a shade of grey."""

import os
import shutil
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from libdescriptor.frames import frame_pixels
from tests.support.site import rmc
from whichroad.errors import InputError
from whichroad.ingest.footage.clips import Clip, place_clips
from whichroad.ingest.tracks.observations import read_tracks
from whichroad.ingest.tracks.options import ReadOptions
from whichroad.ingest.tracks.problems import Problems
from whichroad.ingest.tracks.source import Source
from whichroad.messages.observations import Kind, Observations, View
from whichroad.messages.zones import zone_named

pytestmark = pytest.mark.skipif(
    not (shutil.which("ffmpeg") and shutil.which("exiftool")), reason="needs FFmpeg and ExifTool"
)

START = int(datetime(2024, 1, 31, 8, 15, tzinfo=UTC).timestamp())
GREY_PER_SECOND = 10


def ffmpeg(*arguments):
    subprocess.run(["ffmpeg", "-v", "error", "-y", *map(str, arguments)], check=True)


def clip(path, first_s=0, seconds=10, gps=None, pace=1, **metadata):
    """`gps` is the status of the NMEA sentences that ride along as subtitles, as in some dashcams."""
    grey = f"color=s=96x64:r=5:d={seconds},format=gray,geq=lum='20+{GREY_PER_SECOND}*(T+{first_s})'"
    inputs = ["-f", "lavfi", "-i", grey]
    if gps:
        cues = (
            f"{k + 1}\n00:00:{k:02},000 --> 00:00:{k + 1:02},000\n{sentence(first_s + pace * k, gps)}\n"
            for k in range(seconds)
        )
        (subtitles := path.parent / ".gps.srt").write_text("\n".join(cues))
        inputs += ["-i", subtitles, "-c:s", "mov_text", "-f", "mov"]
    for name, value in metadata.items():
        inputs += ["-metadata", f"{name}={value}", "-movflags", "use_metadata_tags"]
    path.parent.mkdir(parents=True, exist_ok=True)
    ffmpeg(*inputs, "-g", 5, "-bf", 0, "-pix_fmt", "yuv420p", path)
    return path


def sentence(second, status="A"):
    return rmc(START + second, 45.5 + second / 6000, 16, status)


def nmea(path, seconds):
    path.write_text("".join(f"{sentence(second)}\n" for second in seconds))
    return path


def photo(path, second, gps=True, **camera):
    exif = Image.Exif()
    exif.get_ifd(IFD.Exif).update({Base[name]: value for name, value in camera.items()})
    if gps:
        place = {GPS.GPSLatitude: (33, 30, second), GPS.GPSLatitudeRef: "S", GPS.GPSLongitude: (70, 45, 0)}
        time = {GPS.GPSDateStamp: "2024:01:31", GPS.GPSTimeStamp: (8, 15, second)}
        exif.get_ifd(IFD.GPSInfo).update(place | {GPS.GPSLongitudeRef: "W"} | (time if gps is True else {}))
    Image.new("L", (96, 64), 20 + GREY_PER_SECOND * second).save(path, exif=exif)


def read(*paths, problems=None, **options):
    rows = Observations.concat(list(read_tracks(paths, ReadOptions(**options), problems)))
    return rows[rows.kind == Kind.SAMPLE]


def frames(rows):
    """For each frame, the second of its row and the second that it shows."""
    seen = rows[rows.view == View.FRAME]
    shown = [
        round((frame_pixels(frame, colour=False).mean() - 20) / GREY_PER_SECOND) for frame in seen.payload
    ]
    return list(zip((seen.time_ms // 1000 - START).tolist(), shown, strict=True))


def in_step(seconds, lag=0):
    return [(second + lag, second) for second in seconds]


def test_a_clip_with_gps_inside_needs_nothing_else(tmp_path):
    rows = read(clip(tmp_path / "drive.mp4", gps="A"))
    assert set(rows.vehicle) == {"drive"}
    assert rows.lat == pytest.approx(45.5 + np.arange(10) / 6000)
    assert frames(rows) == in_step(range(0, 10, 2))


def test_a_folder_of_clips_is_one_drive_and_the_rear_camera_is_left_out(tmp_path):
    for name, first_s in (("20240131_091500_NF", 0), ("20240131_091500_NR", 0), ("20240131_091510_NF", 10)):
        clip(tmp_path / f"{name}.mp4", first_s, gps="A")
    (tmp_path / "20240131_091520_NF.mp4").write_bytes(b"\0" * 4096)
    rows = read(tmp_path, problems=(problems := Problems()))
    assert (set(rows.vehicle), len(rows), frames(rows)) == ({tmp_path.name}, 20, in_step(range(0, 20, 2)))
    assert problems.counts == {"clips skipped": 1, "clips skipped: another covers the same time": 1}
    assert "NR.mp4" in problems.lines()[-1]


@pytest.mark.parametrize("clock", [{}, {"creation_time": "2024-01-31T08:15:00Z"}], ids=["no clock", "clock"])
@pytest.mark.parametrize(
    ("front", "rear"),
    [
        ("NO20240131-081500-000001F", "NO20240131-081500-000001B"),
        ("FILE240131-081500F", "FILE240131-081500R"),
        ("240131_081500_001_FH", "240131_081500_001_BH"),
        ("front_0001", "back_0002"),
        ("Front/0001", "Back/0001"),
        ("Normal/F/0001", "Normal/B/0001"),
    ],
)
def test_only_the_front_camera_is_used(tmp_path, front, rear, clock):
    clip(tmp_path / "card" / f"{front}.mp4", **clock)
    clip(tmp_path / "card" / f"{rear}.mp4", first_s=11, **clock)
    rows = read(
        nmea(tmp_path / "log.nmea", range(10)), video=tmp_path / "card", problems=(problems := Problems())
    )
    assert frames(rows) == in_step(range(0, 10, 2))
    assert problems.counts == {"clips skipped: another covers the same time": 1}


@pytest.mark.parametrize("named", ["", "*", "*/*.mp4"])
def test_folders_of_a_front_and_a_rear_camera_are_one_vehicle(tmp_path, named):
    for camera in ("Front", "Back"):
        (tmp_path / camera).mkdir()
        clip(tmp_path / camera / "0001.mp4", gps="A")
    rows = read(*(tmp_path.glob(named) if named else [tmp_path]), problems=(problems := Problems()))
    assert (set(rows.vehicle), len(rows), frames(rows)) == ({tmp_path.name}, 10, in_step(range(0, 10, 2)))
    assert problems.counts == {"clips skipped: another covers the same time": 1}


def test_clips_lettered_a_and_b_follow_one_another(tmp_path):
    clip(tmp_path / "card/0001A.mp4"), clip(tmp_path / "card/0001B.mp4", first_s=10)
    rows = read(nmea(tmp_path / "log.nmea", range(20)), video=tmp_path / "card")
    assert frames(rows) == in_step(range(0, 20, 2))


def test_a_rear_clip_is_kept_only_where_the_front_ones_show_little(tmp_path):
    starts_s = {"F": [0, 60, 240], "R": [1, 35, 100, 170, 215]}
    clips = [
        Clip(Path(f"{start}{camera}.mp4"), 60_000, 40, 1000 * (START + start), START + start, START + start)
        for camera in starts_s
        for start in starts_s[camera]
    ]
    source = Source(tmp_path, "card", "van", ReadOptions(), Problems())
    kept = place_clips(clips, (1000 * START, 1000 * (START + 300)), {}, source)
    assert [clip.path.stem for clip in kept] == ["0F", "60F", "240F", "100R", "170R"]


@pytest.mark.parametrize("track", ["beside it", "inside it"])
def test_a_time_lapse_is_spread_over_its_track(tmp_path, track):
    video = clip(tmp_path / "drive.mp4", gps="A" if track == "inside it" else None, pace=10)
    if track == "beside it":
        nmea(tmp_path / "drive.nmea", range(101))
    found = frames(read(video))
    assert [second for second, _ in found][:46] == list(range(0, 92, 2))
    assert all(abs(second / 10 - shown) <= 0.6 for second, shown in found)


@pytest.mark.parametrize("how", [{"start": str(START + 40)}, {}], ids=["--start", "its clock"])
def test_an_excerpt_of_its_own_track_is_no_time_lapse(tmp_path, how):
    nmea(tmp_path / "drive.nmea", range(101))
    video = clip(tmp_path / "drive.mp4", creation_time="2024-01-31T08:15:40Z")
    assert frames(read(video, **how)) == in_step(range(0, 10, 2), 40)


ANDROID = {"com.android.version": "14", "creation_time": "2024-01-31T08:15:40Z"}
IPHONE = {
    "com.apple.quicktime.creationdate": "2024-01-31T10:15:30+0200",
    "creation_time": "2024-02-05T00:00:00Z",
}


@pytest.mark.parametrize(
    ("name", "metadata", "first_s"),
    [
        ("clip", {"creation_time": "2024-01-31T08:15:30Z"}, -4000),
        ("dashcam", {"creation_time": "2024-01-31T09:15:30Z"}, 0),
        ("IMG_0001", IPHONE, -4000),
        ("1000000123", ANDROID, -4000),
        ("VID_20240131_091530", ANDROID, -4000),
        ("PXL_20240131_081530123", ANDROID, -4000),
    ],
)
def test_a_time_zone_does_not_move_a_phones_video(tmp_path, name, metadata, first_s):
    track, video = (
        nmea(tmp_path / "log.nmea", range(first_s, 60, 2)),
        clip(tmp_path / f"{name}.mp4", **metadata),
    )
    rows = read(track, video=video, timezone=zone_named("Europe/Berlin"))
    assert frames(rows) == in_step(range(0, 10, 2), 30)


def test_a_track_of_the_same_name_goes_with_the_clip(tmp_path):
    nmea(tmp_path / "drive.nmea", range(10))
    assert frames(read(clip(tmp_path / "drive.mp4"))) == in_step(range(0, 10, 2))


@pytest.mark.parametrize(
    ("name", "options", "lag"),
    [
        ("clip.mp4", {"start": "2024-01-31T08:15:20Z"}, 20),
        ("clip.mp4", {"start": "2024-01-31 09:15:20", "timezone": zone_named("Europe/Zagreb")}, 20),
        ("clip.mp4", {"start": str(START + 20), "clock_offset_s": -7}, 13),
        ("2024_0131_081530_001.mp4", {}, 30),
        ("20240131091530.mp4", {"clock_offset_s": -3600}, 30),
    ],
)
def test_a_video_is_placed_on_a_longer_track_by_its_clock(tmp_path, name, options, lag):
    rows = read(nmea(tmp_path / "log.nmea", range(60)), video=clip(tmp_path / name), **options)
    assert (len(rows), frames(rows)) == (60, in_step(range(0, 10, 2), lag))


@pytest.mark.parametrize("options", [{}, {"start": "2024-01-31T09:15:00Z"}])
def test_a_video_that_misses_the_track_is_refused_with_both_times(tmp_path, options):
    with pytest.raises(
        InputError, match=r"starts at 2024-01-31T09:15:00Z.*from 2024-01-31T08:15:00Z.*--clock-offset"
    ):
        read(nmea(tmp_path / "log.nmea", range(60)), video=clip(tmp_path / "20240131_091500.mp4"), **options)


def test_frames_between_sparse_fixes_are_views_with_no_fix(tmp_path):
    rows = read(nmea(tmp_path / "log.nmea", [0, 8]), video=clip(tmp_path / "clip.mp4"), start=str(START))
    assert frames(rows) == in_step(range(0, 10, 2))
    assert np.isnan(rows.lat).tolist() == [False, True, True, True, False]


def test_a_clip_cut_off_by_power_loss_gives_what_it_has(tmp_path):
    whole = clip(tmp_path / ".whole.mp4", seconds=20)
    ffmpeg("-i", whole, "-c", "copy", "-movflags", "faststart", cut := tmp_path / "drive.mp4")
    start = cut.read_bytes().index(b"mdat")
    os.truncate(cut, start + 2 * (cut.stat().st_size - start) // 3)
    nmea(tmp_path / "drive.nmea", range(20))
    found = frames(read(cut, problems=(problems := Problems())))
    assert 3 <= len(found) < 10 and found == in_step(range(0, 2 * len(found), 2))
    assert problems.counts == {"frames skipped: the video is damaged or cut off": 10 - len(found)}


def test_a_rotated_clip_comes_out_upright(tmp_path):
    turned = clip(tmp_path / "drive.mp4", gps="A")
    subprocess.run(["exiftool", "-q", "-overwrite_original", "-Rotation=90", turned], check=True)
    assert frame_pixels(read(turned).payload[0], colour=False).shape == (96, 64)


@pytest.mark.parametrize("gps", [None, "V"])
def test_a_clip_with_no_fix_says_what_to_do(tmp_path, gps):
    with pytest.raises(InputError, match=r"drive\.mp4: .*put a GPX or NMEA file"):
        read(clip(tmp_path / "drive.mp4", gps=gps))


def test_without_exiftool_a_sidecar_works_and_its_absence_names_the_tool(tmp_path, monkeypatch):
    video = clip(tmp_path / "drive.mp4", gps="A")
    monkeypatch.setenv("PATH", "")
    with pytest.raises(InputError, match="needs ExifTool"):
        read(video)
    nmea(tmp_path / "drive.nmea", range(10))
    assert len(frames(read(video))) == 5


def test_photos_are_ordered_by_gps_time_and_a_bad_one_is_counted(tmp_path):
    for name, second in (("a", 9), ("b", 3), ("c", 6)):
        photo(tmp_path / f"{name}.jpg", second, DateTimeOriginal="2019:01:01 00:00:00")
    (tmp_path / "d.jpg").write_bytes(b"not a photo")
    rows = read(tmp_path, problems=(problems := Problems()))
    assert frames(rows) == in_step([3, 6, 9])
    assert (rows.lat[0], rows.lon[0]) == pytest.approx((-33.5 - 3 / 3600, -70.75))
    assert problems.counts == {"photos skipped: corrupt or too large": 1}


def test_photos_with_only_a_clock_join_the_track_beside_them(tmp_path):
    nmea(tmp_path / "log.nmea", range(20))
    for second in (4, 12):
        taken = {"DateTimeOriginal": f"2024:01:31 09:15:{second:02}", "OffsetTimeOriginal": "+01:00"}
        photo(tmp_path / f"{second}.jpg", second, gps=False, **taken)
    assert frames(read(tmp_path, clock_offset_s=2)) == in_step([4, 12], 2)


def test_photos_with_no_time_are_taken_by_shape(tmp_path):
    for second in (1, 2, 10):
        photo(tmp_path / f"{second}.jpg", second, gps="position")
    assert [shown for _, shown in frames(read(tmp_path))] == [1, 2, 10]


def test_photos_that_a_table_names_are_not_a_second_vehicle(tmp_path):
    photo(tmp_path / "0.jpg", 0)
    (tmp_path / "track.csv").write_text(f"vehicle,time,lat,lon,image\nvan,{START},45.5,16,0.jpg\n")
    assert read(tmp_path).vehicle.tolist() == read(tmp_path, camera=False).vehicle.tolist() == ["van"]
