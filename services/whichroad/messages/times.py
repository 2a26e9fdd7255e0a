"""Times, which are milliseconds since 1970 in UTC: reading one, writing one, and the GPS week rollover."""

import re
from datetime import UTC, datetime, tzinfo
from typing import Any

from whichroad.errors import InputError

HOUR_MS = 3_600_000
QUARTER_HOUR_MS = HOUR_MS // 4  # every time zone's midnight falls on one
DAY_MS = 24 * HOUR_MS
ROLLOVER_MS = 1024 * 7 * DAY_MS  # GPS counts weeks in ten bits

DATE_ALONE = re.compile(r"\d{4}-\d\d-\d\d|(19|20)\d{6}")
_LATEST_EPOCH_S = 10**11  # the year 5138; as milliseconds, 1973
_UNESCAPED_PLUS = re.compile(r"(:\d\d(?:\.\d{1,9})?) (\d\d:?\d\d)$")  # a URL turns "+01:00" into " 01:00"


def parse_time(text: str, name: str, zone: tzinfo | None = None) -> int:
    """Epoch seconds or milliseconds, or ISO 8601, which is in `zone` or UTC unless it gives an offset.

    `name` is the option or parameter that an InputError blames.
    """
    try:
        if not DATE_ALONE.fullmatch(text) and re.fullmatch(r"\s*[\d.]+([eE]\+?\d+)?\s*", text):
            if (epoch := float(text)) >= 1000 * _LATEST_EPOCH_S:
                raise OverflowError
            return round(1000 * epoch if epoch < _LATEST_EPOCH_S else epoch)
        iso = re.sub(r" ?(UTC|GMT)$", "Z", _UNESCAPED_PLUS.sub(r"\1+\2", text.strip()))
        moment = datetime.fromisoformat(iso)
        return round(1000 * moment.replace(tzinfo=moment.tzinfo or zone or UTC).timestamp())
    except (ValueError, OverflowError):
        raise InputError(
            f"{name}: {text[:40]!r} is no time; write it like 2026-03-02T08:00:00Z, or in epoch seconds"
        ) from None


def iso_second(time_ms: int) -> str:
    """One time for a message, in UTC and cut to the second."""
    return f"{datetime.fromtimestamp(time_ms // 1000, UTC):%Y-%m-%dT%H:%M:%SZ}"


def quarter_of(time_ms: Any) -> Any:
    """The start of a time's quarter hour. Takes numbers, arrays or polars expressions."""
    return time_ms // QUARTER_HOUR_MS * QUARTER_HOUR_MS


def is_rolled_over(time_ms: Any, latest_ms: Any) -> Any:
    """Whether a receiver's week counter ran over: 1,024 weeks on, the time is within a day of `latest_ms`.

    That is the latest time that the same vehicle has sent. The wall clock would mend old files, so it is only
    for live senders. Plain arithmetic, so that it takes numbers, arrays or polars expressions, and compiles.
    """
    return abs(time_ms + ROLLOVER_MS - latest_ms) < DAY_MS
