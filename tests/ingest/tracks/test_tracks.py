"""One track, saved the ways that people and programs save it."""

import gzip
import json
from contextlib import suppress
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.fleet import run
from tests.support.site import rmc
from whichroad.errors import InputError
from whichroad.ingest.tracks.options import ReadOptions
from whichroad.ingest.tracks.plain import plain_csv
from whichroad.ingest.tracks.problems import Problems
from whichroad.messages.times import ROLLOVER_MS

HEADER = "vehicle,time,lat,lon,speed_mps,heading,accuracy_m\n"
PLAIN = HEADER + "van,2024-03-14T23:59:50Z,41.5,-8.25,,,\nvan,2024-03-15T00:00:00Z,41.501,-8.25,,,\n"
T = 1710460790
GPX = (
    '<gpx version="1.{}" xmlns="http://www.topografix.com/GPX/1/{}"><trk><trkseg/>'
    '<trkseg><trkpt lat="41.5" lon="-8.25"><time>2024-03-15T00:59:50+0100</time></trkpt></trkseg>'
    '<trkseg><trkpt lat="41.501" lon="-8.25"><time>2024-03-15T00:00:00Z</time></trkpt></trkseg></trk></gpx>'
)
LINE = {"type": "LineString", "coordinates": [[-8.25, 41.5], [-8.25, 41.501]]}
TIMES = {"coordTimes": ["2024-03-14T23:59:50Z", "2024-03-15T00:00:00Z"]}
SAVED = {
    "its own output": PLAIN,
    "milliseconds, unsorted": f"Timestamp,LATITUDE,Longitude\n{T + 10}000,41.501,-8.25\n{T}000,41.5,-8.25\n",
    "a German spreadsheet": (
        "Fahrten im März\r\n\r\nDate;Time;Lat;Lon\r\n14.03.2024;23:59:50;41,5;-8,25\r\n;;;\r\n"
        "15.03.2024;00:00:00;41,501;-8,25\r\n"
    ),
    "an American one": (
        "time\tlat\tlng\n3/14/2024 11:59:50 PM\t41.5° N\t8.25° W\n3/15/2024 12:00:00 AM\t41.501 N\t8.25 W"
    ),
    "hemispheres apart": f"time,latitude,N/S,longitude,E/W\n{T},41.5,N,8.25,W\n{T + 10},41.501,N,8.25,W\n",
    "UTF-16": PLAIN.encode("utf-16"),
    "gzip": gzip.compress(PLAIN.encode()),
    "GPX 1.0": GPX.format(0, 0),
    "GPX 1.1": GPX.format(1, 1),
    "NMEA": f"junk\n{rmc(T, 41.5, -8.25)}\n{rmc(T + 5, 1, 1)[:-2]}zz\n{rmc(T + 10, 41.501, -8.25)}\n",
    "GeoJSON": json.dumps({"type": "Feature", "geometry": LINE, "properties": TIMES}),
}


def converted(folder, content, problems=None, **options):
    (path := folder / "van.txt").write_bytes(content if isinstance(content, bytes) else content.encode())
    return "".join(plain_csv([path], ReadOptions(**options), problems or Problems()))


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_one_output(tmp_path, way):
    assert converted(tmp_path, SAVED[way]) == PLAIN


def test_options_cover_the_rest_and_standard_input_is_read():
    text = "a,b,c,d\n41.5,-8.25,2024-03-15 00:59:50,36\n"
    options = [
        "--columns",
        "lat=a,lon=b,time=3,speed=d",
        "--timezone",
        "Europe/Berlin",
        "--speed-unit",
        "kmh",
    ]
    done = run("convert", "-", "--vehicle", "van", *options, input=text)
    assert done.stdout == HEADER + "van,2024-03-14T23:59:50Z,41.5,-8.25,10,,\n"


@pytest.mark.parametrize("per_mps", [1, 3.6, 1.9438], ids=["m/s", "km/h", "knots"])
def test_a_speed_with_no_unit_is_settled_from_the_distance_driven(tmp_path, per_mps):
    rows = "".join(f"{T + 10 * k},{41 + 200 * k / 111_195},-8,{20 * per_mps}\n" for k in range(40))
    speed = converted(tmp_path, "time,lat,lon,speed\n" + rows).splitlines()[1].split(",")[4]
    assert float(speed) == pytest.approx(20, abs=0.01)


