"""The decoder and the route search against brute force, on maps small enough to try everything."""

import math
import string
from itertools import pairwise

import numpy as np
import pytest

from tests.support.ascii_map import MOTORWAY, RAMP, STREET, AsciiMap, ended, seeing
from tests.support.outcome import Outcome
from whichroad.messages.observations import Kind, Observations
from whichroad.roads import graph
from whichroad.stages.reconciler import Reconciler
from whichroad.stages.reconciler.hmm.records import GPS_ONLY, WITH_CAMERA
from whichroad.stages.reconciler.model.outliers import last_outlier_cost
from whichroad.stages.reconciler.model.weights import load_weights

LADDER = """
A-----B-----------C-----D
        E---G---F
            H
"""
WAYS = {"ABCD": MOTORWAY, "BE": RAMP, "EGF": STREET, "FC": RAMP, "GH": STREET}
SEEDS = pytest.mark.parametrize("seed", range(8))


@pytest.fixture(scope="module")
def ladder(tmp_path_factory):
    return AsciiMap(tmp_path_factory.mktemp("ladder"), LADDER, WAYS, cell_m=(40, 25))


def noisy_drive(ladder, seed):
    track = ladder.drive(
        "ABEFCD" if seed % 2 else "AD", speed_mps=20, every_s=10, noise_m=14, seed=seed, end=False
    )
    return seeing(track, "road", slice(2, 4))


def every_path(columns, weights):
    """Each path through the lattice: its hypotheses, and its cost with the camera and without."""
    first = columns[0].beam
    paths = [((k,), first.hypotheses[k].cost, first.hypotheses[k].gps_cost) for k in range(first.count)]
    for column in columns[1:]:
        moves = column.transitions[: column.transition_count][
            ["source", "target", "cost", "camera_cost"]
        ].tolist()
        paths = [
            ((*path, target), with_camera + cost + camera_cost, without + cost)
            for path, with_camera, without in paths
            for source, target, cost, camera_cost in moves
            if source == path[-1]
        ]
    ends = [
        last_outlier_cost(last, weights, columns[-1].beam.profile.fix) for last in columns[-1].beam.hypotheses
    ]
    return [
        (path, with_camera + ends[path[-1]], without + ends[path[-1]]) for path, with_camera, without in paths
    ]


@SEEDS
def test_viterbi_finds_the_cheapest_of_all_paths_and_the_odds_of_a_motorway(ladder, seed):
    track, weights, reconciler = noisy_drive(ladder, seed), load_weights(), Reconciler(ladder.open())
    state = reconciler(track, {}).state
    fixes = reconciler(
        Observations.of(1, kind=Kind.TICK, received_ms=2 * track.time_ms[0]), state
    ).output.fixes
    window = reconciler._works.view(np.recarray)[0].window
    columns = [window.columns[number] for number in window.column_at[: len(track)]]
    paths = every_path(columns, weights)
    assert len(paths) > 4

    for mode in (WITH_CAMERA, GPS_ONLY):
        chosen = tuple(column.forward[mode].chosen for column in columns)
        least = min(costs[mode] for _, *costs in paths)
        assert min(costs[mode] for path, *costs in paths if path == chosen) == pytest.approx(least, abs=1e-4)
    flags = ladder.open().graph.edges["flags"]
    for index, column in enumerate(columns):
        is_motorway = [
            edge >= 0 and flags[edge] & graph.MOTORWAY != 0 for edge in column.beam.hypotheses["edge"]
        ]
        on, off = (
            min((cost for path, cost, _ in paths if is_motorway[path[index]] == side), default=math.inf)
            for side in (True, False)
        )
        odds = np.clip(off - on, -weights.beam_nats, weights.beam_nats) / weights.temperature
        assert fixes.p_motorway[index] == pytest.approx(1 / (1 + math.exp(-odds)), abs=1e-4)


@SEEDS
def test_pruning_changes_no_route(ladder, seed):
    track = ended(noisy_drive(ladder, seed))
    unpruned = Reconciler(ladder.open(), weights={"beam_nats": 60, "merge_nats": 60})(track, {}).output
    assert Outcome(ladder, track).ways == ladder.ways_of(unpruned.stretches.way_id)


@SEEDS
def test_the_search_finds_the_fastest_of_all_routes(tmp_path, seed):
    marks, rng = np.array(list(string.ascii_uppercase[:16])).reshape(4, 4), np.random.default_rng(seed)
    limits = {a + b: rng.integers(30, 100) for line in (*marks, *marks.T) for a, b in pairwise(line)}
    ways = {name: STREET | {"maxspeed": str(kmh)} for name, kmh in (limits | {"1A": 50, "P2": 50}).items()}
    town = AsciiMap(tmp_path, "1ABCD\n EFGH\n IJKL\n MNOP2", ways, cell_m=(500, 400))

    def routes(places):
        if places[-1] == "P":
            yield [min(a + b, b + a) for a, b in pairwise(places)]
        for onward in (way.replace(places[-1], "") for way in limits if places[-1] in way):
            yield from routes(places + onward) if onward not in places else ()

    fastest = min(routes("A"), key=lambda route: sum(town.length_m(way) / limits[way] for way in route))
    ends = town.drive("12", speed_mps=town.length_m("12") / 299, every_s=300)
    free_turns = dict.fromkeys(["veer_nats", "corner_nats", "way_nats"], 0.0)
    found = Reconciler(town.open(), weights=free_turns)(ends, {}).output
    assert town.ways_of(found.stretches.way_id) == ["1A", *fastest, "P2"]
