"""Time zones as users name them."""

import re
from datetime import timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, available_timezones

from whichroad.errors import InputError


def zone_named(name: str) -> tzinfo:
    """An IANA name in any case, or an offset such as +02:00 or UTC-5."""
    text = name.strip()
    if offset := re.fullmatch(r"(?:UTC|GMT)?([+-])([01]?\d)(?::?([0-5]\d))?", text, re.IGNORECASE):
        ahead = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(ahead if offset[1] == "+" else -ahead)
    for known in available_timezones():
        if known.lower() == text.lower():
            return ZoneInfo(known)
    raise InputError(
        f"unknown time zone {name!r}; give a name such as Europe/Lisbon, or an offset such as +01:00"
    )
