import numpy as np
import pytest

from tests.support.ascii_map import MOTORWAY, STREET, AsciiMap, ended
from tests.support.outcome import Outcome
from whichroad.messages.observations import Kind, Observations

GANTRY, BOOTH = {"highway": "toll_gantry", "name": "Lučko"}, {"barrier": "toll_booth", "ref": "7"}


def passed(town, track, **options):
    points = Outcome(town, track, **options).stretches.toll_point
    return "".join(map(chr, points[points != 0]))


@pytest.fixture
def street(tmp_path):
    return AsciiMap(tmp_path, "A-------1T2-------B", {"ATB": STREET}, nodes={"T": BOOTH})


def test_a_piece_begins_at_a_toll_point_and_names_it(tmp_path):
    town = AsciiMap(tmp_path, "A----G-----T----B", {"AGTB": STREET}, nodes={"G": GANTRY, "T": BOOTH})
    pieces = Outcome(town, town.drive("BA")).stretches
    assert pieces.toll_point.tolist() == [0, ord("T"), ord("G")]
    assert pieces.toll_point_name.tolist() == ["", "7", "Lučko"]
    assert pieces.continues.tolist() == [False, True, True]
    assert pieces.length_m == pytest.approx([250, 300, 250], abs=2)


@pytest.mark.parametrize(("route", "points"), [("AB", "G"), ("CD", "T")])
def test_only_the_point_on_the_road_driven_is_passed(tmp_path, route, points):
    ways, nodes = {"AGB": MOTORWAY, "CTD": STREET}, {"G": GANTRY, "T": BOOTH}
    town = AsciiMap(tmp_path, "A--------G--------B\nC--------T--------D", ways, nodes=nodes, cell_m=(50, 30))
    assert passed(town, town.drive(route, noise_m=3)) == points


@pytest.mark.parametrize("route", ["AB", "ATC", "CTB", "BA"])
def test_a_booth_at_a_junction_counts_once(tmp_path, route):
    ways = dict.fromkeys(["AT", "TB", "TC"], STREET)
    town = AsciiMap(tmp_path, "A-----T-----B\n\n\n\n      C", ways, nodes={"T": BOOTH})
    assert passed(town, town.drive(route)) == "T"


@pytest.mark.parametrize(("route", "points"), [("AT", ""), ("TB", ""), ("ATA", ""), ("ABA", "TT")])
@pytest.mark.parametrize("noise_m", [0, 3])
def test_reaching_a_point_is_not_passing_it(street, route, points, noise_m):
    for seed in range(5):
        assert passed(street, street.drive(route, speed_mps=10, noise_m=noise_m, seed=seed)) == points


def test_a_point_for_one_direction(tmp_path):
    town = AsciiMap(tmp_path, "A----T----B", {"ATB": STREET}, nodes={"T": BOOTH | {"direction": "backward"}})
    assert [passed(town, town.drive(route)) for route in ("AB", "BA")] == ["", "T"]


@pytest.mark.parametrize("wait_s", [20, 200, 900])
def test_a_wait_at_a_booth_is_one_passage_even_if_it_ends_the_trip(street, wait_s):
    there = street.drive("AT", speed_mps=10, every_s=1, end=False)
    onward = street.drive(
        "TB", speed_mps=10, every_s=1, start_ms=there.time_ms[-1] + 1000 * wait_s, end=False
    )
    time_ms = np.arange(there.time_ms[-1], onward.time_ms[-1], 1000)
    for seed in range(10):
        noise = np.random.default_rng(seed).normal(0, 3e-5, (2, wait_s - 1))
        wait = Observations.of(
            wait_s - 1, vehicle="van", time_ms=time_ms[1:wait_s], received_ms=time_ms[1:wait_s],
            lat=there.lat[-1] + noise[0], lon=there.lon[-1] + noise[1],
        )  # fmt: skip
        assert passed(street, ended(Observations.concat([there, wait, onward]))) == "T"


@pytest.mark.parametrize("speed_mps", [3.0, 5.0, 7.3])
def test_a_point_is_passed_once_wherever_a_span_ends(street, speed_mps):
    track = street.drive("1B", speed_mps=speed_mps, every_s=1)
    at_booth = round(50 / speed_mps)
    for row in range(at_booth - 3, at_booth + 6):
        marker = track[row - 1 : row].with_columns(kind=np.array([Kind.END], track.kind.dtype))
        cut = Observations.concat([track[:row], marker, track[row:]])
        assert len(Outcome(street, cut).routes.spans) > 1
        assert passed(street, cut, batch_rows=7) == "T", row
