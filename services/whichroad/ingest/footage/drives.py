"""One vehicle's footage and tracks as rows, each frame on the fix nearest to it in time."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from whichroad.ingest.footage.clips import Clip, Span, open_clip, place_clips
from whichroad.ingest.footage.embedded import Embedded, has_exiftool, read_embedded
from whichroad.ingest.footage.key_frames import SampledVideo
from whichroad.ingest.footage.photos import read_photos
from whichroad.ingest.tracks.fixes import HAS_FIX, SCHEMA, as_fixes
from whichroad.ingest.tracks.inputs import Drive, stem_of
from whichroad.ingest.tracks.shared_times import with_own_times
from whichroad.ingest.tracks.source import NotATrack, Source
from whichroad.messages.times import iso_second

_NEAR_MS = 1000  # a frame further from every fix is a view with no fix
_TAIL_MS = 250  # a clip often claims a little more than it has pictures for
_TIME = pl.col("time_ms")


def read_drive(drive: Drive, tracks: Mapping[Path, pl.DataFrame], source: Source) -> pl.DataFrame:
    """`tracks` are the drive's track files, which overrule the footage's own GPS. Raises NotATrack."""
    fixes = pl.concat([pl.DataFrame(schema=SCHEMA), *tracks.values()])
    lacks_track = fixes.filter(HAS_FIX).is_empty()
    # ExifTool scans every clip, for its fixes or its start.
    embedded = list(read_embedded(drive.clips)) if lacks_track or source.options.camera else []
    photos = read_photos(drive.photos, source)
    if lacks_track:
        fixes = pl.concat([_embedded_fixes(embedded, source), photos.drop_nulls("lat")])
        photos = photos.filter(pl.col("lat").is_null())
    if fixes.filter(HAS_FIX).is_empty():
        raise NotATrack(f"{source.name}: {_why_no_fix(drive, embedded)}")
    if not source.options.camera:
        return fixes.with_columns(media=pl.lit(None, pl.Binary))

    fixes = _of_one_vehicle(fixes, source).sort("time_ms", maintain_order=True)
    fixes = with_own_times(fixes, source.problems)
    frames = photos.select("time_ms", "media", "offset_ms")
    clips = [
        clip
        for path, own in zip(drive.clips, embedded, strict=True)
        if (clip := open_clip(path, own, source))
    ]
    if clips:
        if fixes["untimed"].any():
            raise source.error("the track has no times, so the video cannot be joined to it; use --no-camera")
        spans = {stem_of(path): _span(rows) for path, rows in tracks.items() if len(rows)}
        sidecars = {clip.path: spans[clip.path.stem] for clip in clips if clip.path.stem in spans}
        placed = place_clips(clips, _span(fixes), sidecars, source)
        frames = pl.concat([frames, *(_frames_of(clip, source.options.frame_interval_s) for clip in placed)])
    return _joined(fixes, _during(frames, _span(fixes), source))


def _embedded_fixes(embedded: Sequence[Embedded], source: Source) -> pl.DataFrame:
    if void := sum(clip.void_fixes for clip in embedded):
        source.count("fixes skipped: the camera's receiver had no fix", count=void)
    found = [fix for clip in embedded for fix in clip.fixes]
    rows = pl.DataFrame(found, {name: SCHEMA[name] for name in ("time_ms", "lat", "lon")}, orient="row")
    # A front and a rear camera carry the same fixes.
    return as_fixes(rows.unique(maintain_order=True).with_columns(vehicle=pl.lit(source.vehicle)))


def _why_no_fix(drive: Drive, embedded: Sequence[Embedded]) -> str:
    remedy = "put a GPX or NMEA file of the same name beside it, or give a track with --video"
    if not drive.clips:
        return "no photo has a position in its EXIF; put a GPX or NMEA file in their folder"
    if not has_exiftool():
        return f"reading the GPS in a video needs ExifTool; install it (libimage-exiftool-perl), or {remedy}"
    if any(clip.void_fixes for clip in embedded):
        return f"the camera's receiver never had a fix; {remedy}"
    return f"ExifTool finds no GPS in the video; {remedy}"


def _of_one_vehicle(fixes: pl.DataFrame, source: Source) -> pl.DataFrame:
    if fixes["vehicle"].n_unique() == 1:
        return fixes
    if source.options.vehicle not in fixes["vehicle"]:
        raise source.error(
            "the track has several vehicles; name the one that took the footage with --vehicle"
        )
    kept = fixes.filter(pl.col("vehicle") == source.options.vehicle)
    source.count("rows skipped: of another vehicle than the footage's", count=len(fixes) - len(kept))
    return kept


def _span(rows: pl.DataFrame) -> Span:
    first_ms, last_ms = rows.select(_TIME.min().alias("first"), _TIME.max()).row(0)
    return first_ms, last_ms


def _frames_of(clip: Clip, interval_s: float) -> pl.DataFrame:
    """`interval_s` is in the drive's time, which in a time-lapse runs faster than the video's."""
    step_ms = 1000 * interval_s if clip.pace == 1 else max(1000 * interval_s / clip.pace, clip.frame_ms)
    offsets_ms = np.arange(0, max(1, clip.video_ms - _TAIL_MS), step_ms)
    if clip.pace == 1:
        with SampledVideo(clip.path, step_ms) as video:
            offsets_ms = video.on_key_frames(offsets_ms)
    times_ms, offsets_ms = np.rint([clip.start_ms + clip.pace * offsets_ms, offsets_ms]).astype(np.int64)
    return pl.select(time_ms=times_ms, media=pl.lit(os.fsencode(clip.path)), offset_ms=offsets_ms)


def _during(frames: pl.DataFrame, track: Span, source: Source) -> pl.DataFrame:
    kept = frames.filter(_TIME.is_between(track[0] - _NEAR_MS, track[1] + _NEAR_MS))
    if len(frames) and kept.is_empty():
        raise source.error(
            f"the footage starts at {iso_second(_span(frames)[0])}, and the track runs from "
            f"{iso_second(track[0])} to {iso_second(track[1])}; check --start, --clock-offset and --timezone"
        )
    if len(kept) < len(frames):
        source.count("frames skipped: before or after the track", count=len(frames) - len(kept))
    return kept


def _joined(fixes: pl.DataFrame, frames: pl.DataFrame) -> pl.DataFrame:
    fixes = fixes.with_row_index("row")
    free = fixes.filter(pl.col("media").is_null()).select("row", "time_ms", fix_ms="time_ms")
    frames = frames.sort("time_ms").join_asof(free, on="time_ms", strategy="nearest", tolerance=_NEAR_MS)
    frames = frames.sort((_TIME - pl.col("fix_ms")).abs(), maintain_order=True)
    takes_fix = pl.col("row").is_not_null() & pl.col("row").is_first_distinct()
    seen = fixes.update(frames.filter(takes_fix).select("row", "media", "offset_ms"), on="row")
    alone = frames.filter(~takes_fix).with_columns(vehicle=pl.lit(fixes["vehicle"][0]))
    return pl.concat([as_fixes(seen), as_fixes(alone)])
