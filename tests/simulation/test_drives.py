from itertools import pairwise

import numpy as np
import osmium
import pytest

from tests.support.tables import assert_same
from whichroad.messages.observations import Kind, Observations
from whichroad.simulation.drives import Conditions, simulate
from whichroad.simulation.live import LiveFleet
from whichroad.simulation.world import write_map

BLIND = Conditions(interval_s=1, camera=False)


def test_drives_follow_connected_ways_of_the_written_map(tmp_path):
    ways = {
        way.id: (dict(way.tags), {node.ref for node in way.nodes})
        for way in osmium.FileProcessor(write_map(tmp_path / "map.osm"), osmium.osm.WAY)
    }
    _, truth = simulate(20, conditions=BLIND)
    tunnel_mouths = set().union(*(nodes for tags, nodes in ways.values() if "tunnel" in tags))
    for before, after in pairwise(truth.way_id):
        if before and after:
            assert ways[before][1] & ways[after][1] or ways[before][1] & tunnel_mouths
    driven = {ways[way][0]["highway"] for way in truth.way_id if way}
    assert driven == {"motorway", "motorway_link", "primary", "secondary", "residential"}
    assert 0.25 < truth.motorway.mean() < 0.6


def test_gps_error_has_the_stated_size_and_drifts():
    seen, truth = simulate(40, conditions=BLIND)
    north_m = ((seen.lat - truth.lat) * 111_132)[seen.kind == Kind.SAMPLE]
    assert north_m.std() == pytest.approx(20, rel=0.15)
    assert np.median(np.abs(np.diff(north_m))) < 4


def test_a_live_fleet_keeps_its_size_and_does_not_depend_on_polling():
    conditions, start_ms, end_ms = Conditions(camera=False), 1_000_000, 2_800_000
    whole = LiveFleet(10, start_ms, conditions=conditions).until(end_ms)
    fleet = LiveFleet(10, start_ms, conditions=conditions)
    polled = Observations.concat([fleet.until(now_ms) for now_ms in range(start_ms, end_ms + 1, 9000)])
    assert_same(polled, whole)
    assert whole.time_ms[0] >= start_ms
    assert len(set(whole.vehicle)) == 10
    own = whole[(whole.vehicle == "van-01") & np.isfinite(whole.lat)]
    assert np.abs(np.diff(own.lon)).max() < 0.02  # no trip starts away from where the last ended
    assert 8 <= len(set(whole.vehicle[whole.time_ms > end_ms - 10_000])) <= 12
    assert np.count_nonzero(whole.kind == Kind.END) > 15
