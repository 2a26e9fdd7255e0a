import json
import math
import socket
from threading import Event

import pytest

from whichroad.agent.gps import Receiver, whole_fixes
from whichroad.agent.moments import sampled
from whichroad.ingest.tracks.nmea import NmeaFix


def tpv(second, **values):
    return json.dumps({"class": "TPV", "mode": 3, "time": f"2026-03-02T08:00:0{second}Z"} | values) + "\r\n"


def test_gpsds_reports_of_one_moment_make_one_fix():
    """A receiver that sends GGA first: after a lost fix, gpsd reports the position, and then all of it."""
    place, motion, stop = {"lat": 45.0, "lon": 16.0}, {"speed": 12.0, "track": 90.0}, Event()
    reports = [tpv(0, **place, **motion), tpv(1, mode=1), tpv(1, mode=1)]
    for second in (2, 3):
        reports += [
            tpv(second, **place),
            tpv(second, **place, **motion),
            tpv(second, **place, **motion, eph=8),
        ]
    with socket.create_server(("127.0.0.1", 0)) as gpsd:
        receiver = Receiver(f"gpsd://127.0.0.1:{gpsd.getsockname()[1]}", 0, stop)
        gpsd.settimeout(60)
        with gpsd.accept()[0] as client:
            client.sendall("".join(reports).encode())
            fixes = list(sampled([receiver.next(60)[0] for _ in range(4)], 1000))
            stop.set()
    assert [fix.speed_mps for fix in fixes] == pytest.approx([12, math.nan, 12, 12], nan_ok=True)
    assert [fix.heading_deg for fix in fixes[2:]] == [90, 90]


def test_a_fix_with_no_speed_waits_less_than_a_second():
    fix, pauses = NmeaFix(0, 45.0, 16.0, math.nan, math.nan), iter([None] * 10)
    assert next(whole_fixes(it for part in ([fix], pauses) for it in part)) == fix
    assert len(list(pauses)) > 5
