"""When each clip of a drive starts, on the clock of its fixes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from whichroad.errors import InputError
from whichroad.ingest.footage.clocks import given_start_ms, stamp_ms
from whichroad.ingest.footage.embedded import Embedded
from whichroad.ingest.footage.video import Video
from whichroad.ingest.tracks.source import Source
from whichroad.messages.times import iso_second

Span = tuple[int, int]  # of fixes, from the first time to the last

_REAR_OR_INSIDE = re.compile(r"(?i)(\d_?[NEPM]?[RI]|rear|back|cabin)$")
_SLACK_MS = 5000


@dataclass
class Clip:
    path: Path
    duration_ms: int
    gps_ms: int | None  # its start, by the GPS inside it
    clock_ms: int | None  # and by the camera's clock
    start_ms: int = 0

    @property
    def end_ms(self) -> int:
        return self.start_ms + self.duration_ms


def open_clip(path: Path, embedded: Embedded, source: Source) -> Clip | None:
    """None, and counted, for one that cannot be played."""
    try:
        with Video(path) as video:
            duration_s = video.duration_s or video.measure_s()
    except InputError as error:
        source.problems.count(str(path), "clips skipped", str(error).removeprefix(f"{path}: "))
        return None
    zone = source.options.timezone
    clock_ms = stamp_ms(path.stem, zone) or stamp_ms(embedded.created, zone)
    return Clip(path, round(1000 * duration_s), embedded.start_ms, clock_ms)


def place_clips(
    clips: Sequence[Clip], track: Span, sidecars: Mapping[Path, Span], source: Source
) -> list[Clip]:
    """Sets each start. Of clips that run at once, as from a front and a rear camera, one is kept."""
    options = source.options
    _line_up(clips)
    shift_ms = _shift_ms(clips, track, bool(sidecars), source)
    for clip in clips:
        clip.start_ms += shift_ms
        own = sidecars.get(clip.path)
        if clip.gps_ms is not None and not options.start:
            # Clips from before the first fix have only the camera's clock, which the shift has corrected.
            clip.start_ms = clip.gps_ms
        elif own and not options.start and not _overlap(clip, own):
            clip.start_ms = own[0] + options.clock_offset_ms
    kept: list[Clip] = []
    for clip in sorted(clips, key=lambda clip: bool(_REAR_OR_INSIDE.search(clip.path.stem))):
        if any(2 * _overlap(clip, (other.start_ms, other.end_ms)) > clip.duration_ms for other in kept):
            source.count("clips skipped: another covers the same time", clip.path.name)
        else:
            kept.append(clip)
    return kept


def _line_up(clips: Sequence[Clip]) -> None:
    """By the camera's clock, or end to end if it is missing or stands still, as in copies of one clip."""
    clocks = [clip.clock_ms for clip in clips]
    is_running = None not in clocks and (len(set(clocks)) > 1 or any(map(_is_named_by_time, clips)))
    at_ms = clocks[0] or 0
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
