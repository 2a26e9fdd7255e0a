"""Files whose layout must be told from their data: no header, an unknown vehicle column, quoted NMEA."""

import io
import json
from datetime import UTC, datetime
from functools import reduce
from operator import xor
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest

from tests.support.site import rmc
from whichroad.errors import InputError
from whichroad.ingest.tracks import geojson
from whichroad.ingest.tracks.options import ReadOptions
from whichroad.ingest.tracks.plain import plain_csv
from whichroad.ingest.tracks.problems import Problems
from whichroad.messages.steps import METRES_PER_DEGREE

T = 1_772_438_400


@pytest.fixture
def read(tmp_path):
    def fixes(content, problems=None, **options):
        (path := tmp_path / "track.txt").write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        text = "".join(plain_csv([path], ReadOptions(**options), problems or Problems()))
        return pl.read_csv(text.encode(), schema_overrides={"vehicle": pl.String})

    return fixes


def counts(fixes):
    return dict(fixes["vehicle"].value_counts().rows())


@pytest.mark.parametrize(
    "header",
    [
        "gps_lat,gps_ns,gps_lon,gps_ew",
        "lat,lat_ns,lon,lon_ew",
        "lat,NS Indicator,lon,EW Indicator",
        "lat,,lon,",
    ],
)
def test_hemispheres_are_found_under_any_heading(read, header):
    cold_start = "".join(f"{T - k},,,,\n" for k in range(120, 0, -1))
    rows = f"{T},33.4,S,70.6,W\n{T + 10},33.4,S,70.601,W\n{T + 20},0,-,0,-\n"
    fixes = read(f"time,{header}\ns,deg,N/S,deg,E/W\n{cold_start}{rows}")
    assert fixes.select("lat", "lon").rows() == [(-33.4, -70.6), (-33.4, -70.601)]


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("lat,going,lon", "45.1,S,7"),
        ("lat,lon,depot,direction", "45.1,7,South,West"),
        ("lat,lon,ignition_off,compass", "45.1,7,N,W"),
    ],
)
def test_other_columns_with_those_letters_are_no_hemispheres(read, header, cells):
    assert read(f"time,{header}\n{T},{cells}\n").select("lat", "lon").rows() == [(45.1, 7)]


@pytest.mark.parametrize("order", [1, -1], ids=["oldest first", "newest first"])
@pytest.mark.parametrize(
    ("hours", "utc_hours"), [((0, 1), (23, 0)), ((1, 2), (1, 2))], ids=["first", "second"]
)
def test_a_drive_that_leaves_the_repeated_hour_shows_which_one_it_was(read, hours, utc_hours, order):
    rows = [f"2026-10-25 {hours[k >= 3]:02}:{(57 + k) % 60:02}:00,38.70{k},-9.1\n" for k in range(6)]
    fixes = read("time,lat,lon\n" + "".join(rows[::order]), timezone=ZoneInfo("Europe/Lisbon"))
    assert [int(it[11:13]) for it in fixes["time"]] == np.repeat(utc_hours, 3).tolist()


