"""Fixes from gpsd, a serial port, a TCP stream or a file of NMEA."""

import logging
import math
import os
import select
import socket
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from queue import Empty, Queue
from threading import Event, Thread
from typing import Annotated
from urllib.parse import urlsplit

import msgspec
import serial

from whichroad.errors import InputError
from whichroad.ingest.tracks.nmea import NmeaDecoder, NmeaFix

GPSD_PORT = 2947
RECONNECT_S = 2.0
_PAUSE_S = 0.2  # a receiver that is quiet for this long has said all it has for the moment
_PAUSES_TO_WAIT = 4  # for the rest of a moment, which at 4,800 baud takes most of a second
_HEADLESS_MPS = 1.0  # receivers give no heading below about this speed
_DEAD_S = 30.0
_MAX_LINE_BYTES = 2**16
_SIGMAS_IN_95_PERCENT = 2

log = logging.getLogger(__name__)


def no_fix(time_ms: int) -> NmeaFix:
    return NmeaFix(time_ms, math.nan, math.nan, math.nan, math.nan)


def recorded_fixes(path: Path) -> Iterator[NmeaFix]:
    decoder = NmeaDecoder()
    with path.open("rb") as file:
        while line := file.readline(_MAX_LINE_BYTES):
            fixes = decoder.feed(line)
            if decoder.lacks_date:
                break
            yield from fixes
    fixes = decoder.flush()
    if decoder.lacks_date:
        raise InputError(f"{path}: no sentence gives the date; record RMC or ZDA as well")
    yield from fixes


class Receiver:
    """Reads in a thread, and connects again whenever the source fails. Only standard input can end."""

    def __init__(self, source: str, baud: int, stop: Event) -> None:
        self.ended = False
        self._source, self._baud, self._stop = source, baud, stop
        self._scheme, self._address = _parse(source)
        self._heard: Queue[tuple[NmeaFix, float] | None] = Queue(64)
        Thread(target=self._listen, name="gps", daemon=True).start()

    def next(self, timeout_s: float) -> tuple[NmeaFix, float] | None:
        """A fix and when it was heard, on the monotonic clock."""
        try:
            heard = self._heard.get(timeout=timeout_s)
        except Empty:
            return None
        self.ended = heard is None
        return heard

    def _listen(self) -> None:
        trouble = ""
        while not self._stop.is_set():
            try:
                with ExitStack() as stack:
                    decode = _gpsd_fixes if self._scheme == "gpsd" else _nmea_fixes
                    for fix in whole_fixes(decode(_lines(self._connect(stack)))):
                        self._heard.put((fix, time.monotonic()))
                        trouble = ""
                if self._source == "-":
                    self._heard.put(None)
                    return
                raise ConnectionError("it hung up")
            except OSError as error:
                if str(error) != trouble:
                    log.warning("No GPS from %s (%s); trying again", self._source, error)
                trouble = str(error)
                self._stop.wait(RECONNECT_S)

    def _connect(self, stack: ExitStack) -> int:
        if self._source == "-":
            return sys.stdin.fileno()
        if self._address:
            connection = stack.enter_context(socket.create_connection(self._address, _DEAD_S))
            if self._scheme == "gpsd":
                connection.sendall(b'?WATCH={"enable":true,"json":true};\n')
            return connection.fileno()
        if Path(self._source).is_fifo():
            return stack.enter_context(Path(self._source).open("rb", 0)).fileno()
        return int(stack.enter_context(serial.Serial(self._source, self._baud)).fileno())


