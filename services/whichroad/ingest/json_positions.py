"""One JSON record of a user's own stream as a fix: in Traccar's forwarding layout, or by a mapping of fields.

Each record is read on its own. The track readers settle units and date orders from a whole file, which in a
stream would make a fix depend on what happened to be fetched with it.
"""

import codecs
import json
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Any, Self

from whichroad.errors import InputError
from whichroad.ingest.gateway import phones
from whichroad.ingest.tracks.options import SpeedUnit, chosen_columns
from whichroad.ingest.tracks.problems import quoted
from whichroad.messages.source_records import SourceRecord
from whichroad.messages.times import HOUR_MS, parse_time

KEY = "@key"  # as a path: the Kafka record's key

_DEGREES = {"": 1.0, "e5": 1e-5, "e6": 1e-6, "e7": 1e-7}
_FACTORS: dict[str, Mapping[str, float]] = {
    "vehicle": {"": 1.0},
    "time": {"": 1.0},
    "lat": _DEGREES,
    "lon": _DEGREES,
    "speed": {unit.value: unit.in_mps for unit in SpeedUnit},  # no default, as a wrong one would be speeding
    "heading": {"": 1.0},
    "accuracy": {"": 1.0, "ft": 0.3048},
    "valid": {"": 1.0},
}
_NEEDED = ("vehicle", "time", "lat", "lon")
_EPOCH_MS = {"s": 1000, "ms": 1, "us": 1e-3, "ns": 1e-6}
_SCHEMA_ID_BYTES = 5  # a schema registry's serialisers write a zero and four bytes before the JSON
_ABSENT = object()
_GPS_BEGAN_MS = 315_964_800_000  # an earlier time is in another unit
_NOT_UTC = timezone(timedelta(hours=1))

Read = Callable[[SourceRecord], phones.Report]  # raises LayoutError


def reader_of(fields: str, time_format: str | None, zone: tzinfo | None) -> Read:
    if fields:
        return FieldMapping.of(fields, time_format, zone).read
    if time_format or zone:
        raise InputError("--time-format and --timezone go with --fields; Traccar's layout needs neither")
    return _read_traccar


def _read_traccar(record: SourceRecord) -> phones.Report:
    try:
        return phones.from_forwarded_json(_json_of(record))
    except phones.LayoutError:
        raise phones.LayoutError(
            "not as Traccar forwards a position; name the fields with --fields"
        ) from None


def _json_of(record: SourceRecord) -> bytes:
    value = record.value
    return value[_SCHEMA_ID_BYTES:] if value.startswith(b"\0") else value.removeprefix(codecs.BOM_UTF8)


@dataclass(frozen=True)
class FieldMapping:
    paths: Mapping[str, str]  # by role
    factors: Mapping[str, float]  # to degrees, metres and metres a second
    time_format: str | None
    zone: tzinfo | None

    @classmethod
    def of(cls, fields: str, time_format: str | None, zone: tzinfo | None) -> Self:
        """`fields` is a list of ROLE=PATH or ROLE=PATH:UNIT, with commas between."""
        paths, factors = {}, {}
        for role, choice in chosen_columns([fields], "--fields").items():
            if role not in _FACTORS:
                raise InputError(f"--fields: there is no role {role!r}; use {', '.join(_FACTORS)}")
            paths[role], _, unit = choice.partition(":")
            if unit.lower() not in _FACTORS[role]:
                forms = (f"{role}={paths[role]}:{it}".removesuffix(":") for it in _FACTORS[role])
                raise InputError(f"--fields: write {' or '.join(forms)}")
            factors[role] = _FACTORS[role][unit.lower()]
        if missing := [role for role in _NEEDED if not paths.get(role)]:
            raise InputError(f"--fields: also name {' and '.join(missing)}, as in {missing[0]}=some.path")
        if time_format and time_format not in _EPOCH_MS:
            _check_pattern(time_format)
        return cls(paths, factors, time_format, zone)

    def read(self, record: SourceRecord) -> phones.Report:
        try:
            message = json.loads(_json_of(record))  # which takes the NaN that Python's producers write
        except (ValueError, RecursionError):
            raise phones.LayoutError("not JSON") from None
        found = {
            role: record.key.decode(errors="replace") if path == KEY else _at(path, message)
            for role, path in self.paths.items()
        }
        report = phones.Report(phones.name_of(found["vehicle"]), [], [])
        with phones.noting_unusable(report):
            if str(found.get("valid")).lower() in ("false", "0"):
                raise phones.UnusableError("no_fix")
            if missing := [role for role in _NEEDED if found[role] is _ABSENT]:
                raise phones.LayoutError(f"it has no {quoted(self.paths[missing[0]])} for {missing[0]}")
            values = (self._scaled(found, role) for role in ("lat", "lon", "speed", "heading", "accuracy"))
            report.fixes.append(phones.checked_fix(self._time_ms(found["time"], record.time_ms), *values))
        return report

    def _scaled(self, found: Mapping[str, Any], role: str) -> float | None:
        value = found.get(role)
        return None if value in (None, "") else phones.number_of(value) * self.factors[role]

    def _time_ms(self, value: object, written_ms: int) -> int:
        if self.time_format in _EPOCH_MS:
            time_ms = phones.number_of(value) * _EPOCH_MS[self.time_format]
            if not _GPS_BEGAN_MS < time_ms < math.inf:
                raise phones.UnusableError("bad_time")
            return round(time_ms)
        text = str(value)
        if self.time_format:
            try:
                text = datetime.strptime(text, self.time_format).isoformat()
            except ValueError:
                raise phones.UnusableError("bad_time") from None
        time_ms = phones.read_time_ms(text)
        if time_ms == parse_time(text, "time", _NOT_UTC):  # it needs no zone
            return time_ms
        return self._from_local_ms(time_ms, written_ms)

    def _from_local_ms(self, clock_ms: int, written_ms: int) -> int:
        """In the hour that happens twice, the time at which Kafka got the record tells which is meant."""
        if self.zone is None:
            raise phones.LayoutError("its time names no zone; give --timezone, even for UTC")
        clock = datetime.fromtimestamp(clock_ms / 1000, UTC)
        times_ms = {round(1000 * clock.replace(tzinfo=self.zone, fold=it).timestamp()) for it in (0, 1)}
        nearest_ms = min(times_ms, key=lambda time_ms: abs(time_ms - written_ms))
        if len(times_ms) > 1 and abs(nearest_ms - written_ms) > HOUR_MS // 4:
            raise phones.UnusableError("bad_time")
        return nearest_ms


def _check_pattern(pattern: str) -> None:
    """One that cannot give back the time that it wrote would misplace every fix."""
    sample = datetime(2024, 11, 23, 17, 45, 56, tzinfo=UTC)
    try:
        is_whole = datetime.strptime(sample.strftime(pattern), pattern).replace(tzinfo=UTC) == sample
    except (ValueError, re.error):
        is_whole = False
    if not is_whole:
        raise InputError(
            f"--time-format: give {', '.join(_EPOCH_MS)}, or a pattern with the date and the time to the "
            "second, such as '%d/%m/%Y %H:%M:%S'"
        )


def _at(path: str, value: Any) -> Any:
    """Dots part keys, or numbers of a list's items from 0. A key may itself hold all the remaining dots."""
    while not (isinstance(value, dict) and path in value):
        step, _, path = path.partition(".")
        if isinstance(value, dict) and step in value:
            value = value[step]
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return _ABSENT
        if value is None or not path:
            return value
    return value[path]
