"""When each clip of a drive starts, on the clock of its fixes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from whichroad.errors import InputError
from whichroad.ingest.footage.clocks import clock_readings, given_start_ms, stamp_ms
from whichroad.ingest.footage.embedded import LEAST_LAPSE, Embedded
from whichroad.ingest.footage.video import Video
from whichroad.ingest.tracks.cameras import looks_away
from whichroad.ingest.tracks.source import Source
from whichroad.messages.times import iso_second

Span = tuple[int, int]  # of fixes, from the first time to the last

_SLACK_MS = 5000
_COVERED = "clips skipped: another covers the same time"


@dataclass
class Clip:
    path: Path
    video_ms: int  # how long it plays
    frame_ms: float
    gps_ms: int | None  # its start, by the GPS inside it
    clock_ms: int | None  # and by the camera's clock
    local_clock_ms: int | None  # the same, if that clock claims to be in UTC but is local
    pace: float = 1.0  # more in a time-lapse
    start_ms: int = 0

    @property
    def duration_ms(self) -> int:
        return round(self.pace * self.video_ms)

    @property
    def end_ms(self) -> int:
        return self.start_ms + self.duration_ms


def open_clip(path: Path, embedded: Embedded, source: Source) -> Clip | None:
    """None, and counted, for one that cannot be played."""
    try:
        with Video(path) as video:
            video_ms = round(1000 * (video.duration_s or video.measure_s()))
    except InputError as error:
        source.problems.count(str(path), "clips skipped", str(error).removeprefix(f"{path}: "))
        return None
    clocks = clock_readings(
        path.stem, embedded.created, source.options.timezone, embedded.is_android, video_ms
    )
    return Clip(path, video_ms, 1000 * video.frame_s, embedded.start_ms, *clocks, embedded.pace)


def place_clips(
    clips: Sequence[Clip], track: Span, sidecars: Mapping[Path, Span], source: Source
) -> list[Clip]:
    """Sets each start and pace. Of clips that run at once, as from a front and a rear camera, one is kept."""
    options = source.options
    away = looks_away([clip.path for clip in clips])
    if not options.start:
        _choose_clocks(clips, track, source)
    if len(away) < len(clips) and not _has_running_clock(clips):
        # With no clock to show that they run at once, the cameras' clips would be laid end to end.
        for path in sorted(away):
            source.count(_COVERED, path.name)
        clips = [clip for clip in clips if clip.path not in away]
    _line_up(clips)
    shift_ms = _shift_ms(clips, track, bool(sidecars), source)
    is_each_tracked = all(clip.path in sidecars or clip.path in away for clip in clips)
    for clip in clips:
        clip.start_ms += shift_ms
        own = sidecars.get(clip.path)
        if clip.gps_ms is not None and not options.start:
            # Clips from before the first fix have only the camera's clock, which the shift has corrected.
            clip.start_ms = clip.gps_ms
        elif own and not options.start:
            if not _overlap(clip, own):
                clip.start_ms = own[0] + options.clock_offset_ms
            if is_each_tracked:
                _spread_if_time_lapse(clip, own, source)
    front = _without_overlaps([clip for clip in clips if clip.path not in away], [], source)
    return front + _without_overlaps([clip for clip in clips if clip.path in away], front, source)


def _choose_clocks(clips: Sequence[Clip], track: Span, source: Source) -> None:
    """A video's metadata should be in UTC, and is on phones, but many dashcams write local time there."""

    def shown_ms(clip: Clip, start_ms: int | None) -> int:
        at_ms = (start_ms or 0) + source.options.clock_offset_ms
        return max(0, min(at_ms + clip.duration_ms, track[1] + 1) - max(at_ms, track[0]))

    in_doubt = [clip for clip in clips if clip.local_clock_ms != clip.clock_ms and clip.gps_ms is None]
    as_utc = sum(shown_ms(clip, clip.clock_ms) for clip in in_doubt)
    as_local = sum(shown_ms(clip, clip.local_clock_ms) for clip in in_doubt)
    if as_local > as_utc + _SLACK_MS * bool(as_utc):
        for clip in clips:
            clip.clock_ms = clip.local_clock_ms
    elif as_local:
        source.note("the time in the video's metadata is taken as UTC; if it is local, give --start")