def _parse(source: str) -> tuple[str, tuple[str, int] | None]:
    if source != "gpsd" and "://" not in source:
        path = Path(source)
        # A device may be plugged in later; any other missing path is a slip.
        if not (source == "-" or source.startswith("/dev/") or path.is_fifo() or path.is_char_device()):
            raise InputError(f"{source}: no such file or device; --gps takes one, gpsd, or tcp://HOST:PORT")
        return "", None
    try:
        url = urlsplit("gpsd://" if source == "gpsd" else source)
        if url.scheme == "gpsd" or (url.scheme == "tcp" and url.port):
            return url.scheme, (url.hostname or "localhost", url.port or GPSD_PORT)
    except ValueError:
        pass
    raise InputError(f"--gps {source}: expected gpsd://HOST[:PORT] or tcp://HOST:PORT")


def _lines(descriptor: int) -> Iterator[bytes | None]:
    """None marks a pause."""
    rest, quiet_s = b"", 0.0
    while quiet_s < _DEAD_S:
        if not select.select([descriptor], [], [], _PAUSE_S)[0]:
            quiet_s += _PAUSE_S
            yield None
        elif data := os.read(descriptor, 4096):
            *lines, rest = (rest[-_MAX_LINE_BYTES:] + data).split(b"\n")
            quiet_s = 0
            yield from lines
        else:
            yield from (rest, None)
            return
    raise TimeoutError(f"nothing for {_DEAD_S:.0f} s")


def whole_fixes(reports: Iterable[NmeaFix | None]) -> Iterator[NmeaFix]:
    """One fix for each moment, from all that is reported of it. None marks a pause.

    gpsd reports a moment again as each sentence adds to it, and a receiver that sends GGA before RMC gives
    the position before the speed and heading. A fix that lacks those waits, but not for long.
    """
    held: NmeaFix | None = None
    given_ms, pauses = -1, 0
    for report in reports:
        if report is None:
            pauses += 1
        elif held and report.time_ms == held.time_ms:
            held = NmeaFix(held.time_ms, *map(_newer, held[1:], report[1:]))
        elif report.time_ms != given_ms:
            if held:
                yield held
            held, pauses = report, 0
        if held and (pauses >= _PAUSES_TO_WAIT or _is_whole(held)):
            yield held
            given_ms, held = held.time_ms, None
    if held:
        yield held


def _newer(old: float, new: float) -> float:
    return old if math.isnan(new) else new


def _is_whole(fix: NmeaFix) -> bool:
    has_heading = not math.isnan(fix.heading_deg) or fix.speed_mps < _HEADLESS_MPS
    return has_heading and not math.isnan(fix.lat + fix.speed_mps)


def _nmea_fixes(lines: Iterator[bytes | None]) -> Iterator[NmeaFix | None]:
    decoder = NmeaDecoder(day=datetime.now(UTC).date())
    for line in lines:
        yield from [*decoder.flush(), None] if line is None else decoder.feed(line)


class _GpsdReport(msgspec.Struct, rename={"kind": "class"}):
    kind: str
    time: Annotated[datetime, msgspec.Meta(tz=True)]
    mode: int = 0
    lat: Annotated[float, msgspec.Meta(ge=-90, le=90)] = math.nan
    lon: Annotated[float, msgspec.Meta(ge=-180, le=180)] = math.nan
    speed: Annotated[float, msgspec.Meta(ge=0, le=1e4)] = math.nan
    track: Annotated[float, msgspec.Meta(ge=-360, le=360)] = math.nan
    eph: Annotated[float, msgspec.Meta(ge=0, le=1e9)] = math.nan


def _gpsd_fixes(lines: Iterator[bytes | None]) -> Iterator[NmeaFix | None]:
    for line in lines:
        if line is None:
            yield None
            continue
        try:
            report = msgspec.json.decode(line, type=_GpsdReport)
        except ValueError:
            continue
        time_ms = round(report.time.timestamp() * 1000)
        if report.kind == "TPV" and report.mode < 2:
            yield no_fix(time_ms)
        elif report.kind == "TPV":
            accuracy_m = report.eph / _SIGMAS_IN_95_PERCENT
            yield NmeaFix(time_ms, report.lat, report.lon, report.speed, report.track % 360, accuracy_m)
