"""Times as cameras write them."""

import re
from datetime import UTC, datetime, tzinfo

from whichroad.errors import InputError
from whichroad.messages.zones import zone_named

# Such as 2024:01:31 08:15:00.25+01:00 in metadata, and 2024_0131_081500 or 20240131081500 in a name.
_STAMP = re.compile(
    r"(?<!\d)(19[89]\d|2[01]\d\d)[-_:]?(\d\d)[-_:]?(\d\d)[-_ T]?(\d\d)[-_:.]?(\d\d)[-_:.]?(\d\d)"
    r"(?:(\.\d+)?(Z|[+-]\d\d:\d\d)?$)?"
)


def stamp_ms(text: object, zone: tzinfo | None = None) -> int | None:
    """The first date and time in the text. Without an offset of its own it is in `zone`, or else UTC."""
    if not (found := _STAMP.search(str(text).strip("\0 "))):
        return None
    year, month, day, hour, minute, second = map(int, found.groups()[:6])
    fraction, offset = found.groups()[6:]
    try:
        zone = (UTC if offset == "Z" else zone_named(offset)) if offset else zone or UTC
        moment = datetime(year, month, day, hour, minute, second, tzinfo=zone)
    except (ValueError, InputError):
        return None
    return round(1000 * (moment.timestamp() + float(fraction or 0)))
