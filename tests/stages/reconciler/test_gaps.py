"""No distance vanishes between two believable fixes, however long the silence."""

import numpy as np
import polars as pl
import pytest

import whichroad
from tests.support.ascii_map import MOTORWAY, START_MS, STREET, AsciiMap, ended
from tests.support.fleet import read_csv
from tests.support.outcome import Outcome
from whichroad.messages.observations import Kind, Observations
from whichroad.messages.routes import Evidence, Status
from whichroad.messages.times import DAY_MS, ROLLOVER_MS
from whichroad.runtime.clock import received_now
from whichroad.stages.reconciler import Reconciler

DRAWING = """
A-B---------C
            |
            D-E
"""
WAYS = {"AB": STREET, "BCD": MOTORWAY, "DE": STREET}
MINUTE_MS = 60_000


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    return AsciiMap(tmp_path_factory.mktemp("town"), DRAWING, WAYS, cell_m=(3000, 6000))


def with_hole(town, silence_ms, between=()):
    before = town.drive("AB", every_s=10, end=False)
    after = town.drive("DE", every_s=10, start_ms=before.time_ms[-1] + silence_ms)
    return Observations.concat([before, *between, after])


def metres_by_evidence(outcome):
    return [
        outcome.stretches.length_m[outcome.stretches.evidence == it].sum()
        for it in (Evidence.INFERRED, Evidence.GAP)
    ]


@pytest.mark.parametrize("minutes", [20, 29, 31, 80])
def test_a_silence_that_fits_one_drive_is_routed(town, minutes):
    outcome = Outcome(town, with_hole(town, minutes * MINUTE_MS))
    assert metres_by_evidence(outcome) == pytest.approx([town.length_m("BCD"), 0], rel=0.002)
    assert len(set(outcome.routes.spans.trip)) == 1


@pytest.mark.parametrize("hours", [3, 30, 24 * 200])
def test_a_longer_silence_is_a_straight_line_and_ends_the_trip(town, hours):
    outcome = Outcome(town, with_hole(town, hours * 60 * MINUTE_MS))
    assert metres_by_evidence(outcome) == pytest.approx([0, town.length_m("BD")], rel=0.002)
    assert outcome.ways == ["AB", "-", "DE"] and len(set(outcome.routes.spans.trip)) == 2


def test_a_gap_is_booked_though_ticks_have_closed_the_route_meanwhile(town):
    ticks = [Observations.of(1, kind=Kind.TICK, received_ms=START_MS + days * DAY_MS) for days in (1, 3, 5)]
    live, in_one_go = (
        Outcome(town, with_hole(town, 9 * DAY_MS, ticks), 50),
        Outcome(town, with_hole(town, 9 * DAY_MS)),
    )
    assert live.stretches.length_m.tolist() == in_one_go.stretches.length_m.tolist()


def test_an_end_marker_splits_the_trip_and_changes_no_distance(town):
    outcome = Outcome(
        town, with_hole(town, 25 * MINUTE_MS, [Observations.of(1, vehicle="van", kind=Kind.END)])
    )
    assert metres_by_evidence(outcome) == pytest.approx([town.length_m("BCD"), 0], rel=0.002)
    assert len(set(outcome.routes.spans.trip)) == 2


def test_a_silence_too_short_for_any_drive_is_no_distance(town):
    assert Outcome(town, with_hole(town, 2 * MINUTE_MS)).metres == pytest.approx(12_000, rel=0.002)


@pytest.mark.parametrize("minutes", [5, 20, 30])
def test_a_fix_every_half_hour_still_gives_the_roads(town, minutes):
    outcome = Outcome(town, town.drive("ABCDE", speed_mps=15, every_s=60 * minutes, noise_m=5))
    assert outcome.ways == ["AB", "BCD", "DE"] and set(outcome.fixes.status) == {Status.MATCHED}
    assert outcome.metres == pytest.approx(town.length_m("ABCDE"), rel=0.002)