def parquet(table):
    table.write_parquet(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("header", [False, True])
@pytest.mark.parametrize(
    ("row", "columns"),
    [
        ("van;2026-03-02T08:00:0{}Z;POINT(9.1 47.2)", "position=3"),
        ("van;2026-03-02T08:00:0{}Z;47.2,9.1", "position=3"),
        ('van,2026-03-02T08:00:0{}Z,"47.2, 9.1"', "position=3"),
        ("van,2026-03-02T08:00:0{}Z,47.2N,9.1E", "lat=3,lon=4"),
        ("van\t2 Mar 2026 08:00:0{} UTC\tN 47°12'\tE 9°06'", "lat=3,lon=4"),
        ("van;177243840{};47,2;9,1;position", "lat=3,lon=4"),
        ("van 177243840{} 47.2 9.1", "lat=3,lon=4"),
    ],
)
def test_numbered_columns_need_no_header(read, row, columns, header):
    lines, problems = [row.format(second) for second in range(5)], Problems()
    if header:
        lines.insert(0, row[3].join(["who", "when", "where", "and", "more"]))
    chosen = dict(choice.split("=") for choice in f"vehicle=1,time=2,{columns}".split(","))
    fixes = read("\n".join(lines), problems, columns=chosen)
    assert fixes.select("vehicle", "lat", "lon").rows() == [("van", 47.2, 9.1)] * 5
    assert not problems.counts


def test_a_first_row_with_no_position_is_counted(read):
    columns = {"time": "1", "lat": "2", "lon": "3"}
    assert len(read(f"{T},,\n{T + 1},47.2,9.1\n", problems := Problems(), columns=columns)) == 1
    assert problems.counts == {"rows without a fix: no position": 1}


def fleet(vehicles=2, rows=30, step_s=10, apart_m=2000, lag_s=3, **columns):
    """Vehicles that drive north at 10 m/s. A column is a function of the vehicle and the row."""
    row, vehicle = np.divmod(np.arange(vehicles * rows), vehicles)
    seconds = step_s * row + lag_s * vehicle
    lat = 45 + (10 * seconds + apart_m * vehicle) / METRES_PER_DEGREE
    spare = {name: list(map(column, vehicle.tolist(), row.tolist())) for name, column in columns.items()}
    return pl.DataFrame(spare | {"time": T + seconds, "lat": lat.round(6), "lon": 16.0})


@pytest.mark.parametrize("heading", ["veh", "Bus", "Reg No", "Placa", "serial", "车号"])
def test_a_column_that_separates_vehicles_names_them(read, heading):
    table = fleet(line=lambda v, _: 55, stop=lambda v, k: f"{v}-{k // 5}", **{heading: lambda v, _: 101 + v})
    assert counts(read(table.write_csv(), problems := Problems())) == {"101": 30, "102": 30}
    assert heading in problems.lines()[0] and "--columns vehicle=" in problems.lines()[0]


@pytest.mark.parametrize(
    "shape",
    [
        {"lag_s": 0},
        {"apart_m": 200},
        {"step_s": 120, "lag_s": 50, "apart_m": 3000},
        {"vehicles": 40, "rows": 6, "lag_s": 0},
    ],
    ids=["at the same times", "in convoy", "seldom heard", "many"],
)
def test_vehicles_are_told_apart_however_they_report(read, shape):
    table = fleet(route=lambda v, _: v % 2, kenteken=lambda v, _: f"X{v}", **shape)
    table = table.drop("route") if "vehicles" not in shape else table
    assert counts(read(table.write_csv())) == dict(table["kenteken"].value_counts().rows())


@pytest.mark.parametrize("save", [pl.DataFrame.write_ndjson, parquet], ids=["JSON", "Parquet"])
def test_other_formats_notice_the_vehicle_too(read, save):
    assert counts(read(save(fleet(wagen=lambda v, _: 101 + v)))) == {"101": 30, "102": 30}


def test_a_heading_that_is_no_vehicles_gives_way(read):
    table = fleet(device=lambda *_: "FMB920", rego=lambda v, _: 101 + v)
    assert counts(read(table.write_csv())) == {"101": 30, "102": 30}
    assert set(read(table.write_csv(), columns={"vehicle": "device"})["vehicle"]) == {"FMB920"}


def test_a_long_file_that_gives_one_vehicle_after_another(read):
    table = fleet(rows=80_000, step_s=1, lag_s=0, apart_m=20_000, wagen=lambda v, _: f"number {v}")
    assert counts(read(table.sort("wagen", "time").write_csv())) == {"number 0": 80_000, "number 1": 80_000}


def test_vehicles_that_never_drive_at_once_get_a_note(read):
    read(fleet(lag_s=3600, wagen=lambda v, _: 101 + v).write_csv(), problems := Problems())
    assert "'wagen'" in problems.lines()[0] and "--columns vehicle=" in problems.lines()[0]


def test_a_bad_line_of_json_costs_only_itself(read):
    lines = fleet(1, 5).write_ndjson().splitlines()
    lines[1] = lines[1][:20]
    assert len(read("\n".join(lines), problems := Problems())) == 4
    assert problems.counts == {"lines skipped: bad JSON": 1}


def test_one_vehicles_columns_do_not_split_it(read):
    table = fleet(
        1, 200, street=lambda _, k: k // 9 % 4, event=lambda _, k: k % 3, door=lambda _, k: k % 7 == 0
    )
    wild = pl.int_range(pl.len()) % 10 == 5
    table = table.with_columns(
        lon=pl.when(wild).then(16 + 0.03 * (pl.int_range(pl.len()) % 7 - 2.5)).otherwise("lon"),
        via=pl.when(wild).then(pl.lit("network")).otherwise(pl.lit("gps")),
    )
    assert counts(read(table.write_csv())) == {"track": 200}


@pytest.mark.parametrize("tick_s", [60, 86_400])
def test_a_coarse_clock_neither_splits_a_vehicle_nor_hides_two(read, tick_s):
    table = fleet(rows=300, ignition=lambda _, k: k // 13 % 2, wagen=lambda v, _: 101 + v)
    table = table.with_columns(pl.col("time") // tick_s * tick_s)
    assert counts(read(table.write_csv())) == {"101": 300, "102": 300}
    assert counts(read(table.filter(wagen=101).write_csv())) == {"track": 300}


def test_a_shuttle_that_reports_at_its_two_stops_is_one_vehicle(read):
    lines = "".join(f"{'AB'[k % 2]},{T + 600 * k},{45 + k % 2 / 30},16\n" for k in range(40))
    assert counts(read("site,time,lat,lon\n" + lines)) == {"track": 40}


QUOTING = [
    (name, T + k, 41.5 + n, -8.25, rmc(T + k, 41.5 + n, -8.25))
    for k in range(3)
    for n, name in enumerate("ab")
]


@pytest.mark.parametrize("save", [pl.DataFrame.write_csv, pl.DataFrame.write_ndjson], ids=["CSV", "JSON"])
def test_a_table_that_quotes_nmea_is_a_table(read, save):
    table = pl.DataFrame(QUOTING, ["vehicle", "time", "lat", "lon", "raw"], orient="row")
    assert counts(read(save(table))) == {"a": 3, "b": 3}
    assert counts(read(save(table.with_columns(raw=pl.lit("lost $GPGGA, at noon"))))) == {"a": 3, "b": 3}


@pytest.mark.parametrize("form", ['{0},"{1}"', "{0},{1}", "{1},{0}", "{0};{1}"])
def test_nmea_beside_a_vehicle_column_keeps_its_vehicles(read, form):
    lines = [form.format("vehicle", "raw").replace('"', ""), *(form.format(r[0], r[4]) for r in QUOTING)]
    assert read("\n".join(lines)).select("vehicle", "lat").rows() == [("a", 41.5)] * 3 + [("b", 42.5)] * 3


@pytest.mark.parametrize(
    "above", ["# Location: lat, lon, time", "GPS position log", '{"class":"TPV","lat":1,"lon":2}', "x,y"]
)
def test_nmea_under_other_lines_is_nmea(read, above):
    assert len(read("\n".join([above, *(rmc(T + k, 41.5, -8.25) for k in range(3))]))) == 3


POINT = {
    "type": "Feature",
    "geometry": {"type": "Point", "coordinates": [9.1, 47.2]},
    "properties": {"time": T},
}


@pytest.mark.parametrize("comment", ["// by QGIS", "# by QGIS", "/* by\nQGIS */"])
@pytest.mark.parametrize("line", [0, 1])
def test_json_may_have_comment_lines(read, comment, line):
    lines = json.dumps(POINT, indent=1).splitlines()
    assert read("\n".join([*lines[:line], comment, *lines[line:]]))["lat"].to_list() == [47.2]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (json.dumps(POINT, indent=1).replace(",", ", // why", 1), "line 2: a comment"),
        ("Exported by QGIS\n" + json.dumps(POINT), "text above its JSON"),
        (b"\x0e\x10\x01\x02.FIT" + bytes(range(256)), "binary"),
        (parquet(pl.DataFrame({"a": [1], "b": [2]})), "no latitude and longitude"),
        (parquet(fleet())[:-20], "corrupt or cut short"),
    ],
    ids=range(5),
)
def test_a_refusal_names_the_cause(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


def test_parquet_reads_as_csv_does(read):
    table = fleet(
        vehicle=lambda v, _: v, speed_mps=lambda _, k: float("nan") if k else 10.0, tags=lambda *_: [1]
    )
    zoned = pl.from_epoch("time").dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Kolkata")
    assert read(parquet(table.with_columns(zoned))).equals(read(table.drop("tags").write_csv()))


def test_traccars_forwarded_json_reads_as_the_gateway_reads_it(read):
    position = {"id": 0, "deviceId": 7, "protocol": "teltonika", "fixTime": "2026-03-02T08:00:00+00:00"}
    position |= {"latitude": 41.5, "longitude": -8.25, "speed": 12, "attributes": {"odometer": 1}}
    fixes = read(json.dumps({"position": position, "device": {"id": 7, "name": "HD", "uniqueId": "3563"}}))
    assert fixes.select("vehicle", "speed_mps").rows() == [("3563", 6.173)]


def test_a_log_of_traccar_clients_batches_is_read(read):
    fixes = [{"timestamp": T + k, "coords": {"latitude": 41.5, "longitude": -8.25}} for k in range(3)]
    log = [{"device_id": "van", "locations": fixes[:2]}, {"device_id": "van", "location": fixes[2]}]
    assert counts(read(json.dumps(log[0]))) == {"van": 2}
    assert counts(read("\n".join(map(json.dumps, log)))) == {"van": 3}


def test_json_records_may_gain_and_lose_fields_far_into_the_file(read, monkeypatch):
    monkeypatch.setattr(geojson, "_RECORDS_AT_A_TIME", 2)
    records = [{"time": T + k, "lat": 41.5, "lon": k / 4} for k in range(7)]
    records[3] = {"heading": 90} | records[3]
    fixes = read("\n".join(map(json.dumps, records)))
    assert fixes.select("lon", "heading").rows() == [(k / 4, 90 if k == 3 else None) for k in range(7)]


@pytest.mark.parametrize("place", [(41.5, 8.25), (-41.5, 8.25), (41.5, -8.25), (-41.5, -8.25)])
def test_nmea_is_read_in_every_hemisphere(read, place):
    assert read(rmc(T, *place)).select("lat", "lon").rows() == [place]


def nmea_at(second, lat):
    body = rmc(int(second), lat, 16)[1:-3].replace(".00,A", f".{round(second % 1 * 100):02},A")
    return f"${body}*{reduce(xor, body.encode()):02X}"


def iso(second):
    return datetime.fromtimestamp(second, UTC).isoformat()


AT_50_HZ = {
    "epoch seconds": ("time,lat,lon,speed\n{}", lambda s, lat: f"{s:.2f},{lat},16,72"),
    "whole seconds": ("time,lat,lon,speed\n{}", lambda s, lat: f"{int(s)},{lat},16,72"),
    "ISO": ("time,lat,lon,speed\n{}", lambda s, lat: f"{iso(s)},{lat},16,72"),
    "NMEA": ("{}", nmea_at),
    "GPX": (
        "<gpx><trk>{}</trk></gpx>",
        lambda s, lat: f'<trkpt lat="{lat}" lon="16"><time>{iso(s)}</time></trkpt>',
    ),
}


@pytest.mark.parametrize("form", AT_50_HZ)
def test_fifty_fixes_a_second_all_keep_their_time(read, form):
    whole, line = AT_50_HZ[form]
    lines = (line(T + k / 50, round(45 + 0.4 * k / METRES_PER_DEGREE, 7)) for k in range(2000))
    fixes = read(whole.format("\n".join(lines)))
    times = fixes["time"].str.to_datetime("%FT%T%.3fZ")
    assert (times.dt.epoch("ms") - 1000 * T).to_list() == list(range(0, 40_000, 20))
    assert fixes["time"].str.len_chars().n_unique() == 1
    assert set(fixes["speed_mps"]) == ({20} if "speed" in whole else {None})
