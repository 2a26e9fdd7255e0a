"""Times as cameras write them."""

import re
from datetime import tzinfo

from whichroad.errors import InputError
from whichroad.messages.times import DAY_MS, parse_time

# Such as 2024:01:31 08:15:00 in metadata, and 2024_0131_081500 or 20240131081500 in a name.
_STAMP = re.compile(
    r"(?<!\d)(19[89]\d|2[01]\d\d)[-_:]?(\d\d)[-_:]?(\d\d)[-_ T]?(\d\d)[-_:.]?(\d\d)[-_:.]?(\d\d)(.*)"
)
_ZONE_STEP_MS = 15 * 60_000
_STAMP_LAG_MS = 5000
_ISO = r"\1-\2-\3T\4:\5:\6"
_FRACTION_AND_OFFSET = re.compile(r"(\.\d+)?(Z|[+-]\d\d:\d\d)?")  # but "-01" in a name only numbers the clip


def stamp_ms(text: object, zone: tzinfo | None = None) -> int | None:
    """The first date and time in the text. Without an offset of its own it is in `zone`, or else UTC."""
    if not (found := _STAMP.search(str(text).strip("\0 "))):
        return None
    rest = found[7] if _FRACTION_AND_OFFSET.fullmatch(found[7]) else ""
    try:
        return parse_time(found.expand(_ISO) + rest, "", zone)
    except InputError:
        return None


def clock_readings(
    name: str, created: str, zone: tzinfo | None, is_android: bool, video_ms: int
) -> tuple[int | None, int | None]:
    """When a clip starts by the camera's clock; and the same if the camera puts local time where UTC is due.

    A time in the clip's `name` is local. One in its metadata, `created`, is in UTC unless it names a zone.
    """
    named_ms, created_ms = stamp_ms(name, zone), stamp_ms(created)
    if is_android and created_ms:
        # Android stamps the end. The name has the start, in a zone that the two together give away.
        starts_ms = (created_ms - video_ms, created_ms)
        if named_ms is None:
            return starts_ms[0], starts_ms[0]
        for start_ms in starts_ms:
            shifted_ms = named_ms + round((start_ms - named_ms) / _ZONE_STEP_MS) * _ZONE_STEP_MS
            if abs(shifted_ms - start_ms) <= _STAMP_LAG_MS and abs(shifted_ms - named_ms) < DAY_MS:
                return shifted_ms, shifted_ms
    return (named_ms, named_ms) if named_ms else (created_ms, stamp_ms(created, zone))


def given_start_ms(text: str, zone: tzinfo | None) -> int:
    """The option `--start`, which may also be written as a camera does."""
    found = _STAMP.match(text)
    return parse_time(found.expand(_ISO) + found[7] if found else text, "--start", zone)