def _spread_if_time_lapse(clip: Clip, own: Span, source: Source) -> None:
    """A clip far shorter than its own track is a time-lapse, unless its clock makes it a later excerpt."""
    track_ms = own[1] - own[0]
    starts_together = clip.start_ms - source.options.clock_offset_ms - own[0] <= _SLACK_MS + track_ms / 50
    if track_ms < LEAST_LAPSE * clip.video_ms + _SLACK_MS:
        return
    length = f"{clip.path.name}: {clip.video_ms / 1000:.0f} s of video for {track_ms / 1000:.0f} s of track"
    if starts_together or own[1] - clip.end_ms <= _SLACK_MS:  # some clocks stamp the end
        clip.start_ms, clip.pace = own[0] + source.options.clock_offset_ms, track_ms / max(clip.video_ms, 1)
        source.count("clips spread over the track as a time-lapse: give --start for real time", length)
    else:
        source.count("clips taken as an excerpt: the camera's clock is later than the track's start", length)


def _without_overlaps(clips: Sequence[Clip], preferred: Sequence[Clip], source: Source) -> list[Clip]:
    """In time order, less any of which earlier ones, or the `preferred` in time order, show over half."""
    ends_ms = np.maximum.accumulate([0, *(clip.end_ms for clip in preferred)])
    starts_ms = np.maximum([0, *(clip.start_ms for clip in preferred)], np.append(0, ends_ms[:-1]))
    shown_ms = np.cumsum(ends_ms - starts_ms)
    # How much the preferred clips show before any time, as a line through these points.
    curve = np.column_stack([starts_ms, ends_ms]).ravel(), np.append(0, shown_ms.repeat(2)[:-1])
    clips = sorted(clips, key=lambda clip: clip.start_ms)
    before, after = (np.interp([getattr(c, side) for c in clips], *curve) for side in ("start_ms", "end_ms"))
    kept, reached_ms = [], 0
    for clip, covered_ms in zip(clips, after - before, strict=True):
        if 2 * max(covered_ms, _overlap(clip, (0, reached_ms))) > clip.duration_ms:
            source.count(_COVERED, clip.path.name)
        else:
            kept.append(clip)
            reached_ms = max(reached_ms, clip.end_ms)
    return kept


def _has_running_clock(clips: Sequence[Clip]) -> bool:
    """Not if it is missing or stands still, as in copies of one clip."""
    clocks = [clip.clock_ms for clip in clips]
    return None not in clocks and (len(set(clocks)) > 1 or any(map(_is_named_by_time, clips)))


def _line_up(clips: Sequence[Clip]) -> None:
    """By the camera's clock if it runs, or else end to end."""
    is_running, at_ms = _has_running_clock(clips), clips[0].clock_ms or 0
    for clip in clips:
        clip.start_ms = (clip.clock_ms or 0) if is_running else at_ms
        at_ms = clip.end_ms


def _is_named_by_time(clip: Clip) -> bool:
    return stamp_ms(clip.path.stem) is not None


def _shift_ms(clips: Sequence[Clip], track: Span, has_sidecars: bool, source: Source) -> int:
    """What to add to the camera's clock."""
    options = source.options
    first_ms, offset_ms = min(clip.start_ms for clip in clips), options.clock_offset_ms
    length_ms = max(clip.end_ms for clip in clips) - first_ms
    if options.start:
        return given_start_ms(options.start, source.options.timezone) + offset_ms - first_ms
    if timed := [clip.gps_ms - clip.start_ms for clip in clips if clip.gps_ms is not None]:
        return timed[0]
    if any(_overlap(clip, (track[0] - offset_ms, track[1] - offset_ms)) for clip in clips):
        return offset_ms
    if has_sidecars or abs(track[1] - track[0] - length_ms) <= _SLACK_MS + length_ms / 20:
        source.note(
            "the camera's clock misses the track, so both are taken to start together; else give --start"
        )
        return track[0] + offset_ms - first_ms
    clock = f"starts at {iso_second(first_ms + offset_ms)}" if clips[0].clock_ms else "has no time"
    raise source.error(
        f"the video {clock}, and the track runs from {iso_second(track[0])} to {iso_second(track[1])}; "
        "give --start, --clock-offset or --timezone"
    )


def _overlap(clip: Clip, span: Span) -> int:
    return max(0, min(clip.end_ms, span[1] + 1) - max(clip.start_ms, span[0]))
