"""NMEA 0183 sentences as fixes. This runs in vehicles too, so it imports little."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, time
from typing import Any, NamedTuple

from pynmeagps import NMEA_PAYLOADS_GET, NMEAMessage, calc_checksum

from whichroad.messages.times import DAY_MS

MPS_PER_KNOT = 1852 / 3600
_EPOCH = date(1970, 1, 1)
_MAX_UNDATED = 1000  # fixes kept back in the hope of a date

# Makers' own sentences start with P, and Garmin's $PGRMC is not an RMC.
_SENTENCE = re.compile(rb"\$([A-OQ-Z][A-Z](RMC|GGA|GNS|GLL|VTG|ZDA),[ -#%-)+-~]{0,200})(?:\*(\w\w))?")
_FIELDS = {"RMC": 11, "GGA": 14, "GNS": 12, "GLL": 6, "VTG": 8, "ZDA": 6}
_USED = "time date day month year lat NS lon EW spd cog sogn cogt status posMode quality".split()  # noqa: SIM905
# The place, name and type of each field that is used. A whole NMEAMessage would take most of a file's time.
_LAYOUTS = {
    kind: [
        (at, name, form) for at, (name, form) in enumerate(NMEA_PAYLOADS_GET[kind].items()) if name in _USED
    ]
    for kind in _FIELDS
}


class NmeaFix(NamedTuple):
    """NaN means "not given". A receiver that has lost the sky gives NaN for `lat` and `lon`."""

    time_ms: int
    lat: float
    lon: float
    speed_mps: float
    heading_deg: float
    accuracy_m: float = math.nan


@dataclass
class _Moment:
    """What the sentences with one time of day have said."""

    clock_ms: int
    day: date | None = None
    lat: float = math.nan
    lon: float = math.nan
    speed_mps: float = math.nan
    heading_deg: float = math.nan
    is_void: bool = False


class NmeaDecoder:
    """Joins the sentences of each moment into one fix, which is given out when the next moment starts.

    Only RMC and ZDA carry a date. Fixes before the first of those wait for it, unless `day` is given.
    `on_skip` is told the cause for each sentence or moment that gives no row.
    """

    def __init__(self, day: date | None = None, on_skip: Callable[[str], None] = lambda cause: None) -> None:
        self.lacks_date = False
        self._day = day
        self._on_skip = on_skip
        self._moment: _Moment | None = None
        self._undated: list[_Moment] = []
        self._last_ms: int | None = None
        self._has_checksums = False

    def feed(self, line: bytes) -> list[NmeaFix]:
        """Anything around the sentences, such as a logger's time stamp, is ignored."""
        fixes = []
        for found in _SENTENCE.findall(line):
            content, kind, checksum = map(bytes.decode, found)
            if (sentence := self._parse(content.rstrip(), kind, checksum)) is not None:
                fixes += self._take(kind, sentence)
        return fixes

    def flush(self) -> list[NmeaFix]:
        """The fixes still held, at the end of the input."""
        return self._close_moment() + self._without_date()

    def _parse(self, content: str, kind: str, checksum: str) -> dict[str, Any] | None:
        fields = content.split(",")[1:]
        if checksum and checksum.upper() != calc_checksum(content):
            self._on_skip("bad checksum")
        elif not checksum and (self._has_checksums or len(fields) < _FIELDS[kind]):
            self._on_skip("cut short")
        else:
            self._has_checksums = bool(checksum)
            try:
                given = (field for field in _LAYOUTS[kind] if field[0] < len(fields))
                return {name: NMEAMessage.str2val(fields[at], form) for at, name, form in given}
            except (ValueError, OverflowError):
                self._on_skip("unreadable field")
        return None

    def _take(self, kind: str, sentence: dict[str, Any]) -> list[NmeaFix]:
        if kind == "VTG":
            if self._moment and math.isnan(self._moment.speed_mps):
                _set_motion(self._moment, sentence.get("sogn"), sentence.get("cogt"))
            return []
        clock = sentence.get("time")
        if not isinstance(clock, time):
            self._on_skip("no time and no fix")
            return []
        clock_ms = ((clock.hour * 60 + clock.minute) * 60 + clock.second) * 1000 + clock.microsecond // 1000
        if kind == "ZDA":
            return self._take_date(clock_ms, sentence)
        fixes = self._close_moment() if self._moment and self._moment.clock_ms != clock_ms else []
        moment = self._moment = self._moment or _Moment(clock_ms)
        lat, lon = _number(sentence.get("lat")), _number(sentence.get("lon"))
        is_whole = sentence.get("NS") in ("N", "S") and sentence.get("EW") in ("E", "W")
        if _says_void(sentence) or not is_whole or math.isnan(lat + lon):
            moment.is_void = True
        elif kind == "RMC" or math.isnan(moment.lat):
            moment.lat = -abs(lat) if sentence["NS"] == "S" else abs(lat)
            moment.lon = -abs(lon) if sentence["EW"] == "W" else abs(lon)
        if kind == "RMC":
            moment.day = sentence["date"] if isinstance(sentence.get("date"), date) else None
            _set_motion(moment, sentence.get("spd"), sentence.get("cog"))
        return fixes

    def _take_date(self, clock_ms: int, sentence: dict[str, Any]) -> list[NmeaFix]:
        try:
            day = date(sentence["year"], sentence["month"], sentence["day"])
        except (KeyError, TypeError, ValueError, OverflowError):
            return []
        return self._set_clock(_ms(day, clock_ms)) if day >= _EPOCH else []

    def _close_moment(self) -> list[NmeaFix]:
        moment, self._moment = self._moment, None
        if moment is None:
            return []
        if moment.is_void:  # its clock may be the factory's, so it sets nothing
            if self._last_ms is not None:
                time_ms = _nearest(moment.clock_ms, self._last_ms)
                if moment.day is None or _ms(moment.day, moment.clock_ms) == time_ms:
                    return [NmeaFix(time_ms, math.nan, math.nan, math.nan, math.nan)]
            self._on_skip("no time and no fix")
            return []
        self._undated.append(moment)
        if moment.day:
            return self._set_clock(_ms(moment.day, moment.clock_ms))
        if self._last_ms is not None:
            return self._set_clock(_nearest(moment.clock_ms, self._last_ms + DAY_MS // 4))
        return self._without_date() if self._day or len(self._undated) > _MAX_UNDATED else []

    def _without_date(self) -> list[NmeaFix]:
        if not self._undated:
            return []
        self.lacks_date = self._day is None
        time_ms = _ms(self._day or _EPOCH, self._undated[0].clock_ms)
        for moment in self._undated:
            time_ms = _nearest(moment.clock_ms, time_ms)
        return self._set_clock(time_ms)

    def _set_clock(self, time_ms: int) -> list[NmeaFix]:
        """Date the waiting moments backwards from now."""
        self._last_ms, fixes = time_ms, []
        while self._undated:
            moment = self._undated.pop()
            time_ms = _nearest(moment.clock_ms, time_ms)
            fixes.append(NmeaFix(time_ms, moment.lat, moment.lon, moment.speed_mps, moment.heading_deg))
        return fixes[::-1]


def _says_void(sentence: dict[str, Any]) -> bool:
    no_mode = set(sentence.get("posMode", "")) == {"N"}
    return no_mode or sentence.get("status") == "V" or sentence.get("quality") == 0


def _set_motion(moment: _Moment, knots: object, course: object) -> None:
    moment.speed_mps, moment.heading_deg = _number(knots) * MPS_PER_KNOT, _number(course) % 360


def _number(field: object) -> float:
    return float(field) if isinstance(field, int | float) and math.isfinite(field) else math.nan


def _ms(day: date, clock_ms: int) -> int:
    return (day - _EPOCH).days * DAY_MS + clock_ms


def _nearest(clock_ms: int, to_ms: int) -> int:
    """That time of day on whichever day brings it closest."""
    return clock_ms + round((to_ms - clock_ms) / DAY_MS) * DAY_MS
