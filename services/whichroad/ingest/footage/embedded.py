"""The GPS inside video files, as ExifTool reads it."""

import json
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

from whichroad.ingest.footage.clocks import stamp_ms

LEAST_LAPSE = 1.9  # the slowest time-lapse runs at twice the speed
_CLIPS_A_CALL = 20
_TAGS = (
    *("GPSDateTime", "GPSLatitude", "GPSLongitude", "GPSMeasureMode", "GPSStatus"),
    *("SampleTime", "SampleDuration", "CreateDate", "CreationDate", "AndroidVersion"),
)
# No user's configuration; numbers; every copy of a tag, named by its sample.
_OPTIONS = ("-config", "", "-json", "-n", "-ee", "-a", "-G3:4", "-api", "LargeFileSupport=1")
_NO_FIX_MODES = (0, 1)


@dataclass
class Embedded:
    fixes: list[tuple[int, float, float]] = field(default_factory=list)  # time in ms, latitude, longitude
    void_fixes: int = 0
    start_ms: int | None = None  # by GPS
    pace: float = 1.0  # seconds of GPS time in each second of video
    created: str = ""  # by the camera's clock
    is_android: bool = False


def has_exiftool() -> bool:
    return shutil.which("exiftool") is not None


def read_embedded(clips: Sequence[Path]) -> Iterator[Embedded]:
    """One for each clip, which is empty if ExifTool is missing or cannot read the clip."""
    for first in range(0, len(clips), _CLIPS_A_CALL):
        paths = [str(clip.absolute()) for clip in clips[first : first + _CLIPS_A_CALL]]
        command = ["exiftool", *_OPTIONS, *(f"-{tag}" for tag in _TAGS), *paths]
        text = subprocess.run(command, capture_output=True, check=False).stdout if has_exiftool() else b""
        by_path = {tags.pop("SourceFile"): tags for tags in json.loads(text.decode(errors="replace") or "[]")}
        yield from (_from_tags(by_path.get(path, {})) for path in paths)


def _from_tags(tags: dict[str, Any]) -> Embedded:
    samples: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for key, value in tags.items():
        samples[key.partition(":")[0]][key.rpartition(":")[2]].append(value)
    main = {tag: str(values[0]) for tag, values in samples.pop("Main", {}).items()}
    # Apple's CreationDate has a zone, and outlasts the export that changes CreateDate.
    created = main.get("CreationDate") or main.get("CreateDate", "")
    found, usable = Embedded(created=created, is_android="AndroidVersion" in main), []
    for sample in samples.values():
        first = {tag: values[0] for tag, values in sample.items()}
        places = list(zip(sample["GPSLatitude"], sample["GPSLongitude"], strict=False))
        time_ms = stamp_ms(first.get("GPSDateTime"))
        is_void = first.get("GPSMeasureMode") in _NO_FIX_MODES or first.get("GPSStatus") == "V"
        if time_ms is None or is_void or not all(isinstance(x, int | float) for at in places for x in at):
            found.void_fixes += len(places)
        else:
            usable.append((time_ms, places, first))
    shown = [(1000 * first["SampleTime"], time_ms) for time_ms, _, first in usable if "SampleTime" in first]
    found.pace = _pace(shown)
    for time_ms, places, first in usable:
        # GoPro packs a second of fixes into one sample, and gives the time of the first alone.
        step_ms = 1000 * found.pace * first.get("SampleDuration", 1) / max(len(places), 1)
        found.fixes += [(time_ms + round(k * step_ms), *place) for k, place in enumerate(places)]
    starts = [time_ms - found.pace * offset_ms for offset_ms, time_ms in shown]
    found.start_ms = round(median(starts)) if starts else min((fix[0] for fix in found.fixes), default=None)
    return found


def _pace(shown: Sequence[tuple[float, int]]) -> float:
    """From each sample's offset in the video and its GPS time. A median, since a clock may jump."""
    pairs = zip(shown, shown[len(shown) // 2 :], strict=False)
    paces = [(late[1] - early[1]) / (late[0] - early[0]) for early, late in pairs if late[0] > early[0]]
    return median(paces) if len(paces) > 2 and median(paces) >= LEAST_LAPSE else 1.0
