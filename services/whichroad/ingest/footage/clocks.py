"""Times as cameras write them."""

import re
from datetime import tzinfo

from whichroad.errors import InputError
from whichroad.messages.times import parse_time

# Such as 2024:01:31 08:15:00 in metadata, and 2024_0131_081500 or 20240131081500 in a name.
_STAMP = re.compile(
    r"(?<!\d)(19[89]\d|2[01]\d\d)[-_:]?(\d\d)[-_:]?(\d\d)[-_ T]?(\d\d)[-_:.]?(\d\d)[-_:.]?(\d\d)(.*)"
)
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


def given_start_ms(text: str, zone: tzinfo | None) -> int:
    """The option `--start`, which may also be written as a camera does."""
    found = _STAMP.match(text)
    return parse_time(found.expand(_ISO) + found[7] if found else text, "--start", zone)