@pytest.mark.parametrize("metres", [400, 3000])
def test_a_vehicle_that_reports_each_hour_is_believed_when_it_has_moved(town, metres):
    lat, lon = town.degrees(town.places["A"] + np.repeat([[0, 0], [metres, 0]], 4, axis=0))
    hourly = Observations.of(
        8, vehicle="van", time_ms=START_MS + 60 * MINUTE_MS * np.arange(8), lat=lat, lon=lon
    )
    assert Outcome(town, ended(hourly)).metres == pytest.approx(metres, abs=5)


def test_the_parts_of_the_mileage_add_up_with_the_gap(town, tmp_path):
    track = with_hole(town, 300 * MINUTE_MS)[:-1]
    whichroad.match(town.path, track.time_ms / 1000, track.lat, track.lon).write(tmp_path)
    sums = pl.read_csv(tmp_path / "mileage.csv").select("^.*_km$").sum().row(0, named=True)
    gap_km = town.length_m("BD") / 1000
    parts = {"certain_km": 12, "uncertain_km": 0, "unmatched_km": 0, "gap_km": gap_km}
    assert sums == pytest.approx({"distance_km": 12 + gap_km} | parts, abs=0.1)
    assert [row["evidence"] for row in read_csv(tmp_path / "stretches.csv")] == ["gps", "gap", "gps"]


@pytest.mark.parametrize("shift_ms", [-ROLLOVER_MS, 30 * DAY_MS])
def test_a_result_does_not_depend_on_the_day_that_it_is_computed(town, shift_ms):
    track = town.drive("AB", start_ms=received_now(Observations.of(1)).received_ms[0] + shift_ms, end=False)
    fixes = whichroad.match(town.path, track.time_ms / 1000, track.lat, track.lon).fixes
    assert set(fixes["status"]) == {"matched"} and (fixes["time"].astype(np.int64) == track.time_ms).all()


def test_a_stale_end_marker_splits_nothing(town):
    first = town.drive("AB", every_s=10)
    second = town.drive("BCD", speed_mps=30, every_s=10, start_ms=first.time_ms[-1] + 10 * MINUTE_MS)
    outcome = Outcome(town, Observations.concat([first, second[:60], first[-5:], second[60:]]))
    assert len(set(outcome.routes.spans.trip)) == 2
    assert outcome.metres == pytest.approx(town.length_m("ABCD"), rel=0.002)


def dense_town(path, side, spacing_deg=0.001):
    """A grid of streets with a main road as every twentieth, and more junctions than a search has labels."""
    nodes = "".join(
        f'<node id="{1 + y * side + x}" lat="{45 + y * spacing_deg:.5f}" lon="{16 + x * spacing_deg:.5f}"/>'
        for y in range(side)
        for x in range(side)
    )
    ids = 1 + np.arange(side * side).reshape(side, side)
    ways = ""
    for number, line in enumerate([*ids, *ids.T]):
        refs = "".join(f'<nd ref="{node}"/>' for node in line)
        kind = "residential" if number % side % 20 else "primary"
        ways += f'<way id="{number + 1}">{refs}<tag k="highway" v="{kind}"/></way>'
    path.write_text(f'<osm version="0.6">{nodes}{ways}</osm>')
    return whichroad.Matcher(path).road_map


def test_a_search_that_runs_out_of_room_tries_the_larger_roads(tmp_path):
    reconciler = Reconciler(dense_town(tmp_path / "dense.osm", 241))
    lat, lon = [45.003, 45.2335], [16.0045, 16.227]
    ends = Observations.of(2, vehicle="van", time_ms=[START_MS, START_MS + 28 * MINUTE_MS], lat=lat, lon=lon)
    stretches = reconciler(ended(ends), {}).output.stretches
    assert stretches.way_id.all() and stretches.length_m.sum() == pytest.approx(25_600 + 17_500, rel=0.05)


def test_a_buffer_that_fills_up_is_counted(tmp_path):
    reconciler = Reconciler(dense_town(tmp_path / "dense.osm", 60, spacing_deg=0.00005))
    assert not any(reconciler.overflows().values())
    fix = Observations.of(1, vehicle="van", time_ms=START_MS, lat=45.0015, lon=16.0015)
    assert reconciler(ended(fix), {}).output.fixes.status.tolist() == [Status.MATCHED]
    assert reconciler.overflows()["candidates"] > 0
