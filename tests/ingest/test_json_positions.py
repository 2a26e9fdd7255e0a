"""Records of a user's own topic as fixes."""

import json
from datetime import datetime

import pytest

from whichroad.apps.source import Decoder
from whichroad.errors import InputError
from whichroad.ingest.gateway.tally import Tally
from whichroad.ingest.json_positions import reader_of
from whichroad.messages.source_records import SourceRecord
from whichroad.messages.zones import zone_named

FLAT = "vehicle=id,time=t,lat=y,lon=x"
NOON_MS = 1_719_835_200_000  # 2024-07-01T12:00:00Z


def decoded(message, fields=FLAT, time_format=None, zone=None, key=b"", written_ms=0):
    value = message if isinstance(message, bytes) else json.dumps(message).encode()
    decode = Decoder(reader_of(fields, time_format, zone and zone_named(zone)), Tally(list))
    return decode([SourceRecord(key, written_ms, value)])


def flat(**changes):
    return {"id": "van", "t": NOON_MS, "y": 41.5, "x": -8.25} | changes


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (
            "",
            {
                "device": {"id": 3, "uniqueId": "7"},
                "position": {
                    "fixTime": "2024-07-01T12:00:00.000+00:00",
                    "latitude": 41.5,
                    "longitude": -8.25,
                    "speed": 19.4385,
                },
            },
        ),
        (
            "vehicle=properties.unit,time=properties.at,lat=geometry.coordinates.1,lon=geometry.coordinates.0,"
            "speed=properties.v:kmh",
            {
                "geometry": {"coordinates": [-8.25, 41.5]},
                "properties": {"unit": 7, "at": NOON_MS / 1000, "v": "36"},
            },
        ),
        (
            "vehicle=@key,time=ts,lat=gps.lat:e7,lon=gps.lon:E7,speed=gps.speed:mph,heading=not.there",
            {"ts": str(NOON_MS), "gps.lat": 415_000_000, "gps.lon": -82_500_000, "gps.speed": 22.3694},
        ),
        (
            f"{FLAT},speed=v:mps",
            b"\0\0\0\0\x2a" + json.dumps(flat(id=" 7 ", v=10, altitude=float("nan"))).encode(),
        ),
    ],
    ids=["Traccar", "GeoJSON", "keys with dots", "schema registry"],
)
def test_layouts_give_the_same_fix(fields, message):
    rows, rejects, _ = decoded(message, fields, key=b"7")
    assert (rows.vehicle.tolist(), rows.time_ms.tolist(), rejects) == (["7"], [NOON_MS], [])
    assert (rows.lat[0], rows.lon[0], rows.speed_mps[0]) == pytest.approx((41.5, -8.25, 10), abs=1e-4)


@pytest.mark.parametrize(
    ("time", "time_format", "zone"),
    [
        (NOON_MS * 1000, "us", None),
        (NOON_MS * 10**6, "ns", None),
        ("2024-07-01T14:00:00+02:00", None, "Asia/Tokyo"),
        ("2024-07-01 13:00:00", None, "Europe/Lisbon"),
        ("01/07/2024 08:00:00 AM", "%d/%m/%Y %I:%M:%S %p", "America/New_York"),
        (20240701120000, "%Y%m%d%H%M%S", "UTC"),
    ],
)
def test_times(time, time_format, zone):
    assert decoded(flat(t=time), FLAT, time_format, zone).rows.time_ms.tolist() == [NOON_MS]


def test_the_hour_that_happens_twice_is_told_by_kafkas_timestamp_or_not_at_all():
    first_ms = int(datetime.fromisoformat("2024-10-27T00:30:00Z").timestamp() * 1000)

    def read(written_ms):
        return decoded(flat(t="2024-10-27 01:30:00"), zone="Europe/Lisbon", written_ms=written_ms)

    for true_ms in (first_ms, first_ms + 3_600_000):
        assert read(true_ms + 4000).rows.time_ms.tolist() == [true_ms]
    assert [it.reason for it in read(first_ms + 86_400_000).rejects] == ["bad_time"]


@pytest.mark.parametrize(
    ("message", "time_format", "reason", "hint"),
    [
        (b"\xff{", None, "malformed", "not JSON"),
        (b"[" * 100_000, None, "malformed", "not JSON"),
        ([flat()], None, "malformed", "no 'id'"),
        ({"id": "van", "t": NOON_MS, "lat": 1, "lon": 2}, None, "malformed", "no 'y'"),
        (flat(id={"a": 1}), None, "malformed", "needs a name"),
        (flat(t="2024-07-01 12:00:00"), None, "malformed", "--timezone"),
        (flat(t=NOON_MS * 1000), None, "bad_time", "--time-format"),
        (flat(t=NOON_MS // 1000), "ms", "bad_time", "--time-format"),
        (flat(t=None), "s", "bad_time", "--time-format"),
        (flat(t=1e300), "s", "future_time", "--time-format"),
        (flat(y=415_000_000), None, "bad_position", "units"),
        (flat(y=[41.5]), None, "bad_position", "paths"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_record_that_other_settings_might_read_is_kept_whole(message, time_format, reason, hint):
    rows, [reject], _ = decoded(message, FLAT, time_format, key=b"k", written_ms=5)
    assert (len(rows), reject.reason, hint in reject.detail) == (0, reason, True)
    key, written_ms, value = SourceRecord.from_bytes(reject.record)
    assert (key, written_ms, value if isinstance(message, bytes) else json.loads(value)) == (b"k", 5, message)


@pytest.mark.parametrize(
    "message", [{"gps": None}, {"gps": {"y": 0, "x": 0}}, {"gps": {"y": 1, "x": 2}, "ok": False}, {"ok": 0}]
)
def test_a_record_with_no_fix_is_no_dead_letter(message):
    rows, rejects, _ = decoded(flat(**message), "vehicle=id,time=t,lat=gps.y,lon=gps.x,valid=ok")
    assert (len(rows), rejects) == (0, [])


@pytest.mark.parametrize(
    ("fields", "time_format", "remedy"),
    [
        (f"{FLAT},speed=v", None, "speed=v:kmh"),
        (f"{FLAT},altitude=z", None, "no role 'altitude'"),
        ("vehicle=id,lat=y,lon=x", None, "also name time"),
        (FLAT, "yyyy-MM-dd HH:mm:ss", "%d/%m/%Y"),
        (FLAT, "%Y-%m-%d %I:%M:%S", "%d/%m/%Y"),
        ("", "ms", "go with --fields"),
    ],
)
def test_settings_that_cannot_be_right_are_refused_at_the_start(fields, time_format, remedy):
    with pytest.raises(InputError, match=remedy):
        reader_of(fields, time_format, None)