def test_every_row_left_out_is_counted_with_its_reason(tmp_path):
    bad = f"van,soon,41,-8\nvan,{T + 1},0,0\nvan,{T + 2},95,-8\n,{T + 3},41,-8\nvan,{T + 4},x,-8\n"
    assert converted(tmp_path, PLAIN + bad + PLAIN.splitlines()[1], problems := Problems()) == PLAIN
    assert list(problems.counts.values()) == [1] * 6


def test_a_week_rollover_in_the_middle_of_a_file_is_mended(tmp_path):
    text = f"time,lat,lon\n{T},41.5,-8.25\n{T + 10 - ROLLOVER_MS // 1000},41.501,-8.25\n"
    assert converted(tmp_path, text, problems := Problems()) == PLAIN
    assert problems.counts == {"times moved on by 1,024 weeks: GPS week rollover": 1}


LAUGHS = "".join(f'<!ENTITY e{k + 1} "{f"&e{k};" * 10}">' for k in range(9))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("a,b\n1,2\n", "--columns"),
        ("time,lat,lon\n01/02/2024 10:00:00,41,-8\n", "--date-order"),
        (f"time,lat,lon\n{T},4600000,530000\n", "WGS 84"),
        (f"vehicle,time,lat,lon\nM\xfcller,{T},41,-8\n".encode("cp1252"), "--encoding"),
        (b"PK\x03\x04" + bytes(50), "save it as CSV"),
        (gzip.compress(PLAIN.encode())[:-12], "gzip"),
        (PLAIN + "x" * 2**21, "limit"),
        (gzip.compress(PLAIN.encode() + b"\n" * 2**25), "limit"),
        (f'<!DOCTYPE gpx [<!ENTITY e0 "ha">{LAUGHS}]><gpx><name>&e9;</name></gpx>', "entit"),
    ],
    ids=range(10),
)
def test_what_cannot_be_read_is_refused_with_the_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=rf"van\.txt: .*{cause}"):
        converted(tmp_path, content)


FIXES = st.lists(
    st.tuples(
        st.integers(10**9, 10**9 + 10**8),
        st.integers(-89_999, 89_999).filter(bool),
        st.integers(-179_999, 179_999),
    ),
    min_size=1,
    max_size=8,
    unique_by=lambda fix: fix[0],
)


@settings(max_examples=60)
@given(FIXES, st.sampled_from([",.", ";,", "\t.", "\t,"]), st.permutations(range(3)), st.booleans())
def test_any_fixes_survive_any_dialect(tmp_path_factory, fixes, marks, order, iso):
    folder, (separator, point) = tmp_path_factory.getbasetemp(), marks

    def line(time, *place):
        cells = [datetime.fromtimestamp(time, UTC).isoformat() if iso else str(time)]
        cells += [f"{value / 1000:.3f}".replace(".", point) for value in place]
        return separator.join(cells[k] for k in order)

    header = separator.join(["time", "lat", "lon"][k] for k in order)
    rows = converted(folder, "\n".join([header, *(line(*fix) for fix in fixes)])).splitlines()[1:]
    read = [row.split(",")[1:4] for row in rows]
    assert [
        (datetime.fromisoformat(t).timestamp(), round(float(y) * 1000), round(float(x) * 1000))
        for t, y, x in read
    ] == sorted(fixes)


@settings(max_examples=200)
@given(st.sampled_from(list(SAVED.values())), st.integers(0, 400), st.integers(0, 9), st.binary(max_size=4))
def test_a_damaged_file_is_read_or_refused(tmp_path_factory, content, at, cut, noise):
    data = content if isinstance(content, bytes) else content.encode()
    at %= len(data)
    with suppress(InputError):
        assert converted(tmp_path_factory.getbasetemp(), data[:at] + noise + data[at + cut :]).startswith(
            HEADER
        )
