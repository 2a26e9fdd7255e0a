"""Sampling by key frames, against FFmpeg's own list of them and against decoding everything."""

import shutil

import numpy as np
import pytest

from tests.support.processes import output_of
from whichroad.ingest.footage.key_frames import SampledVideo
from whichroad.ingest.footage.video import Video
from whichroad.ingest.tracks.observations import read_tracks
from whichroad.ingest.tracks.options import ReadOptions
from whichroad.messages.observations import Observations, View

pytestmark = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs FFmpeg")

H264 = "-c:v libx264 -preset veryfast -g 27 -bf 3"
CLOSE = {
    "b-frames.mp4": H264,
    "b-frames.mkv": H264,
    "b-frames.ts": H264,
    "open-groups.mp4": f"{H264} -x264-params open-gop=1:scenecut=0:b-adapt=0",
    "variable-rate.mp4": f"-vf select='lt(n,100)+not(mod(n,3))' -vsync vfr {H264} -g 13",
    "open-groups-h265.mp4": "-c:v libx265 -preset ultrafast -x265-params keyint=27:bframes=4:log-level=none",
    "full-range.mov": f"{H264} -pix_fmt yuvj420p -colorspace bt709",
}
OTHERS = {
    "far-apart.mp4": f"{H264} -g 70 -sc_threshold 0",
    "far-apart-later.mp4": f"{H264} -g 999 -sc_threshold 0 -force_key_frames 0,1,2,3",
    "gradual-refresh.mp4": f"{H264} -x264-params intra-refresh=1",
    "no-times.h264": H264,
}


def ffmpeg(*arguments):
    output_of("ffmpeg", "-v", "error", *arguments)
    return arguments[-1]


def clip(path, options=H264):
    source = "-f", "lavfi", "-i", "testsrc2=s=160x96:r=30000/1001:d=8.5", "-pix_fmt", "yuv420p"
    return ffmpeg(*source, *options.split(), path)


def key_times_s(path):
    probe = "ffprobe -v error -select_streams v:0 -of csv=p=0 -show_entries frame=key_frame,pts_time"
    frames = [line.split(",")[:2] for line in output_of(*probe.split(), path).split()]
    return np.array([float(time) - float(frames[0][1]) for is_key, time in frames if is_key == "1"])


def assert_only_key_frames_are_decoded(path, monkeypatch, step_s=2):
    with SampledVideo(path, 1000 * step_s) as video, monkeypatch.context() as patch:
        patch.delattr(Video, "_advance")  # which decodes the next frame
        sampled = list(video.sample())
    keys_s = key_times_s(path)
    nearest_s = {keys_s[np.abs(keys_s - at).argmin()] for at in np.arange(0, video.duration_s, step_s)}
    assert [time_s for time_s, _ in sampled] == pytest.approx(sorted(nearest_s), abs=0.001)
    with Video(path) as whole:
        assert all(frame == whole.frame_at(time_s) for time_s, frame in sampled)


def assert_sampled_as_if_all_were_decoded(path):
    with SampledVideo(path, 2000) as video, Video(path) as whole:
        sampled = list(video.sample())
        assert sampled == [(time_s, frame) for time_s in range(0, 20, 2) if (frame := whole.frame_at(time_s))]
    assert len(sampled) > 1


@pytest.mark.parametrize("name", CLOSE)
def test_close_key_frames_come_at_their_true_times(tmp_path, monkeypatch, name):
    assert_only_key_frames_are_decoded(clip(tmp_path / name, CLOSE[name]), monkeypatch)


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_key_frames_are_upright(tmp_path, monkeypatch, degrees):
    path = clip(tmp_path / "turned.mp4")
    output_of("exiftool", "-q", "-overwrite_original", f"-Rotation={degrees}", path)
    with Video(path) as video:
        assert video.turn_deg == degrees
    assert_only_key_frames_are_decoded(path, monkeypatch)


@pytest.mark.parametrize("name", OTHERS)
def test_other_videos_are_sampled_evenly(tmp_path, name):
    assert_sampled_as_if_all_were_decoded(clip(tmp_path / name, OTHERS[name]))


def test_a_clip_that_was_trimmed_or_cut_off_is_sampled_evenly(tmp_path):
    whole = clip(tmp_path / "whole.mp4", f"{H264} -movflags faststart")
    assert_sampled_as_if_all_were_decoded(ffmpeg("-ss", "0.5", "-i", whole, "-c", "copy", tmp_path / "a.mp4"))
    (tmp_path / "b.mp4").write_bytes(whole.read_bytes()[: whole.stat().st_size * 6 // 10])
    assert_sampled_as_if_all_were_decoded(tmp_path / "b.mp4")


def test_a_drives_frames_go_with_the_fixes_at_their_own_times(tmp_path):
    path, start_s = clip(tmp_path / "drive.mp4", f"{H264} -g 45 -sc_threshold 0"), 1_700_000_000
    track = [f"{start_s + tenth / 10},{45 + tenth / 1e5},7" for tenth in range(86)]
    path.with_suffix(".csv").write_text("\n".join(["time,lat,lon", *track]))
    rows = Observations.concat(list(read_tracks([path], ReadOptions(start=str(start_s)))))
    seen = rows[rows.view == View.FRAME]
    assert (seen.time_ms - 1000 * start_s).tolist() == [0, 1500, 4500, 6000, 7500]
    with Video(path) as whole:
        assert seen.payload.tolist() == [whole.frame_at(1.5015 * k) for k in (0, 1, 3, 4, 5)]


@pytest.mark.parametrize("name", ["highway_no_gps.mp4", "gopro/hero5-trimmed.mp4", "gopro/hero8-trimmed.mp4"])
def test_real_cameras(real_data, monkeypatch, name):
    assert_only_key_frames_are_decoded(
        real_data / "footage" / name, monkeypatch, 0.5 if "gopro" in name else 2
    )
